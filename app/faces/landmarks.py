"""The landmark model: a small network, run on a detector's box and then on the aligned face."""

import cmath
import math
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from app.arrays import Floats, Pixels
from app.faces.align import MEAN_SHAPE, estimate_similarity_transform
from app.faces.points import COUNT
from app.imaging.geometry import Box, bound_ellipse, get_box_size
from app.jit import njit
from app.onnx_session import open_session

LANDMARKS_FILE = "landmarks.onnx"

SIDE = 64
VIEW_SHAPE: Floats = (MEAN_SHAPE - np.array([47.5, 68.0], np.float32)) * 0.58 + (SIDE - 1) / 2
"""The mean landmark positions in an aligned view, which is `SIDE` pixels square."""
OFFSET_UNIT = 8.0
"""The network outputs each landmark's offset from `VIEW_SHAPE` in units of this many pixels."""
ANGLE_UNIT = 30.0

# Indices of the network outputs that follow the offsets.
CONFIDENCE, EYES_COVERED, MOUTH_COVERED, YAW, PITCH, LOG_ERROR = range(2 * COUNT, 2 * COUNT + 6)
OUTPUTS = LOG_ERROR + 1

# The detector's box, measured against the aligned view on training photos.
_VIEW_PER_BOX = 1.23
_BOX_CENTRE_IN_VIEW = (1 + 1j) * (SIDE - 1) / 2 - 0.16j * SIDE / _VIEW_PER_BOX
_BOX_ELONGATION = 1.14
# Refinement repeats once if it moves the landmarks by this mean L1 distance, in view pixels.
_CONVERGENCE_TOLERANCE = 2.0
_MIN_REFINEMENT_CONFIDENCE = 0.02
_INVERSE_WARP_FLAGS = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


class LandmarkFit(NamedTuple):
    points: Floats
    confidence: float
    """The probability that the view shows a face within about 45 degrees of upright."""
    eyes_covered: float
    mouth_covered: float
    yaw: float
    """Degrees from frontal, like `pitch`."""
    pitch: float
    predicted_error: float
    """The network's estimate of its mean landmark error, in view pixels."""
    view: Pixels
    """The input of the last network pass."""


def warp_view(pixels: Pixels, to_pixels: Floats, border: int = cv2.BORDER_CONSTANT) -> Pixels:
    """The network's input, supersampled by 2 against aliasing. `to_pixels` is a (2, 3) affine."""
    rows = [(x / 2, y / 2, shift - (x + y) / 4) for x, y, shift in to_pixels.tolist()]
    affine, size = np.array(rows), (2 * SIDE, 2 * SIDE)
    large = cv2.warpAffine(pixels, affine, size, flags=_INVERSE_WARP_FLAGS, borderMode=border)
    return np.asarray(cv2.resize(large, (SIDE, SIDE), interpolation=cv2.INTER_AREA), np.uint8)


@njit(cache=True, nogil=True, fastmath=True)
def standardise_view(view: Pixels) -> Floats:
    """Zero mean and about unit variance, for invariance to exposure: (64, 64, 3)."""
    values = view.ravel().astype(np.float32)
    total = squares = np.float32(0)
    for i in range(len(values)):
        total += values[i] - np.float32(128)
        squares += (values[i] - np.float32(128)) ** 2
    mean = total / len(values)
    gain = np.float32(1 / (np.sqrt(abs(squares / len(values) - mean**2)) + 4))
    offset = np.float32((mean + 128) * gain)
    for i in range(len(values)):
        values[i] = values[i] * gain - offset
    return values.reshape(view.shape)


@njit(cache=True, nogil=True)
def _decode_landmarks(offsets: Floats, to_pixels: Floats) -> Floats:
    """Convert the network's `offsets` to (39, 2) points, and apply the affine `to_pixels`."""
    points = np.empty((COUNT, 2), np.float32)
    for index, axis in np.ndindex(COUNT, 2):
        x = VIEW_SHAPE[index, 0] + OFFSET_UNIT * offsets[2 * index]
        y = VIEW_SHAPE[index, 1] + OFFSET_UNIT * offsets[2 * index + 1]
        points[index, axis] = to_pixels[axis, 0] * x + to_pixels[axis, 1] * y + to_pixels[axis, 2]
    return points


def _apply_sigmoid(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)


def estimate_box(points: Floats) -> tuple[Box, float]:
    """The detector's box and angle for a face with these landmarks."""
    (xx, _, x0), (yx, _, y0) = estimate_similarity_transform(VIEW_SHAPE, points).tolist()
    rotation = complex(xx, yx)
    side, angle = abs(rotation) * SIDE / _VIEW_PER_BOX, cmath.phase(rotation)
    centre = complex(x0, y0) + rotation * _BOX_CENTRE_IN_VIEW
    return bound_ellipse(centre, side / _BOX_ELONGATION, side * _BOX_ELONGATION, angle), angle


class Landmarker:
    """Thread-safe."""

    def __init__(self, model_dir: Path) -> None:
        self._session = open_session(model_dir / LANDMARKS_FILE)

    def fit_landmarks(self, pixels: Pixels, box: Box, angle: float = 0.0) -> LandmarkFit:
        """Fit the face in a detector's `box`. `angle` is clockwise, in radians."""
        scale = _VIEW_PER_BOX * get_box_size(box) / SIDE
        rotation = cmath.rect(scale, angle)
        centre = complex(box.x + box.width / 2, box.y + box.height / 2)
        origin = centre - rotation * _BOX_CENTRE_IN_VIEW
        xx, yx = rotation.real, rotation.imag
        to_pixels = np.array(((xx, -yx, origin.real), (yx, xx, origin.imag)), np.float32)
        # The first pass only initialises the refinement, so it needs no antialiasing.
        view = cv2.warpAffine(pixels, to_pixels, (SIDE, SIDE), flags=_INVERSE_WARP_FLAGS)
        fit = self._run_network(np.asarray(view, np.uint8), to_pixels)
        for _ in range(2):
            if fit.confidence < _MIN_REFINEMENT_CONFIDENCE:
                break
            previous, fit = fit.points, self.refine_landmarks(pixels, fit.points)
            if cv2.norm(fit.points, previous, cv2.NORM_L1) < _CONVERGENCE_TOLERANCE * scale * COUNT:
                break
        return fit

    def refine_landmarks(self, pixels: Pixels, points: Floats) -> LandmarkFit:
        """Run one network pass on the view aligned by the approximate `points`."""
        to_pixels = estimate_similarity_transform(VIEW_SHAPE, points)
        return self._run_network(warp_view(pixels, to_pixels), to_pixels)

    def _run_network(self, view: Pixels, to_pixels: Floats) -> LandmarkFit:
        output = self._session.run(None, {"input": standardise_view(view)[None]})[0][0]
        values = output.tolist()
        return LandmarkFit(
            points=_decode_landmarks(output, to_pixels),
            confidence=_apply_sigmoid(values[CONFIDENCE]),
            eyes_covered=_apply_sigmoid(values[EYES_COVERED]),
            mouth_covered=_apply_sigmoid(values[MOUTH_COVERED]),
            yaw=ANGLE_UNIT * values[YAW],
            pitch=ANGLE_UNIT * values[PITCH],
            predicted_error=math.exp(values[LOG_ERROR]),
            view=view,
        )
