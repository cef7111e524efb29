"""Second-order face pairs (Hua et al.), over any representation.

With d the difference of two faces' vectors, the pair's feature is the upper triangle of d d^T.
It is never built. A linear model of it is d^T M d, and with the off-diagonal entries weighted
by sqrt(2), the inner product of two such features is (d . d')^2.
"""

import numpy as np

from app.arrays import Floats


def compute_quadratic_form(differences: Floats, matrix: Floats) -> Floats:
    """d^T M d for each row d."""
    forms: Floats = np.vecdot(differences @ matrix, differences)
    return forms


def compute_rbf_kernel(differences: Floats, gamma: float) -> Floats:
    """The Gaussian kernel between the second-order features of every two rows."""
    kernel = differences @ differences.T
    kernel *= kernel
    halves = kernel.diagonal() / 2
    kernel -= halves
    kernel -= halves[:, None]
    kernel *= 2 * gamma
    return np.exp(kernel, out=kernel)
