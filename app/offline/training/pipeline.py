"""The training pipeline: split the photos, fit the matchers, and calibrate them."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from app.errors import DatasetError
from app.faces.find import FaceFinder
from app.matchers.registry import MATCHER_SPECS
from app.model_store.directory import read_manifest, record_checksums
from app.model_store.loading import require_detector
from app.offline.calibration.calibrate import (
    MIN_PHOTO_COUNT,
    MIN_SUBJECT_COUNT,
    calibrate_methods,
    check_sample_count,
)
from app.offline.datasets import splits
from app.offline.datasets.morph import make_morph_negatives
from app.offline.datasets.samples import (
    Fitter,
    Sample,
    TrainingSet,
    find_samples,
    find_usable_samples,
    make_degraded_copies,
)
from app.offline.datasets.splits import Photo, limit_per_subject

log = logging.getLogger(__name__)


MIN_FITTING_SUBJECT_COUNT = 40
_FITTING_PHOTOS_PER_SUBJECT = 10
_LFW_NEGATIVE_COUNT = 1200
_CUSTOM_NEGATIVE_COUNT = 1500
# Photos beyond this count improve the fit more than the calibration.
_MAX_CALIBRATION_PHOTO_COUNT = 3000


@dataclass(frozen=True)
class Plan:
    """The photos for each purpose. No subject is in `calibration` and in another part."""

    labelled: list[Photo]
    negatives: list[Photo]
    calibration: list[Photo]


def _select_one_per_subject(photos: list[Photo], count: int) -> list[Photo]:
    firsts = limit_per_subject(photos, 1)
    return firsts[:: max(1, round(len(firsts) / count))]


def plan_public_training(lfw_root: Path, fairface_root: Path) -> Plan:
    lfw, fairface = (
        splits.split_lfw_training(lfw_root),
        splits.split_fairface_training(fairface_root),
    )
    return Plan(
        labelled=limit_per_subject(lfw.fitting, _FITTING_PHOTOS_PER_SUBJECT),
        negatives=fairface.fitting + _select_one_per_subject(lfw.fitting, _LFW_NEGATIVE_COUNT),
        calibration=fairface.calibration + lfw.calibration,
    )


def plan_custom_training(root: Path, calibrate_only: bool) -> Plan:
    photos = limit_per_subject(splits.list_subject_photos(root), _FITTING_PHOTOS_PER_SUBJECT)
    fraction = 1 if calibrate_only else min(0.5, _MAX_CALIBRATION_PHOTO_COUNT / max(len(photos), 1))
    fitting, calibration = splits.split_subjects(photos, fraction)
    calibration = limit_per_subject(calibration, splits.CALIBRATION_PHOTOS_PER_SUBJECT)
    return Plan(fitting, _select_one_per_subject(fitting, _CUSTOM_NEGATIVE_COUNT), calibration)


def list_installed_methods(model_dir: Path) -> list[str]:
    present = read_manifest(model_dir).keys()
    return [name for name, spec in MATCHER_SPECS.items() if present >= set(spec.files)]


def _check_fitting_counts(labelled: list[Sample], calibration: list[Sample]) -> None:
    requirement = (
        f"Training needs about {2 * MIN_SUBJECT_COUNT + 20} people with 5 photos each: half for "
        f"calibration ({MIN_PHOTO_COUNT} photos or more), and half for fitting. --recalibrate "
        "needs half that."
    )
    try:
        check_sample_count(calibration)
    except DatasetError as error:
        raise DatasetError(f"{requirement} {error}") from None
    repeated = sum(count > 1 for count in Counter(s.subject for s in labelled).values())
    if repeated < MIN_FITTING_SUBJECT_COUNT:
        raise DatasetError(
            f"{requirement} Fitting needs {MIN_FITTING_SUBJECT_COUNT} people with two usable "
            f"photos or more, and has {repeated}."
        )


def fit_and_calibrate(
    model_dir: Path, plan: Plan, fitters: Mapping[str, Fitter], names: list[str], seed: int
) -> None:
    """Fit the methods of `fitters`, then calibrate those of `names`."""
    require_detector(model_dir)
    finder = FaceFinder(model_dir)
    skipped: list[str] = []
    calibration = list(find_samples(finder, plan.calibration, skipped))
    labelled = find_usable_samples(finder, plan.labelled if fitters else [], skipped)
    for line in skipped:
        log.warning("Skipped %s", line)
    if fitters:
        _check_fitting_counts(labelled, calibration)
        impostors = find_usable_samples(finder, plan.negatives)
        copies = make_degraded_copies(finder, impostors, seed) + make_morph_negatives(
            finder, impostors, seed
        )
        training_set = TrainingSet(labelled, [sample.face for sample in impostors], copies)
        for name, fit in fitters.items():
            log.info("Fitting %s on %d faces", name, len(labelled))
            fit(training_set, model_dir)
            record_checksums(model_dir, MATCHER_SPECS[name].files)
    log.info("Calibrating %s on %d faces", ", ".join(names), len(calibration))
    calibrate_methods(model_dir, calibration, names, seed)
