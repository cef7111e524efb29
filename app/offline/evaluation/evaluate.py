"""Reading a labelled data set, and evaluating methods or a protocol on it."""

import mimetypes
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from app.errors import ConfigurationError, DatasetError, LarkfaceError, UnsupportedImage
from app.imaging.files import read_photo
from app.imaging.photo import Photo
from app.model_store.loading import Models
from app.offline.datasets.pair_table import read_pair_table
from app.offline.datasets.pairs import PairList, list_subject_pairs, read_lfw_pairs, read_text
from app.offline.datasets.splits import LFW_TRAINING_LIST
from app.offline.evaluation.protocols import CroppedLfw, evaluate_scores, run_protocol
from app.offline.evaluation.result import Evaluation, summarise_evaluation
from app.offline.evaluation.served import FaceSource, compute_pair_scores
from app.photo_directory import list_subject_directories
from app.text import escape_unprintable


class Dataset(NamedTuple):
    pairs: PairList
    directory: Path
    source: Path
    """The list of pairs, or the directory where there is none."""
    is_lfw: bool
    notes: Sequence[str] = ()
    """One for each entry of the directory that is in no pair."""


def read_dataset(data: Path, pair_file: Path | None, lfw_list: str) -> Dataset:
    """`data` is a CSV file or a directory. A directory that holds `lfw_list` is taken for LFW."""
    if data.is_file():
        if pair_file:
            raise ConfigurationError(f"With --pairs, {data} must be the directory of the photos.")
        return Dataset(read_pair_table(data, data.parent), data.parent, data, False)
    if pair_file is None and not (data / lfw_list).is_file():
        return _read_subject_directories(data)
    pair_file = pair_file or data / lfw_list
    if not pair_file.exists() and (data / pair_file).exists():
        pair_file = data / pair_file
    if pair_file.suffix.lower() in (".csv", ".tsv"):
        return Dataset(read_pair_table(pair_file, data), data, pair_file, False)
    return Dataset(read_lfw_pairs(data, pair_file), data, pair_file, True)


def _read_subject_directories(root: Path) -> Dataset:
    listing = list_subject_directories(root)
    subject_by_photo = {}
    for subject, paths in listing.photos_by_subject.items():
        for path in paths:
            if _is_photo(path):
                subject_by_photo[path] = subject
            else:
                listing.skip_reasons[path] = "It is not an image."
    notes = [
        escape_unprintable(f"Skipped {path}: {reason}")
        for path, reason in sorted(listing.skip_reasons.items())
    ]
    try:
        if not subject_by_photo:
            raise DatasetError(f"{root} must hold a directory of photos for each person.")
        pairs = list_subject_pairs(list(subject_by_photo), list(subject_by_photo.values()))
    except DatasetError as error:
        raise DatasetError("\n".join([error.detail, *notes])) from error
    return Dataset(pairs, root, root, False, notes)


def _is_photo(path: Path) -> bool:
    """A damaged file with an image's extension is a photo, whose pairs count as refused."""
    media_type, _ = mimetypes.guess_file_type(path)
    if media_type is not None and media_type.startswith("image/"):
        return True
    try:
        Photo.from_bytes(read_photo(path))
    except LarkfaceError as error:
        return media_type is None and not isinstance(error, UnsupportedImage)
    return True


def find_training_overlap(data: Dataset) -> list[str]:
    """A warning if LFW's pairs include subjects that the shipped models were fitted on."""
    listing = data.directory / LFW_TRAINING_LIST
    if not (data.is_lfw and listing.is_file()):
        return []
    training_subjects = set(read_text(listing).split())
    overlap = training_subjects & {photo.parent.name for photo in data.pairs.photos}
    warning = (
        f"{len(overlap):,} of these people are in {listing.name}, which the shipped models were "
        "fitted and calibrated on, so their figures are optimistic. pairsDevTest.txt has none."
    )
    return [warning] if overlap else []


def evaluate_served(pairs: PairList, names: Sequence[str], source: FaceSource) -> list[Evaluation]:
    """No name means the default method, and `all` every calibrated one."""
    models = Models.load(source.model_dir)
    selected_names = models.methods if "all" in names else dict.fromkeys(names or [""])
    evaluations = []
    for method in [models.get_method(name) for name in selected_names]:
        templates = source.extract(pairs.photos, method.matcher.embed, method.name, method.model)
        outcome = evaluate_scores(
            compute_pair_scores(method.matcher, templates, pairs.pairing), pairs
        )
        evaluations.append(
            summarise_evaluation(method.name, pairs, *outcome, templates.refusals, method)
        )
    return evaluations


def evaluate_protocol(data: Dataset, protocol: str) -> list[Evaluation]:
    if not data.is_lfw:
        raise ConfigurationError(
            f"The {protocol} protocol needs LFW and one of its official lists."
        )
    outcome, parts = run_protocol(protocol, CroppedLfw(data.directory, data.pairs))
    return [summarise_evaluation(f"{protocol} protocol", data.pairs, *outcome, parts.refusals)]
