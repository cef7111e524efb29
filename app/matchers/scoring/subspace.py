"""Linear subspaces of descriptors that come in several parts, each with axes of its own."""

from typing import NamedTuple

from app.arrays import Floats


def project_parts(vectors: Floats, axes: Floats) -> Floats:
    """(faces, parts, size) onto (parts, count, size): (faces, parts, count)."""
    if len(vectors) <= 2:  # For one pair, a matrix product spends most of its time repacking.
        return (axes @ vectors[..., None])[..., 0]
    return (vectors.transpose(1, 0, 2) @ axes.transpose(0, 2, 1)).transpose(1, 0, 2)


class Subspace(NamedTuple):
    mean: Floats
    """(parts, size)."""
    axes: Floats
    """(parts, count, size)."""

    def compute_coordinates(self, vectors: Floats) -> Floats:
        return project_parts(vectors - self.mean, self.axes)
