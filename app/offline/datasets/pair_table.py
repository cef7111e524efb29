"""A CSV file of pairs, as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from app.errors import DatasetError
from app.offline.datasets.pairs import PairList, build_pair_list, read_text

_PHOTO_PATTERN = "(image|img|photo|file|path)"
_HEADING_PATTERNS = (
    f"{_PHOTO_PATTERN}[1a]|first|left|probe",
    f"{_PHOTO_PATTERN}[2b]|second|right|reference",
    "(is)?(same|match|genuine)|sameperson|label",
)
_GENUINE_PATTERN = r"1([.,]0+)?(e\+?0+)?|true|yes|y|same|match|genuine"
_IMPOSTOR_PATTERN = r"0([.,]0+)?(e\+?0+)?|false|no|n|different|mismatch|impostor"
_LABEL = re.compile(f"{_GENUINE_PATTERN}|{_IMPOSTOR_PATTERN}", re.IGNORECASE)


def read_pair_table(path: Path, directory: Path) -> PairList:
    """Read the columns image1, image2 and same. Paths are relative to `directory`."""
    pairs = []
    for line, (first, second, label) in _read_rows(path):
        if not (first and second):
            raise DatasetError(f"{path}, line {line}: a pair needs two photos.")
        if not _LABEL.fullmatch(label):
            raise DatasetError(
                f"{path}, line {line}: {label!r} does not say whether the photos show the same "
                "person. Write 1 or 0, yes or no, or true or false."
            )
        a, b = (directory / name.replace("\\", "/") for name in (first, second))
        pairs.append((a, b, bool(re.fullmatch(_GENUINE_PATTERN, label, re.IGNORECASE))))
    return build_pair_list(pairs)


def _read_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line number and its three cells, below the header."""
    lines = io.StringIO(read_text(path)).readlines()
    for delimiter in ",;\t":
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        columns: list[int] = []
        start = 0
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                previous_columns, columns = columns, columns or _find_columns(cells, path)
                row_lines = lines[start : reader.line_num]
                if columns and _has_unclosed_quote(row_lines, delimiter, columns):
                    raise csv.Error("a quotation mark opens a cell and is not closed in its row")
                if previous_columns and any(cells):
                    yield start + 1, _select_cells(cells, columns)
                start = reader.line_num
        except csv.Error as error:
            if columns:
                raise DatasetError(f"{path}, line {start + 1}: {error}.") from error
        if columns:
            return
    raise DatasetError(f"{path} needs a header row with the columns image1, image2 and same.")


def _select_cells(cells: list[str], columns: list[int]) -> list[str]:
    return [cells[column].strip() if column < len(cells) else "" for column in columns]


def _has_unclosed_quote(row_lines: list[str], delimiter: str, columns: list[int]) -> bool:
    """Whether a row spans lines because of a stray quote, and not a line break in a note."""
    if len(row_lines) == 1:
        return False
    try:
        [cells] = csv.reader(row_lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    except csv.Error:
        return True
    # A second stray quote can close the first, which leaves valid CSV with pairs inside a cell.
    quoted_lines = [line for cell in cells if "\n" in cell for line in cell.split("\n")]
    quoted_rows = (_select_cells(line.split(delimiter), columns) for line in quoted_lines)
    return any(first and second and _LABEL.fullmatch(label) for first, second, label in quoted_rows)


def _find_columns(cells: list[str], path: Path) -> list[int]:
    """The indices of the three columns, or an empty list if `cells` is not the header."""
    names = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    candidates = [
        [i for i, name in enumerate(names) if re.fullmatch(pattern, name)]
        for pattern in _HEADING_PATTERNS
    ]
    if not all(candidates):
        return []
    for columns in candidates:
        if len(columns) > 1:
            duplicates = " and ".join(repr(cells[column]) for column in columns)
            raise DatasetError(f"{path}: the columns {duplicates} mean the same. Rename one.")
    return [columns[0] for columns in candidates]
