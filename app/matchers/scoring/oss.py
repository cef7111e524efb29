"""One-shot similarity with LDA: section 3.3 of Seo and Milanfar.

With the mean m and scatter S of a negative set, face a's model is w = (S + rI)^-1 (a - m) at
unit length, and it gives face b the score w . (b - (a + m) / 2). S is kept as its leading
eigenvectors, so no w is ever formed.

The negative set holds every face with its mirror image. The paper's two mirrored scores, (a
mirrored, b) and (a, b mirrored), then coincide, and the third score is the better of the direct
and the mirrored one.
"""

from typing import NamedTuple

import numpy as np

from app.arrays import Floats
from app.descriptors.mirror import combine_part_products
from app.matchers.scoring.pairing import Pairing
from app.matchers.scoring.subspace import project_parts


class NegativeSet(NamedTuple):
    mean: Floats
    """The even part of the mean, (size,). The odd part is zero."""
    axes: Floats
    """The scatter's leading eigenvectors, (2, count, size)."""
    shrinkage: Floats
    """How much of each axis the inverse scatter removes: eigenvalue / (eigenvalue + r)."""
    projected_mean: Floats
    """The mean along `axes`, (2, count)."""


def compute_oss_scores(parts: Floats, pairing: Pairing, negatives: NegativeSet) -> list[Floats]:
    """The direct, the mirrored and the better score of unit-length descriptors."""
    # Centring is done on the products, since `parts` can be far larger than they are.
    projected = project_parts(parts, negatives.axes) - negatives.projected_mean
    offsets = parts[:, 0] @ negatives.mean - negatives.mean @ negatives.mean / 2
    squared_lengths = 1 - 2 * offsets
    removed = projected * np.sqrt(negatives.shrinkage)
    squares = removed * removed
    self_products = squared_lengths - squares.sum(axis=(1, 2))
    squared_w = squared_lengths - (squares * (2 - negatives.shrinkage)).sum(axis=(1, 2))
    halved_scales = 0.5 / np.sqrt(np.maximum(squared_w, 1e-6))

    products = pairing.compute_products(parts) - pairing.compute_products(removed)
    products[0] -= np.add(*pairing.select_sides(offsets))
    scale = np.add(*pairing.select_sides(halved_scales))
    midpoint = np.add(*pairing.select_sides(self_products * halved_scales / 2))
    direct, mirrored = (cross * scale - midpoint for cross in combine_part_products(products))
    return [direct, mirrored, np.maximum(direct, mirrored)]
