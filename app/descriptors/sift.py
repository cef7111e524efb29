"""Upright SIFT descriptors (Lowe) at given keypoints, computed by OpenCV."""

from collections.abc import Sequence

import cv2
import numpy as np

from app.arrays import Floats, normalise_rows

GRID = 7
_COLUMN_STEP, _ROW_STEP = 11, 15
_NOSE_HEIGHT = 0.545
_PATCH_PER_SIZE = 6
"""OpenCV's descriptor spans four cells, each 1.5 times the keypoint's size."""


def compute_sift(grey: Floats, points: Floats, patches: Sequence[float], blur: float) -> Floats:
    """Unit descriptors, (points, patches, 128), of a grey image in 0..255.

    `points` are x and y, `patches` are widths in pixels, and `blur` is the Gaussian's sigma.
    """
    keypoints = [
        cv2.KeyPoint(x, y, patch / _PATCH_PER_SIZE, angle=0)
        for x, y in points.tolist()
        for patch in patches
    ]
    extractor = cv2.SIFT.create(nOctaveLayers=1, sigma=blur)
    _, descriptors = extractor.compute(np.rint(grey).astype(np.uint8), keypoints)
    return normalise_rows(
        np.asarray(descriptors, np.float32).reshape(len(points), len(patches), 128)
    )


def compute_sift_grid(grey: Floats, patch: float = 28, blur: float = 0.7) -> Floats:
    """Descriptors on a 7 x 7 grid from forehead to chin, (7, 7, 128), at LFW's scale.

    Spreading the grid over hair and neck as well costs the fusion two points on View 1.
    """
    rows, columns = grey.shape
    steps = np.arange(GRID) - GRID // 2
    xs, ys = (columns - 1) / 2 + _COLUMN_STEP * steps, _NOSE_HEIGHT * rows + _ROW_STEP * steps
    points = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    return compute_sift(grey, points, [patch], blur).reshape(GRID, GRID, 128)
