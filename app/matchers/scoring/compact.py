"""An 8-bit matrix. A matrix-vector product is bound by memory bandwidth, so this is faster."""

import numpy as np
from numpy.typing import NDArray

from app.arrays import Floats
from app.jit import njit

_ROWS_PER_PASS = 8


@njit(cache=True, nogil=True, fastmath=True)
def multiply_quantised(vector: Floats, levels: NDArray[np.int8], scales: Floats) -> Floats:
    """`vector @ matrix`, for the arrays of a `QuantisedMatrix`."""
    weights, sums = np.zeros(len(levels), np.float32), np.zeros(len(scales), np.float32)
    for row, weight in enumerate(vector):
        weights[row] = weight
    for first in range(0, len(levels), _ROWS_PER_PASS):
        block, factors = levels[first:], weights[first : first + _ROWS_PER_PASS].copy()
        for column in range(len(scales)):
            total = sums[column]
            for row in range(_ROWS_PER_PASS):
                total += factors[row] * np.float32(block[row, column])
            sums[column] = total
    for column in range(len(scales)):
        sums[column] *= scales[column]
    return sums


class QuantisedMatrix:
    """Each entry is within 0.4% of its column's largest."""

    def __init__(self, matrix: Floats) -> None:
        self.scales = (np.abs(matrix).max(axis=0) / 127 + 1e-12).astype(np.float32)
        row_count = len(matrix)
        self.levels = np.zeros((row_count + -row_count % _ROWS_PER_PASS, len(self.scales)), np.int8)
        self.levels[:row_count] = np.rint(matrix / self.scales)
