"""Equations 4 to 9 of the LARK paper, one pixel and one neighbour at a time."""

import numpy as np

EPSILON, TAU, ALPHA = 1e-7, 1.0, 0.5


def compute_regularised_metric(z, y, x, patch):
    covariance = np.zeros((2, 2))
    for row in range(y - patch // 2, y + patch // 2 + 1):
        for col in range(x - patch // 2, x + patch // 2 + 1):
            gradient = [
                (z[row, col + 1] - z[row, col - 1]) / 2,
                (z[row + 1, col] - z[row - 1, col]) / 2,
            ]
            covariance += np.outer(gradient, gradient) / patch**2  # (5)
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)  # (6)
    s2, s1 = np.sqrt(np.maximum(eigenvalues, 0))
    u2, u1 = eigenvectors.T
    return (s1 * s2 + EPSILON) ** ALPHA * (  # (7)
        (s1 + TAU) / (s2 + TAU) * np.outer(u1, u1) + (s2 + TAU) / (s1 + TAU) * np.outer(u2, u2)
    )


def compute_reference_lark(grey, basis, patch, c):
    radius = round(len(basis.mean) ** 0.5) // 2
    margin = radius + patch // 2 + 1
    z = np.pad(grey.astype(float), margin, mode="symmetric")
    features = np.zeros((basis.vectors.shape[1], *grey.shape))
    for y, x in np.ndindex(grey.shape):
        kernel = []
        for dy in range(-radius, radius + 1):
            for dx in range(-radius, radius + 1):
                metric = compute_regularised_metric(z, y + margin + dy, x + margin + dx, patch)
                kernel.append(np.exp(-0.1 * np.array([dx, dy]) @ metric @ [dx, dy]))  # (4)
        kernel = np.array(kernel) / np.linalg.norm(kernel)
        features[:, y, x] = basis.vectors.T @ (kernel - basis.mean)  # (8)
    return features if c is None else 1 / (1 + np.exp(-c * features)) - 0.5  # (9)
