"""Fitting the outlier penalty of `lark-plus`: a feature Gaussian and a distortion regressor."""

import warnings

import numpy as np
from rich.progress import track
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from app.arrays import Floats, normalise_rows
from app.faces.face import Face
from app.faces.find import FaceFinder
from app.matchers.lark_plus import FeatureExtractor
from app.matchers.outlier_penalty import Distortion, FeatureGaussian
from app.offline.augmentation.degradations import choose_degradation
from app.offline.augmentation.distortions import DISTORTIONS, apply_elastic_warp, apply_shear
from app.offline.datasets.samples import degrade_face

_VARIANCE_FLOOR = 0.01
# Random warps are the most varied, and the hardest to tell from a face's own proportions.
_ELASTIC_COUNT, _OTHER_COUNT = 4, 2
_PLAIN_REPEATS = 4
_ZERO_QUANTILE = 0.9
_DRIFT_UNIT = 0.1


def fit_feature_gaussian(hidden: Floats) -> FeatureGaussian:
    directions = normalise_rows(hidden)
    variances, axes = np.linalg.eigh(np.cov(directions.T))
    whitening = axes / np.sqrt(variances + _VARIANCE_FLOOR * variances.mean())
    return FeatureGaussian(directions.mean(axis=0), whitening.astype(np.float32))


def fit_distortion(
    finder: FaceFinder, extractor: FeatureExtractor, faces: list[Face]
) -> Distortion:
    """Distort each face, and regress the displacement of its features."""
    rng, distortions = np.random.default_rng(0), DISTORTIONS | {"skewed": apply_shear}
    plain: list[Floats] = []
    distorted: list[Floats] = []
    drifts: list[float] = []
    for face in track(faces, "Distorting", transient=True):
        before = extractor.describe(face)
        plain.append(before.hidden)
        for distortion in [apply_elastic_warp] * _ELASTIC_COUNT + [
            choose_degradation(distortions, rng) for _ in range(_OTHER_COUNT)
        ]:
            if copy := degrade_face(finder, face, distortion, rng):
                after = extractor.describe(copy)
                distorted.append(after.hidden)
                drifts.append(
                    1 - float(normalise_rows(before.features) @ normalise_rows(after.features))
                )
    targets = np.array([0] * len(plain) * _PLAIN_REPEATS + drifts, np.float32) / _DRIFT_UNIT
    model = MLPRegressor(
        hidden_layer_sizes=(64,),
        alpha=0.5,
        batch_size=256,
        learning_rate_init=3e-4,
        max_iter=30,
        random_state=0,
    )
    # `max_iter` is early stopping, against overfitting.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(np.stack(plain * _PLAIN_REPEATS + distorted), targets)
    zero_level = float(np.quantile(model.predict(np.stack(plain)), _ZERO_QUANTILE))
    (weights, output_weights), (biases, output_bias) = model.coefs_, model.intercepts_
    return Distortion(
        weights, biases, _DRIFT_UNIT * output_weights, _DRIFT_UNIT * (output_bias - zero_level)
    )
