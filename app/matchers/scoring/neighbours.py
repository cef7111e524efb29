"""A face's similarity to its nearest neighbours in a negative set, for its score offset."""

import numpy as np

from app.arrays import Floats, Integers, normalise_rows
from app.matchers.scoring.cohort import compute_neighbour_cosine
from app.matchers.scoring.compact import QuantisedMatrix

QUANTISATION_STEP, MAX_LEVEL = 0.85, 2
"""The step is in units of a vector's root mean square. The errors average out over neighbours."""


def quantise_negatives(vectors: Floats) -> Integers:
    """Each row's direction in 5 levels per entry, which compress to under 3 bits."""
    levels = np.rint(normalise_rows(vectors) * np.sqrt(vectors.shape[1]) / QUANTISATION_STEP)
    return np.asarray(np.clip(levels, -MAX_LEVEL, MAX_LEVEL), np.int8)


class NeighbourIndex:
    def __init__(self, negatives: Integers) -> None:
        """`negatives` is from `quantise_negatives`."""
        self._negatives = QuantisedMatrix(normalise_rows(negatives.astype(np.float32)).T)

    def compute_mean_cosine(self, vector: Floats) -> float:
        return float(compute_neighbour_cosine(normalise_rows(vector), self._negatives))
