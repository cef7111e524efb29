"""Pair selection, so that one scorer handles both a full matrix and a list of pairs."""

from typing import NamedTuple, TypeVar

import numpy as np

from app.arrays import Flags, Floats, Integers

Values = TypeVar("Values", Floats, Flags)

_PAIRS_PER_BATCH = 16


class Grid(NamedTuple):
    """Each of the first `probes` faces against each of the rest. Results are matrices."""

    probes: int

    def compute_products(self, vectors: Floats) -> Floats:
        """Inner products of (faces, parts, size) vectors: (parts, probes, references)."""
        by_part = vectors.transpose(1, 0, 2)
        return by_part[:, : self.probes] @ by_part[:, self.probes :].transpose(0, 2, 1)

    def select_sides(self, values: Values) -> tuple[Values, Values]:
        """A value per face, as it applies to the first and to the second face of each pair."""
        return values[: self.probes, None], values[self.probes :]


class Listed(NamedTuple):
    """Face `first[i]` against face `second[i]`. Results have one entry per pair."""

    first: Integers
    second: Integers

    def compute_products(self, vectors: Floats) -> Floats:
        batches = (
            slice(start, start + _PAIRS_PER_BATCH)
            for start in range(0, len(self.first), _PAIRS_PER_BATCH)
        )
        products = [
            np.vecdot(vectors[self.first[batch]], vectors[self.second[batch]]) for batch in batches
        ]
        return np.concatenate(products).T

    def select_sides(self, values: Values) -> tuple[Values, Values]:
        return values[self.first], values[self.second]


Pairing = Grid | Listed
