"""The public data sets, split into disjoint parts for training, calibration and reporting."""

import csv
import hashlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from app.errors import DatasetError
from app.offline.datasets.pairs import VIEW_2
from app.photo_directory import list_subject_directories

LFW_TRAINING_LIST = "peopleDevTrain.txt"
# The other labels are children's, two of them turned into dates by a spreadsheet.
ADULT_AGES = {"20-29": 20, "30-39": 30, "40-49": 40, "50-59": 50, "60-69": 60, "more than 70": 70}
FAIRFACE_HOLDOUT_PERIOD = 8
FAIRFACE_NEGATIVE_FRACTION = 0.4
FAIRFACE_REPEATS = Path(__file__).with_name("fairface_repeats.txt")
"""Held-out and reporting photos that repeat a subject, from scripts/fairface_repeats.py."""
CALIBRATION_SUBJECT_FRACTION = 0.25
CALIBRATION_PHOTOS_PER_SUBJECT = 6


@dataclass(frozen=True)
class Photo:
    path: Path
    subject: str | None
    """None where the set has no identity labels, and every photo counts as a distinct subject."""
    group: str
    age: int | None = None
    """In years, rounded down to a decade, where the set has it."""


@dataclass(frozen=True)
class Split:
    """Disjoint parts of a data set's training partition."""

    network: list[Photo]
    fitting: list[Photo]
    calibration: list[Photo]


def _hash_name(name: str) -> float:
    """A number in [0, 1) that depends only on `name`, so that splits are stable."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:6]) / 2**48


def list_subject_photos(directory: Path, group: str = "all") -> list[Photo]:
    """Every photo in `directory`, which has one subdirectory per subject."""
    if not directory.is_dir():
        raise DatasetError(f"{directory} is not a directory.")
    photos_by_subject = list_subject_directories(directory).photos_by_subject
    return [Photo(path, name, group) for name, paths in photos_by_subject.items() for path in paths]


def limit_per_subject(photos: list[Photo], max_count: int) -> list[Photo]:
    """Keep the first `max_count` photos of each subject, so that no subject dominates."""
    counts: Counter[str | None] = Counter()
    kept = []
    for photo in photos:
        counts[photo.subject] += 1
        if photo.subject is None or counts[photo.subject] <= max_count:
            kept.append(photo)
    return kept


def split_subjects(
    photos: list[Photo], calibration_fraction: float
) -> tuple[list[Photo], list[Photo]]:
    """Split by subject into a fitting set and a calibration set."""
    subjects = sorted({photo.subject or "" for photo in photos}, key=_hash_name)
    held_out = set(subjects[: round(calibration_fraction * len(subjects))])
    return (
        [photo for photo in photos if photo.subject not in held_out],
        [photo for photo in photos if photo.subject in held_out],
    )


def _list_lfw_photos(root: Path, list_name: str) -> list[Photo]:
    subjects = set((root / list_name).read_text(encoding="utf-8").split())
    return [photo for photo in list_subject_photos(root, "LFW") if photo.subject in subjects]


def split_lfw_training(root: Path) -> Split:
    """The subjects of `peopleDevTrain.txt`.

    `network` has only those in no pair of View 2, so that View 2 stays a held-out test with
    only the scorer retrained per fold.
    """
    photos = _list_lfw_photos(root, LFW_TRAINING_LIST)
    in_view2 = set((root / VIEW_2).read_text(encoding="utf-8").split())
    fitting, calibration = split_subjects(
        [photo for photo in photos if photo.subject in in_view2], CALIBRATION_SUBJECT_FRACTION
    )
    return Split(
        network=[photo for photo in photos if photo.subject not in in_view2],
        fitting=fitting,
        calibration=limit_per_subject(calibration, CALIBRATION_PHOTOS_PER_SUBJECT),
    )


def list_lfw_reporting(root: Path) -> list[Photo]:
    return _list_lfw_photos(root, "peopleDevTest.txt")


def list_fairface_adults(root: Path, partition: str) -> list[Photo]:
    """Excludes byte-identical duplicates, which would count as false matches."""
    by_content: dict[bytes, Photo] = {}
    with (root / f"fairface_label_{partition}.csv").open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            if row["age"] in ADULT_AGES:
                path = root / row["file"]
                group = f"{row['race'].replace('_', ' ')} {row['gender'].lower()}"
                digest = hashlib.sha256(path.read_bytes()).digest()
                by_content.setdefault(digest, Photo(path, None, group, ADULT_AGES[row["age"]]))
    return list(by_content.values())


def get_fairface_name(path: Path) -> str:
    """As the label files name a photo: `train/8.jpg`."""
    return f"{path.parent.name}/{path.name}"


def is_held_out(photo: Photo) -> bool:
    """Whether a photo of FairFace's `train/` is excluded from network training."""
    return int(photo.path.stem) % FAIRFACE_HOLDOUT_PERIOD == 0


def _remove_repeats(photos: list[Photo]) -> list[Photo]:
    repeats = set(FAIRFACE_REPEATS.read_text(encoding="utf-8").split())
    return [photo for photo in photos if get_fairface_name(photo.path) not in repeats]


def split_fairface_training(root: Path) -> Split:
    """The held-out photos are divided between `fitting`, the negative set, and `calibration`."""
    split = Split([], [], [])
    for photo in _remove_repeats(list_fairface_adults(root, "train")):
        if not is_held_out(photo):
            split.network.append(photo)
        elif _hash_name(photo.path.name) < FAIRFACE_NEGATIVE_FRACTION:
            split.fitting.append(photo)
        else:
            split.calibration.append(photo)
    return split


def list_fairface_reporting(root: Path) -> list[Photo]:
    return _remove_repeats(list_fairface_adults(root, "val"))


def list_wider_scenes(root: Path, reporting: bool) -> list[Path]:
    """Events whose number is a multiple of 4 are for reporting, and the rest for training."""
    scenes = sorted(root.glob("[0-9]*--*/*.jpg"))
    if not scenes:
        raise DatasetError(f"{root} has no WIDER FACE event directories, such as 0--Parade.")
    return [path for path in scenes if (int(path.parent.name.split("--")[0]) % 4 == 0) == reporting]
