"""Alignment: a thin-plate spline warp from a face's landmarks to the mean shape."""

import math

import cv2
import numpy as np

from app.arrays import Floats, Pixels
from app.faces.points import COUNT, NAMES
from app.jit import njit

WIDTH, HEIGHT = 96, 112
EYE_DISTANCE, EYE_ROW = 36.0, 44.0
SMOOTHING = 0.1
"""The spline's regularisation weight, with lengths in eye distances."""
GRID_STEP = 4
"""The spline is evaluated once per cell of this many pixels a side, and interpolated between."""

# The mean of near-frontal training faces, in eye distances from the point between the eyes.
_RIGHT_HALF = {
    "right_eye_outer": (0.703, -0.004),
    "right_eye_top": (0.523, -0.063),
    "right_eye_inner": (0.281, 0.020),
    "right_eye_bottom": (0.493, 0.048),
    "right_brow_outer": (0.896, -0.230),
    "right_brow_middle": (0.645, -0.357),
    "right_brow_inner": (0.228, -0.318),
    "right_nose_wing": (0.351, 0.550),
    "right_mouth_corner": (0.442, 0.999),
    "right_upper_lip": (0.261, 0.908),
    "right_lower_lip": (0.252, 1.189),
    "right_temple": (1.100, 0.056),
    "right_cheek": (1.085, 0.484),
    "right_jaw_angle": (0.990, 0.968),
    "right_jaw": (0.783, 1.323),
    "right_chin": (0.513, 1.557),
    "nose_root": (0.000, -0.052),
    "nose_bridge": (0.000, 0.277),
    "nose_tip": (0.000, 0.516),
    "nose_base": (0.000, 0.698),
    "upper_lip": (0.000, 0.902),
    "lower_lip": (0.000, 1.244),
    "chin": (0.000, 1.731),
}
_UNIT_SHAPE = np.array(
    [
        np.multiply(_RIGHT_HALF[name.replace("left_", "right_")], (-1 if "left_" in name else 1, 1))
        for name in NAMES
    ]
)
_ORIGIN = np.array([(WIDTH - 1) / 2, EYE_ROW])
MEAN_SHAPE: Floats = (_UNIT_SHAPE * EYE_DISTANCE + _ORIGIN).astype(np.float32)
"""The landmark positions in a warped face."""

# One cell beyond each edge, so that the border pixels are interpolated like the rest.
_GRID_X = np.arange(-1, WIDTH // GRID_STEP + 1) * GRID_STEP + (GRID_STEP - 1) / 2
_GRID_Y = np.arange(-1, HEIGHT // GRID_STEP + 1) * GRID_STEP + (GRID_STEP - 1) / 2
_MEAN_RADIUS = float(np.sqrt(MEAN_SHAPE.var(axis=0).sum()))
_ALIASING_SCALE = 1.4


def compute_spline_matrix(knots: Floats, grid: Floats) -> Floats:
    """The matrix that maps target positions of `knots` to target positions of `grid`.

    A thin-plate spline is linear in its knots' targets. Lengths are in eye distances.
    """

    def evaluate_basis(points: Floats) -> Floats:
        squared = (points[:, :1] - knots[:, 0]) ** 2 + (points[:, 1:] - knots[:, 1]) ** 2
        radial = 0.5 * squared * np.log(np.maximum(squared, 1e-12))
        return np.column_stack([radial, np.ones(len(points)), points])

    system = np.zeros((COUNT + 3, COUNT + 3))
    system[:COUNT] = evaluate_basis(knots) + SMOOTHING * np.eye(COUNT, COUNT + 3)
    system[COUNT:, :COUNT] = system[:COUNT, COUNT:].T
    return (evaluate_basis(grid) @ np.linalg.inv(system)[:, :COUNT]).astype(np.float32)


_GRID = np.stack(np.meshgrid(_GRID_X, _GRID_Y), axis=-1).reshape(-1, 2)
_SPLINE = compute_spline_matrix(_UNIT_SHAPE, (_GRID - _ORIGIN) / EYE_DISTANCE).T.copy()


@njit(cache=True, nogil=True)
def estimate_similarity_transform(source_points: Floats, target_points: Floats) -> Floats:
    """The least-squares (2, 3) similarity transform from `source_points` to `target_points`."""
    source = source_points[:, 0] + 1j * source_points[:, 1]
    target = target_points[:, 0] + 1j * target_points[:, 1]
    centred = source - source.mean()
    rotation = (centred.conj() * target).sum() / (centred.conj() * centred).sum()
    translation = target.mean() - rotation * source.mean()
    return np.array(
        (
            (rotation.real, -rotation.imag, translation.real),
            (rotation.imag, rotation.real, translation.imag),
        ),
        np.float32,
    )


@njit(cache=True, nogil=True)
def measure_face_scale(points: Floats) -> float:
    """The RMS radius of `points` over `MEAN_SHAPE`'s. Unlike eye distance, it is robust to yaw."""
    return math.sqrt(points[:, 0].var() + points[:, 1].var()) / _MEAN_RADIUS


@njit(cache=True, nogil=True, fastmath=True)
def compute_cell_centres(points: Floats) -> Floats:
    """The source position of each cell of the warped face and of a border of cells: (30, 26, 2)."""
    centres = np.zeros((2, _SPLINE.shape[1]), np.float32)
    for index, axis in np.ndindex(COUNT, 2):
        coordinate = np.float32(points[index, axis])
        for cell in range(centres.shape[1]):
            centres[axis, cell] += coordinate * _SPLINE[index, cell]
    return centres.T.copy().reshape(len(_GRID_Y), len(_GRID_X), 2)


def warp_to_mean_shape(pixels: Pixels, points: Floats) -> Pixels:
    """Warp the face to `MEAN_SHAPE`: (112, 96, 3). The border of `pixels` is replicated."""
    cells, scale = compute_cell_centres(points), measure_face_scale(points)
    if scale > _ALIASING_SCALE:
        # Antialias only the sampled region, since blurring the margin would dominate the cost.
        last = np.subtract(pixels.shape[1::-1], 1)
        corners = cells.min(axis=(0, 1)) - 1, cells.max(axis=(0, 1)) + 2
        (left, top), (right, bottom) = np.clip(corners, 0, last).astype(int)
        region, sigma = pixels[top : bottom + 1, left : right + 1], 0.4 * np.sqrt(scale**2 - 1)
        pixels = np.asarray(cv2.GaussianBlur(region, (0, 0), sigma), np.uint8)
        cells -= np.array([left, top], np.float32)
    grid = cv2.resize(cells, None, fx=GRID_STEP, fy=GRID_STEP)
    inner = grid[GRID_STEP:-GRID_STEP, GRID_STEP:-GRID_STEP]
    warped = cv2.remap(pixels, inner, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(warped, np.uint8)
