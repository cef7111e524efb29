"""Descriptors in a form that also gives the descriptor of the mirror image.

The *parts* of a descriptor, (..., 2, size), are its even part, which mirroring preserves, and its
odd part, which mirroring negates. The inner product of two descriptors is `even + odd`, that of
one with the other's mirror image is `even - odd`, and so two products serve both comparisons.
A mirror-invariant descriptor, (..., 1, size), has only the even part.
"""

import numpy as np

from app.arrays import Floats, normalise_rows


def split_parts(cells: Floats, mirrored_cells: Floats) -> Floats:
    """The parts of a (rows, columns, values) descriptor, given that of the flipped image.

    The left half of the flipped image represents the right half of the image.
    """
    columns = cells.shape[1]
    weights = np.full(((columns + 1) // 2, 1), np.sqrt(0.5), np.float32)
    if columns % 2:
        weights[-1] = 0.5  # Both halves hold the middle column.
    left, right = (side[:, : len(weights)] * weights for side in (cells, mirrored_cells))
    return np.stack([left + right, left - right]).reshape(2, -1)


def normalise_parts(parts: Floats) -> Floats:
    """Scale each whole descriptor to unit length."""
    return normalise_rows(parts.reshape(*parts.shape[:-2], -1)).reshape(parts.shape)


def compute_symmetric_mean(parts: Floats) -> Floats:
    """The mean of these descriptors and their mirror images, whose odd part is zero."""
    mean: Floats = parts.mean(axis=0)
    mean[1:] = 0
    return mean


def combine_part_products(products: Floats) -> tuple[Floats, Floats]:
    """The products of whole descriptors, from those of their parts along the first axis."""
    even, odd = products[0], products[1:].sum(axis=0)
    return even + odd, even - odd
