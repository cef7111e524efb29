"""Kernel spectral regression (Cai, He and Han): section 3.5 of Seo and Milanfar."""

from typing import NamedTuple

import numpy as np

from app.arrays import Floats, normalise_rows
from app.descriptors.mirror import combine_part_products
from app.matchers.scoring.subspace import project_parts


def compute_gaussian_kernel(parts: Floats, centres: Floats, sigma: float) -> Floats:
    """(faces, centres) for unit-length descriptors, averaged over each face's mirror image.

    Regressing on that average equals training on every face and its mirror image.
    """
    products = project_parts(parts, centres.transpose(1, 0, 2)).transpose(1, 0, 2)
    direct, mirrored = (np.exp((p - 1) / sigma**2) for p in combine_part_products(products))
    kernel: Floats = (direct + mirrored) / 2
    return kernel


class SpectralRegression(NamedTuple):
    centres: Floats
    """(centres, 2, size), at unit length."""
    sigma: Floats
    coefficients: Floats
    """(centres, outputs)."""

    def embed(self, parts: Floats) -> Floats:
        """Unit rows, to be compared by their cosine."""
        kernel = compute_gaussian_kernel(parts, self.centres, float(self.sigma))
        return normalise_rows(kernel @ self.coefficients)
