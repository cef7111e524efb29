"""Score normalisation: a cosine, less each face's typical score against a negative set.

Impostors score high when they share a demographic group or a capture condition. Each then also
scores high against the negative faces that share it, and that amount is subtracted. A template is
a unit vector followed by its score offset, so the negative set is searched once per face.
"""

import numpy as np
from numpy.typing import NDArray

from app.arrays import Floats
from app.jit import njit
from app.matchers.scoring.compact import QuantisedMatrix, multiply_quantised

NEIGHBOUR_COUNT = 30
SKIPPED_COUNT = 2
"""The nearest negative faces are excluded, since they may show the same subject."""
WEIGHT = 2.5
"""Above 1, because the impostor tail lies beyond the mean of the neighbours."""
TYPICAL_COSINE = 0.34
"""Centres the offset, so that a typical face's score is on the scale of a cosine."""


@njit(cache=True, nogil=True)
def _average_nearest(vector: Floats, levels: NDArray[np.int8], scales: Floats) -> float:
    # An insertion sort of the highest cosines, ascending. Few enter it after the first columns.
    nearest = np.full(NEIGHBOUR_COUNT + SKIPPED_COUNT, -np.inf, np.float32)
    for cosine in multiply_quantised(vector, levels, scales):
        if cosine > nearest[0]:
            index = 1
            while index < len(nearest) and nearest[index] < cosine:
                nearest[index - 1] = nearest[index]
                index += 1
            nearest[index - 1] = cosine
    return float(nearest[:NEIGHBOUR_COUNT].mean())


def compute_neighbour_cosine(vector: Floats, negatives: QuantisedMatrix) -> float:
    """The mean cosine of a unit `vector` with its nearest columns of `negatives`."""
    # With fewer, the offset would be minus infinity, and every pair would match.
    if len(negatives.scales) < (min_count := NEIGHBOUR_COUNT + SKIPPED_COUNT):
        raise ValueError(f"negatives has {len(negatives.scales)} faces, but needs {min_count}.")
    vector = np.ascontiguousarray(vector, np.float32)
    return float(_average_nearest(vector, negatives.levels, negatives.scales))


def append_score_offset(vector: Floats, negatives: QuantisedMatrix, penalty: float = 0.0) -> Floats:
    """The template of a unit `vector`. `negatives` has a column per face."""
    template = np.empty(len(vector) + 1, np.float32)
    template[:-1] = vector
    template[-1] = WEIGHT * (compute_neighbour_cosine(vector, negatives) - TYPICAL_COSINE) + penalty
    return template


def compute_offset_scores(probes: Floats, references: Floats) -> Floats:
    return probes[:, :-1] @ references[:, :-1].T - (probes[:, -1:] + references[:, -1]) / 2
