"""LFW View 2 for `lark-plus`, with its scorer refitted for each fold on other subjects."""

from pathlib import Path

import numpy as np

from app.arrays import Flags, Floats
from app.faces.find import FaceFinder
from app.matchers.lark_plus import FeatureExtractor, Scorer, load_basis
from app.matchers.outlier_penalty import OutlierPenalty
from app.matchers.scoring.cohort import compute_offset_scores
from app.offline.calibration.rates import (
    REFUSED,
    Accuracy,
    cross_validate,
    subtract_best_threshold,
    summarise_decisions,
)
from app.offline.datasets.pairs import FOLD_COUNT, VIEW_2, number_subjects, read_lfw_pairs
from app.offline.datasets.samples import find_samples, find_usable_samples, make_degraded_copies
from app.offline.datasets.splits import Photo, split_fairface_training, split_lfw_training
from app.offline.training.fit_lark_plus import describe_faces, fit_projection
from app.offline.training.fit_outlier_penalty import fit_distortion, fit_feature_gaussian


def measure_view2(model_dir: Path, lfw: Path, fairface: Path) -> Accuracy:
    """No pair is dropped and no photo is gated. The negative set's subjects are in no fold."""
    finder, extractor = FaceFinder(model_dir), FeatureExtractor(model_dir, load_basis(model_dir))
    photos = split_fairface_training(fairface).fitting + split_lfw_training(lfw).network
    usable = find_usable_samples(finder, photos)
    faces = [sample.face for sample in usable]
    negatives, hidden = describe_faces(extractor, faces + make_degraded_copies(finder, usable, 0))
    penalty = OutlierPenalty(fit_feature_gaussian(hidden), fit_distortion(finder, extractor, faces))

    pairs = read_lfw_pairs(lfw, lfw / VIEW_2)
    features = np.zeros((len(pairs.photos), negatives.shape[1]), np.float32)
    penalties = np.zeros(len(pairs.photos), np.float32)
    numbered = [Photo(path, str(row), "LFW") for row, path in enumerate(pairs.photos)]
    for sample in find_samples(finder, numbered):
        row, output = int(str(sample.subject)), extractor.describe(sample.face)
        features[row] = output.features
        penalties[row] = penalty.compute_penalty(*output[1:], sample.face)

    subjects = number_subjects([path.parent.name for path in pairs.photos])
    found, (first, second), same = features.any(axis=1), pairs.pairing, pairs.same

    def classify_fold(test: Flags) -> Floats:
        # Scores of the fitted subjects are optimistic, so a held-out fold sets the threshold.
        tuning = pairs.folds == (pairs.folds[test][0] + 1) % FOLD_COUNT
        training = found & ~np.isin(subjects, subjects[pairs.get_photo_indices(test | tuning)])
        projection = fit_projection(features[training], subjects[training], negatives)
        scorer = Scorer(projection, negatives)
        templates = np.stack(
            list(map(scorer.make_template, features, penalties.tolist(), strict=True))
        )
        scores = compute_offset_scores(templates[first], templates[second]).diagonal().copy()
        scores[~(found[first] & found[second])] = REFUSED
        return subtract_best_threshold(scores, same, tuning)[test]

    return summarise_decisions(cross_validate(classify_fold, pairs.folds), same, pairs.folds)
