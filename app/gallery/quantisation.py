"""Templates in 8 bits, with an upper bound on each score.

A search reads every row, so its time is proportional to their size. A template here is a vector
followed by a score offset, as `compute_offset_scores` takes it.
"""

import numpy as np
from numpy.typing import NDArray

from app.arrays import Floats
from app.jit import njit

TERM_COUNT = 3
_ROUNDING_MARGIN = 1e-5


def quantise_templates(templates: Floats) -> tuple[NDArray[np.int8], Floats]:
    """The levels, and a row of terms each: step, norm of the quantisation error, score offset."""
    vectors = templates[:, :-1]
    steps = np.abs(vectors).max(axis=1, keepdims=True) / 127 + 1e-12
    levels = np.rint(vectors / steps)
    errors = np.linalg.norm(vectors - levels * steps, axis=1)
    return levels.astype(np.int8), np.column_stack([steps, errors, templates[:, -1]])


@njit(cache=True, nogil=True, fastmath=True)
def compute_score_bounds(probe: Floats, levels: NDArray[np.int8], terms: Floats) -> Floats:
    """By Cauchy-Schwarz, quantisation changes a product by at most |probe| times |error|."""
    size = levels.shape[1]
    probe_norm = np.sqrt((probe[:size] * probe[:size]).sum())
    bounds = np.empty(len(levels), np.float32)
    for row in range(len(levels)):
        product = np.float32(0)
        for column in range(size):
            product += probe[column] * np.float32(levels[row, column])
        upper_cosine = terms[row, 0] * product + terms[row, 1] * probe_norm
        bounds[row] = upper_cosine - (terms[row, 2] + probe[size]) / 2 + _ROUNDING_MARGIN
    return bounds
