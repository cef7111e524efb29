"""Lists of labelled pairs: LFW's official ones, and those that subject labels imply."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from app.arrays import Flags, Integers
from app.errors import DatasetError
from app.matchers.scoring.pairing import Listed

FOLD_COUNT = 10
MAX_PAIRS_PER_CLASS = 1_000_000

VIEW_1_TEST = "pairsDevTest.txt"
VIEW_2 = "pairs.txt"


@dataclass(frozen=True)
class PairList:
    photos: list[Path]
    pairing: Listed
    """Indices into `photos`."""
    same: Flags
    folds: Integers

    def get_photo_indices(self, pair_mask: Flags) -> Integers:
        """The sorted, unique indices of the photos in the pairs that `pair_mask` selects."""
        return np.union1d(self.pairing.first[pair_mask], self.pairing.second[pair_mask])


def assign_folds(same: Flags) -> Integers:
    """Split each class of pair into contiguous folds, which reproduces View 2's official folds."""
    counts = [int(np.sum(same == label)) for label in (True, False)]
    if min(counts) < 2:
        raise DatasetError(
            "An evaluation needs at least 2 pairs of the same person and 2 of different people. "
            f"Found {counts[0]} and {counts[1]}."
        )
    folds = np.empty(len(same), np.intp)
    for label, count in zip((True, False), counts, strict=True):
        folds[same == label] = np.arange(count) * min(FOLD_COUNT, *counts) // count
    return folds


def build_pair_list(rows: Sequence[tuple[Path, Path, bool]]) -> PairList:
    photos = sorted({photo for row in rows for photo in row[:2]})
    index = {photo: number for number, photo in enumerate(photos)}
    first, second = np.array([(index[a], index[b]) for a, b, _ in rows], np.intp).reshape(-1, 2).T
    same = np.array([row[2] for row in rows], bool)
    return PairList(photos, Listed(first, second), same, assign_folds(same))


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DatasetError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise DatasetError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error


def read_lfw_pairs(directory: Path, pair_file: Path) -> PairList:
    """An official list of pairs, over LFW's original, funneled or aligned photos in `directory`."""

    def get_path(subject: str, number: str) -> Path:
        return directory / subject / f"{subject}_{int(number):04d}.jpg"

    rows: list[tuple[Path, Path, bool]] = []
    for number, line in enumerate(read_text(pair_file).splitlines(), start=1):
        match line.split():
            case [subject, a, b] if (a + b).isdecimal():
                rows.append((get_path(subject, a), get_path(subject, b), True))
            case [subject, a, other, b] if (a + b).isdecimal():
                rows.append((get_path(subject, a), get_path(other, b), False))
            case counts if all(count.isdecimal() for count in counts) and not (rows and counts):
                continue
            case _:
                raise DatasetError(
                    f"{pair_file}, line {number}: expected 'name 1 2' or 'name 1 other_name 2', "
                    f"as in LFW's lists, and found {line!r}. A table of pairs must end in .csv."
                )
    return build_pair_list(rows)


def sample_pairs(
    subjects: Integers, max_genuine: int, max_impostor: int, seed: int = 0
) -> tuple[Listed, Flags]:
    """Sample pairs uniformly without replacement. `subjects` holds each photo's subject index."""
    rng = np.random.default_rng(seed)
    order = np.argsort(subjects, kind="stable")
    position = np.arange(len(subjects))
    subject_ends = np.searchsorted(subjects[order], subjects[order], side="right")
    index_pairs = []
    # Sorted by subject, a photo's later partners in each class are a contiguous range.
    for max_count, starts, ends in (
        (max_genuine, position + 1, subject_ends),
        (max_impostor, subject_ends, np.full(len(subjects), len(subjects))),
    ):
        totals = np.cumsum(ends - starts)
        available = int(totals.max(initial=0))
        ranks = np.sort(rng.choice(available, min(max_count, available), replace=False))
        first = np.searchsorted(totals, ranks, side="right")
        index_pairs.append(order[np.stack([first, ends[first] - (totals[first] - ranks)])])
    first, second = np.concatenate(index_pairs, axis=1)
    return Listed(first, second), np.arange(len(first)) < index_pairs[0].shape[1]


def number_subjects(subjects: Sequence[str]) -> Integers:
    return np.unique(subjects, return_inverse=True)[1]


def list_subject_pairs(photos: list[Path], subjects: Sequence[str]) -> PairList:
    """Every pair of photos or, above `MAX_PAIRS_PER_CLASS`, a seeded sample."""
    indices = number_subjects(subjects)
    pairing, same = sample_pairs(indices, MAX_PAIRS_PER_CLASS, MAX_PAIRS_PER_CLASS)
    return PairList(photos, pairing, same, assign_folds(same))
