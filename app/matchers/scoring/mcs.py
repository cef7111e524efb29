"""Matrix cosine similarity: equations 10 to 12 of Seo and Milanfar."""

import numpy as np

from app.arrays import Floats
from app.descriptors.mirror import combine_part_products
from app.matchers.scoring.pairing import Pairing


def compute_mcs_scores(parts: Floats, pairing: Pairing, mirror: bool = True) -> Floats:
    """The cosines of unit-length descriptors; with `mirror`, the maximum over a flip."""
    direct, mirrored = combine_part_products(pairing.compute_products(parts))
    return np.maximum(direct, mirrored) if mirror else direct
