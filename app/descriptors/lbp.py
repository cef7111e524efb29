"""Histograms of local binary patterns, with the settings of Wolf, Hassner and Taigman.

Both descriptors take a grey float32 image in 0..255 and return (7, 5, bins): 35 blocks, each
normalised, clipped at 0.2 and normalised again.
"""

from functools import lru_cache

import cv2
import numpy as np

from app.arrays import Floats, Integers, normalise_rows

BLOCKS = (7, 5)
_CLIP = 0.2
_NEIGHBOUR_COUNT = 8
_BITS = (1 << np.arange(_NEIGHBOUR_COUNT, dtype=np.uint8))[:, None, None]


def _build_uniform_bins() -> Integers:
    """A bin for each of the 58 codes with at most two bit transitions, and one for the rest."""
    codes = np.arange(256, dtype=np.uint8)
    uniform = np.bitwise_count(codes ^ (codes >> 1 | codes << 7)) <= 2
    bins: Integers = np.where(uniform, np.cumsum(uniform) - 1, uniform.sum())
    return bins


_UNIFORM_BIN = _build_uniform_bins()


def _sample_neighbours(grey: Floats, radius: float) -> Floats:
    """Each pixel's eight interpolated neighbours minus the pixel itself, (8, rows, columns)."""
    rows, columns = grey.shape
    angles = np.arange(_NEIGHBOUR_COUNT) * 2 * np.pi / _NEIGHBOUR_COUNT
    xs = (columns - 1) / 2 + radius * np.cos(angles)
    ys = (rows - 1) / 2 + radius * np.sin(angles)
    shifted = [
        cv2.getRectSubPix(grey, (columns, rows), centre) for centre in zip(xs, ys, strict=True)
    ]
    return np.array(shifted, np.float32) - grey


@lru_cache(maxsize=4)
def _compute_block_indices(rows: int, columns: int) -> Integers:
    row_blocks, column_blocks = (
        ((np.arange(size) + 0.5) * count / size).astype(np.intp)
        for size, count in zip((rows, columns), BLOCKS, strict=True)
    )
    return row_blocks[:, None] * BLOCKS[1] + column_blocks


def _compute_histograms(codes: Integers, bins: int) -> Floats:
    bin_indices = _compute_block_indices(*codes.shape) * bins + codes
    counts = np.bincount(bin_indices.ravel(), minlength=BLOCKS[0] * BLOCKS[1] * bins)
    return normalise_rows(
        np.minimum(normalise_rows(counts.reshape(*BLOCKS, bins).astype(np.float32)), _CLIP)
    )


def compute_lbp(grey: Floats, radius: float = 3) -> Floats:
    """Uniform patterns (Ojala et al.): which neighbours are at least as bright. 59 bins."""
    # The tolerance keeps interpolation's rounding from setting bits at random in flat areas.
    codes = ((_sample_neighbours(grey, radius) >= -1e-3) * _BITS).sum(axis=0, dtype=np.uint8)
    return _compute_histograms(_UNIFORM_BIN[codes], 59)


def compute_tplbp(
    grey: Floats, radius: float = 2, patch: int = 5, alpha: int = 5, margin: float = 0.01
) -> Floats:
    """Three-patch patterns: compares two patches, `alpha` apart, with the centre. 256 bins.

    `margin` applies to sums of squared differences, with white as 1.
    """
    ones = np.ones(patch, np.float32)
    squares = _sample_neighbours(grey / 255, radius) ** 2
    distances = np.array([cv2.sepFilter2D(square, -1, ones, ones) for square in squares])
    bits = distances - np.roll(distances, -alpha, axis=0) >= margin
    return _compute_histograms((bits * _BITS).sum(axis=0, dtype=np.uint8), 256)
