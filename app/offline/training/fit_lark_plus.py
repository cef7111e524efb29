"""Fitting the scorer of `lark-plus` on top of its network."""

from pathlib import Path

import numpy as np
from scipy.linalg import eigh

from app.arrays import Floats, Integers
from app.descriptors.lark import Basis
from app.faces.face import Face
from app.faces.find import FaceFinder
from app.matchers.lark_plus import LARK_PLUS_FILE, FeatureExtractor, Projection
from app.matchers.outlier_penalty import Distortion, FeatureGaussian
from app.matchers.parameters import Parameters, save_parameters
from app.offline.datasets.pairs import number_subjects
from app.offline.datasets.samples import TrainingSet
from app.offline.training.fit_outlier_penalty import fit_distortion, fit_feature_gaussian

# The teacher's space is already near its best, so the labels may only adjust it.
_SHRINKAGE = 1.0


def fit_discriminant(
    features: Floats, subjects: Integers, size: int, shrinkage: float
) -> Projection:
    """LDA, with the within-subject scatter shrunk toward a multiple of the identity."""
    _, subject, counts = np.unique(subjects, return_inverse=True, return_counts=True)
    centres = np.zeros((len(counts), features.shape[1]))
    np.add.at(centres, subject, features / counts[subject, None])
    deviations = features - centres[subject]
    within = deviations.T @ deviations / max(len(features) - len(counts), 1)
    within += shrinkage * np.trace(within) / len(within) * np.eye(len(within))
    directions = eigh(np.cov(centres.T), within)[1][:, ::-1][:, :size]
    return Projection(centres.mean(axis=0).astype(np.float32), directions.astype(np.float32))


def fit_projection(features: Floats, subjects: Integers, negatives: Floats) -> Projection:
    """Centred on the negative set, which is more representative than any labelled set."""
    fitted = fit_discriminant(features, subjects, features.shape[1], _SHRINKAGE)
    return fitted._replace(mean=negatives.mean(axis=0))


def describe_faces(extractor: FeatureExtractor, faces: list[Face]) -> tuple[Floats, Floats]:
    features, hidden, _ = zip(*map(extractor.describe, faces), strict=True)
    return np.stack(features), np.stack(hidden)


def fit_lark_plus(training_set: TrainingSet, model_dir: Path, adapt: bool = False) -> None:
    """With `adapt`, `training_set` is added to the existing negative set instead of replacing it.

    A user's few hundred faces do not represent all possible impostors.
    """
    previous = Parameters(model_dir / LARK_PLUS_FILE)
    basis = previous.group(Basis, "basis")
    extractor = FeatureExtractor(model_dir, basis)
    labelled = [sample.face for sample in training_set.labelled]
    features, hidden = describe_faces(extractor, labelled)
    negatives, negatives_hidden = describe_faces(extractor, training_set.negatives)
    if adapt:
        negatives = np.vstack([previous["negatives"], negatives])
        gaussian = previous.group(FeatureGaussian, "familiarity")
        distortion = previous.group(Distortion, "distortion")
    else:
        gaussian = fit_feature_gaussian(np.vstack([negatives_hidden, hidden[::2]]))
        distortion = fit_distortion(
            FaceFinder(model_dir), extractor, labelled + training_set.impostors
        )
    subjects = number_subjects([str(sample.subject) for sample in training_set.labelled])
    save_parameters(
        model_dir / LARK_PLUS_FILE,
        {
            "basis": basis,
            "projection": fit_projection(features, subjects, negatives),
            "familiarity": gaussian,
            "distortion": distortion,
            "negatives": negatives,
        },
    )
