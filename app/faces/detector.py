"""The face detector: one pass finds faces at any in-plane rotation, with their angles."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from app.arrays import Floats, Pixels
from app.imaging.geometry import Box, bound_ellipse
from app.jit import njit
from app.onnx_session import open_session

DETECTOR_FILE = "detector.onnx"

CELL_SIDE = 8
"""The network predicts one face for each cell of this many pixels a side."""
SIDE_MULTIPLE = 16
"""The network's input is padded to a multiple of this."""
MIN_SCORE = 0.2
_MERGE_RADIUS = 0.4
"""Cells whose predicted centres are this close, in face sizes, are merged."""
_MAX_SIZE_RATIO = 2.0


class Detection(NamedTuple):
    box: Box
    """The bounding box of the ellipse inscribed in the rotated face's rectangle."""
    angle: float
    """Clockwise from upright, in radians."""
    score: float
    angle_certainty: float
    """The length of the predicted (cosine, sine): near 1 for a face, less for a round object."""


@njit(cache=True, nogil=True)
def _decode_cells(maps: Floats) -> Floats:
    """A row per cell over `MIN_SCORE`: score, centre x and y, width, height, cosine and sine."""
    cells, count = np.empty((maps[0].size, 7)), 0
    min_logit = math.log(MIN_SCORE / (1 - MIN_SCORE))
    for row, column in np.ndindex(maps.shape[1:]):
        if maps[0, row, column] >= min_logit:
            logit, dx, dy, log_width, log_height, cosine, sine = maps[:, row, column].astype(
                np.float64
            )
            x, y = CELL_SIDE * (column + 0.5 + dx), CELL_SIDE * (row + 0.5 + dy)
            width, height = CELL_SIDE * math.exp(log_width), CELL_SIDE * math.exp(log_height)
            cells[count] = 1 / (1 + math.exp(-logit)), x, y, width, height, cosine, sine
            count += 1
    return cells[:count]


@njit(cache=True, nogil=True)
def _merge_cells(cells: Floats) -> Floats:
    """Non-maximum suppression that averages each face's cells, weighted by score. Best first."""
    faces, count = np.zeros_like(cells), 0
    merged = np.zeros(len(cells), np.bool_)
    while not merged.all():
        best = cells[np.argmax(cells[:, 0] - merged)]
        size, total = math.sqrt(best[3] * best[4]), 0.0
        for index, cell in enumerate(cells):
            is_near = math.hypot(cell[1] - best[1], cell[2] - best[2]) <= _MERGE_RADIUS * size
            if is_near and not merged[index] and size**2 <= _MAX_SIZE_RATIO**2 * cell[3] * cell[4]:
                merged[index] = True
                total += cell[0] ** 2
                faces[count] += cell[0] ** 2 * cell
        faces[count] /= total
        faces[count, 0] = best[0]
        count += 1
    return faces[:count]


class Detector:
    """Thread-safe."""

    def __init__(self, model_dir: Path) -> None:
        self._session = open_session(model_dir / DETECTOR_FILE)

    def detect_faces(self, pixels: Pixels) -> list[Detection]:
        """Faces of about 12 to 96 pixels, by descending score."""
        rows, columns = pixels.shape[:2]
        shape = (1, rows + -rows % SIDE_MULTIPLE, columns + -columns % SIDE_MULTIPLE, 3)
        padded = np.zeros(shape, np.uint8)
        padded[0, :rows, :columns] = pixels
        maps = self._session.run(None, {"input": padded})[0][0]
        return [_make_detection(*face) for face in _merge_cells(_decode_cells(maps)).tolist()]


def _make_detection(
    score: float, x: float, y: float, width: float, height: float, cosine: float, sine: float
) -> Detection:
    angle = math.atan2(sine, cosine)
    box = bound_ellipse(complex(x, y), width, height, angle)
    return Detection(box, angle, score, math.hypot(cosine, sine))
