"""The served methods' descriptors: (blocks, size) local features of a warped grey face.

Each is the sum of the face's descriptor and its mirror image's, so only one half is kept.
"""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from app.arrays import Floats, normalise_rows
from app.descriptors.lark import Basis, compute_lark_features, mirror_features
from app.descriptors.lbp import compute_lbp, compute_tplbp
from app.descriptors.lighting import blur_image, normalise_local_contrast
from app.descriptors.paper import CELL, FACE_AREA, average_cells

LARK_WINDOW, LARK_PATCH, LARK_COMPONENTS, LARK_LOGISTIC_C = 5, 3, 10, 10.0
BLOCK_CELLS = (4, 4)
BLOCK_STRIDE = (2, 3)
"""In cells. Overlapping blocks regularise the projection that follows."""
GRADIENT_SIGMA, GRADIENT_FLOOR = 6 / CELL, 0.05
"""A cell's gradients are divided by the floor plus their Gaussian mean, with sigma in cells."""
HISTOGRAM_COLUMNS = 3
"""Of the 5 columns of LBP histograms: the left half and the middle."""
_MIRRORED_ORIENTATIONS = [1, 0, 2, 3, 5, 4, 7, 6]


def _extract_blocks(cells: Floats, mirrored_cells: Floats) -> Floats:
    """Unit blocks of the left half of the sum of two (channels, rows, columns) maps."""
    half = (cells + mirrored_cells)[..., : cells.shape[-1] // 2].transpose(1, 2, 0)
    windows = sliding_window_view(half, BLOCK_CELLS, axis=(0, 1))
    blocks = windows[:: BLOCK_STRIDE[0], :: BLOCK_STRIDE[1]]
    return normalise_rows(blocks.reshape(-1, blocks[0, 0].size))


def prepare_lark_input(grey: Floats) -> Floats:
    return normalise_local_contrast(grey)[FACE_AREA]


def compute_lark_blocks(grey: Floats, basis: Basis) -> Floats:
    """Binary-like LARK. Each sign is pooled separately, since the two would cancel in a cell."""
    maps = compute_lark_features(prepare_lark_input(grey), basis, LARK_PATCH, LARK_LOGISTIC_C)
    signed, absolute = average_cells(maps), average_cells(np.abs(maps))

    def split_signs(signed: Floats, absolute: Floats) -> Floats:
        sums: Floats = np.concatenate([absolute + signed, absolute - signed])
        return np.sqrt(sums.clip(min=0))

    mirrored = split_signs(mirror_features(signed, basis), absolute[..., ::-1])
    return _extract_blocks(split_signs(signed, absolute), mirrored)


def compute_sift_blocks(grey: Floats) -> Floats:
    """Dense SIFT: 8 signed orientations in 4 x 4 cells. LARK is blind to an edge's polarity."""
    compressed = np.sqrt(grey[FACE_AREA])
    dx, dy = (cv2.Sobel(compressed, -1, x, 1 - x, ksize=1) for x in (1, 0))
    # A gradient is split between the nearest axis and the nearest diagonal.
    axes = [dx - abs(dy), -dx - abs(dy), dy - abs(dx), -dy - abs(dx)]
    diagonals = [2**0.5 * np.minimum(x, y) for y in (dy, -dy) for x in (dx, -dx)]
    cells = average_cells(np.maximum(np.array(axes + diagonals, np.float32), 0))
    cells = np.sqrt(cells / (blur_image(cells.sum(axis=0), GRADIENT_SIGMA) + GRADIENT_FLOOR))
    return _extract_blocks(cells, cells[_MIRRORED_ORIENTATIONS, :, ::-1])


def _compute_histogram_blocks(grey: Floats, describe: Callable[[Floats], Floats]) -> Floats:
    """A block for each row of square-rooted histograms."""
    sides = grey[FACE_AREA], grey[FACE_AREA][:, ::-1]
    direct, mirrored = (np.sqrt(describe(side.copy())[:, :HISTOGRAM_COLUMNS]) for side in sides)
    return normalise_rows((direct + mirrored).reshape(len(direct), -1))


DESCRIPTORS: dict[str, Callable[[Floats, Basis], Floats]] = {
    "lark": compute_lark_blocks,
    "sift": lambda grey, _: compute_sift_blocks(grey),
    "lbp": lambda grey, _: _compute_histogram_blocks(grey, compute_lbp),
    "tplbp": lambda grey, _: _compute_histogram_blocks(grey, compute_tplbp),
}
