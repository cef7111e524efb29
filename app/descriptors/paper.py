"""The papers' descriptors of a whole face, for any grey float32 crop in 0..255."""

from collections.abc import Callable

import cv2
import numpy as np

from app.arrays import Floats, normalise_rows
from app.descriptors.lark import Basis, compute_lark_features, mirror_features
from app.descriptors.lbp import compute_lbp, compute_tplbp
from app.descriptors.lighting import apply_wiener_filter, stretch_contrast
from app.descriptors.mirror import split_parts
from app.descriptors.sift import compute_sift, compute_sift_grid
from app.faces.align import MEAN_SHAPE, warp_to_mean_shape
from app.faces.face import Face
from app.faces.points import INDEX

LOGISTIC_C = 80.0
CELL = 4
"""The side, in pixels, of the cells that maps are averaged over."""
FACE_AREA = np.s_[16:, 8:-8]
"""The part of a warped face that holds little hair and background."""

HISTOGRAMS: dict[str, Callable[[Floats], Floats]] = {
    "lbp": compute_lbp,
    "tplbp": compute_tplbp,
    "sift": compute_sift_grid,
}

_PATCHES = (16, 32, 46)
_BLURS = (0.7, 1.4, 2.8)
_NINE_POINTS = (
    *("left_eye_outer", "left_eye_inner", "right_eye_inner", "right_eye_outer"),
    *("left_mouth_corner", "right_mouth_corner", "left_nose_wing", "nose_tip", "right_nose_wing"),
)
_NINE = MEAN_SHAPE[[INDEX[name] for name in _NINE_POINTS]]
TWELVE_POINTS = np.concatenate([_NINE, _NINE[:6].reshape(3, 2, 2).mean(axis=1)])
"""Hua et al.'s nine points, then the centres of the eyes and the mouth, in a warped face."""


def warp_to_grey(face: Face) -> Floats:
    return cv2.cvtColor(warp_to_mean_shape(face.pixels, face.points), cv2.COLOR_RGB2GRAY).astype(
        "float32"
    )


def apply_logistic(maps: Floats, c: float = LOGISTIC_C) -> Floats:
    """Equation 9, for LARK maps that were taken without it."""
    bounded: Floats = np.tanh(maps * (c / 2))
    return bounded / 2


def split_map_parts(maps: Floats, basis: Basis) -> Floats:
    """The parts of (components, rows, columns) LARK maps, sampled symmetrically."""
    return split_parts(maps.transpose(1, 2, 0), mirror_features(maps, basis).transpose(1, 2, 0))


def average_cells(maps: Floats) -> Floats:
    """The mean over each cell of (channels, rows, columns) maps."""
    stacked = np.ascontiguousarray(maps).reshape(-1, maps.shape[-1])
    cells = cv2.resize(stacked, None, fx=1 / CELL, fy=1 / CELL, interpolation=cv2.INTER_AREA)
    return np.asarray(cells, np.float32).reshape(len(maps), -1, cells.shape[1])


def compute_lark_parts(warped: Floats, basis: Basis) -> Floats:
    """The parts of a warped face's binary-like LARK, averaged over cells."""
    maps = compute_lark_features(warped, basis, c=LOGISTIC_C)
    return split_map_parts(average_cells(maps[:, *FACE_AREA]), basis)


def compute_histogram_parts(grey: Floats, name: str) -> dict[str, Floats]:
    """One of `HISTOGRAMS` after Wolf's preprocessing, without and with the square root."""
    cleaned = stretch_contrast(apply_wiener_filter(grey))
    cells, flipped = (HISTOGRAMS[name](side) for side in (cleaned, cleaned[:, ::-1].copy()))
    return {
        name: split_parts(cells, flipped),
        f"{name}_sqrt": split_parts(np.sqrt(cells), np.sqrt(flipped)),
    }


def compute_point_descriptors(warped: Floats) -> Floats:
    """SIFT at 3 sizes and 3 blurs for each of the 12 points: (12, 1152), square-rooted."""
    descriptors = np.stack(
        [compute_sift(warped, TWELVE_POINTS, _PATCHES, blur) for blur in _BLURS], axis=1
    )
    return normalise_rows(np.sqrt(descriptors).reshape(len(TWELVE_POINTS), -1))
