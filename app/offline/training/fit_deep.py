"""The negative set and the calibration of an installed deep model."""

import logging
from functools import partial
from pathlib import Path

import numpy as np

from app.errors import DatasetError
from app.faces.find import FaceFinder
from app.matchers.deep import DEEP_NEGATIVES_FILE, embed_face, load_deep_model
from app.matchers.parameters import save_parameters
from app.matchers.registry import MATCHER_SPECS
from app.matchers.scoring.neighbours import quantise_negatives
from app.model_store.directory import record_checksums
from app.offline.calibration.calibrate import calibrate_methods, check_sample_count
from app.offline.datasets import splits
from app.offline.datasets.samples import (
    TrainingSet,
    find_usable_samples,
    make_degraded_copies,
    map_in_threads,
)

log = logging.getLogger(__name__)

CALIBRATION_FRACTION = 0.75
"""Of the subjects, where the others must provide the negative set."""
MIN_NEGATIVE_COUNT = 3000
"""Each round of degraded copies adds about two per photo, until there are this many."""
MAX_COPY_ROUNDS = 20


def fit_deep(training_set: TrainingSet, model_dir: Path) -> None:
    """Embed the negative set with the deep model in `model_dir`."""
    embed = partial(embed_face, load_deep_model(model_dir))
    embeddings = np.stack(list(map_in_threads(embed, training_set.negatives)))
    mean = embeddings.mean(axis=0)
    entries = {"mean": mean, "negatives": quantise_negatives(embeddings - mean)}
    save_parameters(model_dir / DEEP_NEGATIVES_FILE, entries)


def calibrate_deep(model_dir: Path, photo_directory: Path, fit_negatives: bool) -> None:
    """With `fit_negatives`, some of the subjects first replace the model's negative set."""
    photos = splits.limit_per_subject(
        splits.list_subject_photos(photo_directory), splits.CALIBRATION_PHOTOS_PER_SUBJECT
    )
    parts = splits.split_subjects(photos, CALIBRATION_FRACTION if fit_negatives else 1)
    log.info("Finding the faces in %d photos", len(photos))
    finder = FaceFinder(model_dir)
    skipped: list[str] = []
    impostors, calibration = (find_usable_samples(finder, part, skipped) for part in parts)
    for line in skipped:
        log.warning("Skipped %s", line)
    check_sample_count(calibration)
    if fit_negatives:
        if not impostors:
            raise DatasetError("None of the photos reserved for the negative set is usable.")
        log.info("Building a negative set from %d faces", len(impostors))
        rounds = range(min(MIN_NEGATIVE_COUNT // (2 * len(impostors)) + 1, MAX_COPY_ROUNDS))
        copies = [face for seed in rounds for face in make_degraded_copies(finder, impostors, seed)]
        fit_deep(TrainingSet([], [sample.face for sample in impostors], copies), model_dir)
        record_checksums(model_dir, MATCHER_SPECS["deep"].files)
    log.info("Calibrating on %d faces in every condition, which takes minutes", len(calibration))
    calibrate_methods(model_dir, calibration, ["deep"])
