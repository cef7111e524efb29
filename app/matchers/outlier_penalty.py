"""The part of a score offset that covers faces with no neighbours in the negative set."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.arrays import Floats, Pixels
from app.descriptors.deep import ARCFACE_POINTS, align_face
from app.faces.face import Face
from app.faces.points import get_five_points
from app.jit import njit
from app.matchers.scoring.compact import QuantisedMatrix, multiply_quantised

# The normalised Mahalanobis distance is about 1 for typical faces, and is penalised above this.
MAX_INLIER_DISTANCE = 1.1
DISTANCE_WEIGHT = 0.8
# The negative set cannot hold every overlay or distortion that two impostors may share.
OVERLAY_WEIGHT = 0.1
DISTORTION_WEIGHT = 0.9
# A beard hides features, and the landmark model reports it as a partly covered mouth.
MOUTH_COVERED_WEIGHT = 0.2
# Many real sunglasses pass the quality gate. The offset is full at or below the first brightness.
DARK_EYES_BRIGHTNESS, DARK_EYES_WEIGHT = (0.25, 0.45), 0.08
# The part of the aligned crop from the eyes to the cheeks.
_EYES_TEMPLATE, _EYES_SIZE = np.subtract(ARCFACE_POINTS, (30, 46), dtype=np.float32), (52, 34)


@njit(cache=True, nogil=True)
def _compare_eyes_with_cheeks(crop: Pixels) -> float:
    eyes = max(crop[:13, :16].mean(), crop[:13, -16:].mean())
    return float(eyes / max(crop[-10:, 2:-2].mean(), 1 / 3))


def measure_eye_brightness(face: Face) -> float:
    """The mean level of the brighter eye's region, over that of the cheeks and nose."""
    crop = align_face(face.pixels, get_five_points(face.points), _EYES_TEMPLATE, _EYES_SIZE)[0]
    return float(_compare_eyes_with_cheeks(crop))


class FeatureGaussian(NamedTuple):
    """A Gaussian over the direction of the network's last hidden layer."""

    mean: Floats
    whitening: Floats


class Distortion(NamedTuple):
    """An MLP from that layer to the cosine distance by which distortion has moved the features.

    Impostors with the same distortion move alike, and their score rises by about that distance.
    """

    weights: Floats
    biases: Floats
    output_weights: Floats
    output_bias: Floats
    """Set so that the estimate is below zero for most undistorted faces."""


@njit(cache=True, nogil=True, fastmath=True)
def _measure_distance(
    hidden: Floats, mean: Floats, levels: NDArray[np.int8], scales: Floats
) -> float:
    """The normalised Mahalanobis distance of the direction of `hidden`."""
    length = np.float32(max(math.sqrt((hidden * hidden).sum()), 1e-12))
    whitened = multiply_quantised(hidden / length - mean, levels, scales)
    return math.sqrt((whitened * whitened).mean())


@njit(cache=True, nogil=True, fastmath=True)
def _estimate_drift(
    hidden: Floats, weights: Floats, biases: Floats, output_weights: Floats, output_bias: Floats
) -> float:
    activations, drift = biases.copy(), output_bias[0]
    for row, value in enumerate(hidden):
        for unit in range(len(activations)):
            activations[unit] += value * weights[row, unit]
    for unit, activation in enumerate(activations):
        drift += max(activation, 0) * output_weights[unit, 0]
    return float(drift)


class OutlierPenalty:
    def __init__(self, gaussian: FeatureGaussian, distortion: Distortion) -> None:
        whitening = QuantisedMatrix(gaussian.whitening)
        self._gaussian = gaussian.mean.astype(np.float32), whitening.levels, whitening.scales
        self._distortion = [np.ascontiguousarray(each, np.float32) for each in distortion]

    def compute_penalty(self, hidden: Floats, overlay_probability: float, face: Face) -> float:
        darkest, brightest = DARK_EYES_BRIGHTNESS
        dark_eyes = (brightest - measure_eye_brightness(face)) / (brightest - darkest)
        return float(
            DISTANCE_WEIGHT
            * max(_measure_distance(hidden, *self._gaussian) - MAX_INLIER_DISTANCE, 0)
            + DISTORTION_WEIGHT * max(_estimate_drift(hidden, *self._distortion), 0)
            + MOUTH_COVERED_WEIGHT * face.quality.measures["mouth_covered"]
            + DARK_EYES_WEIGHT * min(max(dark_eyes, 0), 1)
            # Squared, so that the small probability of a plain face has no effect.
            + OVERLAY_WEIGHT * overlay_probability**2
        )
