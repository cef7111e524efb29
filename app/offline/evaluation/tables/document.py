"""The table's rows, and their position in the Markdown page."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from app.errors import ConfigurationError
from app.offline.evaluation.protocols import Outcome

HEADER = (
    "| Section | What | Paper | Project | Paper, with mirror | Project, with mirror |",
    "| --- | --- | ---: | ---: | ---: | ---: |",
)


class Row(NamedTuple):
    title: str
    paper: str = ""
    project: str = ""
    paper_mirror: str = ""
    project_mirror: str = ""


def format_accuracy(outcome: Outcome) -> str:
    return f"{100 * outcome.accuracy.mean:.2f} ± {100 * outcome.accuracy.standard_error:.2f}"


def format_rows(section: str, rows: Iterable[Row]) -> list[str]:
    return [f"| {' | '.join((section, *row))} |" for row in rows]


def replace_section(page: Path, section: str, lines: list[str], order: list[str]) -> None:
    """Replace the rows of `section` in the page's table. Sections are sorted by `order`."""
    before, table, after = split_page(page)
    kept = [line for line in table if _get_section(line) in set(order) - {section}]
    table = sorted(kept + lines, key=lambda line: order.index(_get_section(line)))
    page.write_text("\n".join([*before, *table, *after]) + "\n", encoding="utf-8")


def split_page(page: Path) -> tuple[list[str], list[str], list[str]]:
    """The lines before the table's rows, the rows, and the lines after them."""
    lines = page.read_text(encoding="utf-8").splitlines() if page.exists() else list(HEADER)
    if HEADER[0] not in lines:
        raise ConfigurationError(f"{page} has no table that begins with {HEADER[0]}")
    start = end = lines.index(HEADER[0]) + len(HEADER)
    while end < len(lines) and lines[end].startswith("|"):
        end += 1
    return lines[:start], lines[start:end], lines[end:]


def _get_section(line: str) -> str:
    return line.split("|")[1].strip()
