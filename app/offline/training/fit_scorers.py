"""Fitting the papers' scorers to arrays. Served methods and the papers' tables both use these."""

from collections.abc import Sequence

import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.special
from sklearn.svm import LinearSVC

from app.arrays import Flags, Floats, Integers, normalise_rows
from app.descriptors.mirror import compute_symmetric_mean
from app.matchers.scoring.fusion import LinearSvm
from app.matchers.scoring.ksr import SpectralRegression, compute_gaussian_kernel
from app.matchers.scoring.oss import NegativeSet
from app.matchers.scoring.second_order import compute_quadratic_form
from app.matchers.scoring.subspace import Subspace

BASIS_FACE_COUNT = 120
"""How many faces the PCA basis of LARK is fitted on."""
OSS_AXES = 64
"""For each of the even and the odd part."""
OSS_RIDGE = 0.1
"""As a fraction of the scatter's largest eigenvalue."""
KSR_RIDGE = 0.1
KSR_WIDTH = 1.5
"""The kernel's sigma over the typical distance between faces. The paper's 5 is for its scale."""


def compute_principal_axes(rows: Floats, count: int) -> tuple[Floats, Floats]:
    """The leading eigenvectors of the rows' second moment, (count, size), and their eigenvalues.

    Past the rank of the data both are zero, so that the shapes do not depend on it.
    """
    wide = rows.shape[1] > len(rows)
    gram = rows @ rows.T if wide else rows.T @ rows
    index_range = (max(len(gram) - count, 0), len(gram) - 1)
    values, vectors = scipy.linalg.eigh(gram, subset_by_index=index_range)
    kept = np.flatnonzero(values > 1e-6 * values[-1])[::-1]
    axes = np.zeros((count, rows.shape[1]), np.float32)
    axes[: len(kept)] = normalise_rows(vectors.T[kept] @ rows) if wide else vectors.T[kept]
    return axes, np.pad(values[kept] / len(rows), (0, count - len(kept)))


def compute_axes_by_part(vectors: Floats, count: int) -> tuple[Floats, Floats]:
    """`leading_axes` for each part of (faces, parts, size)."""
    results = [compute_principal_axes(part, count) for part in vectors.transpose(1, 0, 2)]
    return np.stack([axes for axes, _ in results]), np.stack([values for _, values in results])


def fit_pca(vectors: Floats, count: int, whitening: float = 0.0) -> Subspace:
    """A PCA of each part, with each axis divided by its deviation to the power `whitening`."""
    mean = vectors.mean(axis=0)
    axes, variances = compute_axes_by_part(vectors - mean, count)
    return Subspace(mean, axes / np.maximum(variances, 1e-12)[..., None] ** (whitening / 2))


def fit_negative_set(parts: Floats, count: int = OSS_AXES, ridge: float = OSS_RIDGE) -> NegativeSet:
    """The statistics of these unit-length descriptors together with their mirror images."""
    mean = compute_symmetric_mean(parts)
    axes, variances = compute_axes_by_part(parts - mean, count)
    shrinkage = variances / (variances + ridge * variances.max())
    return NegativeSet(mean[0], axes, shrinkage, np.vecdot(axes, mean[:, None]))


def fit_linear_svm(scores: Sequence[Floats], same: Flags) -> LinearSvm:
    """An SVM on standardised scores, with the standardising folded into its weights."""
    table = np.stack(scores, axis=1).astype(np.float64)
    mean, deviation = table.mean(axis=0), np.maximum(table.std(axis=0), 1e-9)
    svm = LinearSVC(C=0.1, dual=False, class_weight="balanced").fit(
        (table - mean) / deviation, same
    )
    weights = svm.coef_[0] / deviation
    bias = svm.intercept_[0] - weights @ mean
    return LinearSvm(weights.astype(np.float32), np.array(bias, np.float32))


def fit_quadratic(differences: Floats, same: Flags, penalty: float) -> tuple[Floats, float]:
    """Logistic regression on second-order features: M and the bias of d^T M d + bias.

    The penalty on M's squared norm is relative to the summed loss. It excludes the multiple of the
    identity, so that a strong penalty leaves the Euclidean distance and not nothing.
    """
    count, size = differences.shape
    lengths = np.vecdot(differences, differences)
    centre, deviation = float(lengths.mean()), float(lengths.std())
    distances = (lengths - centre) / deviation
    # Scaled so that the curvature in M is near that in the other two parameters.
    step = 1 / np.sqrt(penalty / count + 0.1 * (centre / size) ** 2) / 3

    def compute_loss(parameters: Floats) -> tuple[float, Floats]:
        matrix = (step * parameters[2:]).reshape(size, size).astype(np.float32)
        logits = (
            compute_quadratic_form(differences, matrix) + parameters[0] + parameters[1] * distances
        )
        errors = (scipy.special.expit(logits) - same).astype(np.float32)
        slope = (differences.T * errors) @ differences + penalty * matrix
        total = np.logaddexp(0, np.where(same, -logits, logits)).sum()
        gradient = np.concatenate([[errors.sum(), errors @ distances], step * slope.ravel()])
        return (total + penalty / 2 * np.sum(matrix**2)) / count, gradient / count

    start = np.zeros(2 + size * size)
    results = scipy.optimize.minimize(
        compute_loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 100, "ftol": 1e-6}
    ).x
    matrix = step * results[2:].reshape(size, size) + results[1] / deviation * np.eye(size)
    return matrix.astype(np.float32), float(results[0] - results[1] * centre / deviation)


def fit_ksr(parts: Floats, subjects: Integers, centres: Floats | None = None) -> SpectralRegression:
    """Regress responses that are constant on each subject, and sum to zero, on a Gaussian kernel.

    Without `centres` this is (K + 0.1 I) A = Y, and the model holds the training faces. With
    them it is the same least-squares problem, confined to kernels at those centres.
    """
    sigma = KSR_WIDTH * float(np.sqrt(2 * parts.var(axis=0).sum()))
    # One column per subject spans what the paper's c - 1 orthonormal responses span, with the
    # same inner products between rows, so that the cosines are the same.
    responses = (subjects[:, None] == np.unique(subjects)).astype(np.float32)
    responses /= np.sqrt(responses.sum(axis=0))
    responses -= responses.mean(axis=0)
    if centres is None:
        centres = parts
        system = compute_gaussian_kernel(parts, parts, sigma) + KSR_RIDGE * np.eye(len(parts))
    else:
        kernel = compute_gaussian_kernel(parts, centres, sigma).astype(np.float64)
        system = kernel.T @ kernel + KSR_RIDGE * compute_gaussian_kernel(centres, centres, sigma)
        system += 1e-6 * np.eye(len(centres))
        responses = kernel.T @ responses
    coefficients = scipy.linalg.cho_solve(scipy.linalg.cho_factor(system), responses)
    return SpectralRegression(centres, np.array(sigma, np.float32), coefficients.astype(np.float32))
