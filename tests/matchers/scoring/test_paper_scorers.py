"""Each scorer's optimised form against the paper's literal formula."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel as plain_rbf

from app.arrays import normalise_rows
from app.descriptors.mirror import normalise_parts, split_parts
from app.matchers.scoring.mcs import compute_mcs_scores
from app.matchers.scoring.oss import compute_oss_scores
from app.matchers.scoring.pairing import Grid, Listed
from app.matchers.scoring.second_order import (
    compute_quadratic_form,
    compute_rbf_kernel,
)
from app.offline.training.fit_scorers import fit_ksr, fit_negative_set, fit_pca, fit_quadratic


def make_descriptors(count, columns=5, seed=0):
    """Descriptors as flat vectors, those of their mirror images, and their parts."""
    cells = np.random.default_rng(seed).gamma(np.arange(1, 4), size=(count, 2, columns, 3))
    parts = np.stack([split_parts(each, each[:, ::-1]) for each in cells])
    flat, flipped = (normalise_rows(side.reshape(count, -1)) for side in (cells, cells[:, :, ::-1]))
    return flat, flipped, normalise_parts(parts)


def compute_upper_triangle(differences):
    rows, columns = np.triu_indices(differences.shape[1])
    return differences[:, rows] * differences[:, columns] * np.where(rows == columns, 1, 2**0.5)


@pytest.mark.parametrize("columns", [4, 5])
def test_mcs_is_the_better_cosine_of_the_face_and_its_mirror_image(columns):
    flat, flipped, parts = make_descriptors(7, columns)
    direct, mirrored = flat[:3] @ flat[3:].T, flipped[:3] @ flat[3:].T
    assert compute_mcs_scores(parts, Grid(3), mirror=False) == pytest.approx(direct)
    assert compute_mcs_scores(parts, Grid(3)) == pytest.approx(np.maximum(direct, mirrored))


@pytest.mark.parametrize("negative_count", [6, 80])
def test_oss_equals_one_lda_model_per_face(negative_count):
    *both_ways, negative_parts = make_descriptors(negative_count, seed=1)
    negatives = np.concatenate(both_ways)
    mean, scatter = negatives.mean(axis=0), np.cov(negatives.T, bias=True)
    scatter += 0.1 * np.linalg.eigvalsh(scatter)[-1] * np.eye(len(scatter))

    def compute_one_shot(a, b):
        return normalise_rows(np.linalg.solve(scatter, a - mean)) @ (b - (a + mean) / 2)

    def compute_symmetric_score(a, b):
        return (compute_one_shot(a, b) + compute_one_shot(b, a)) / 2

    (a, b), (flipped_a, flipped_b), parts = make_descriptors(2)
    actual = np.ravel(compute_oss_scores(parts, Grid(1), fit_negative_set(negative_parts)))
    expected = [
        compute_symmetric_score(a, b),
        compute_symmetric_score(flipped_a, b),
        max(compute_symmetric_score(a, b), compute_symmetric_score(a, flipped_b)),
    ]
    assert actual == pytest.approx(expected, abs=1e-5)


def test_listed_pairs_score_as_the_grid_does():
    parts, negatives = make_descriptors(20)[2], fit_negative_set(make_descriptors(30, seed=1)[2])
    first, second = np.mgrid[:8, 8:20].reshape(2, -1)
    listed = compute_oss_scores(parts, Listed(first, second), negatives)
    assert np.ravel(listed) == pytest.approx(
        np.ravel(compute_oss_scores(parts, Grid(8), negatives))
    )


@pytest.mark.parametrize("with_centres", [False, True])
def test_ksr_equals_spectral_regression_on_the_faces_and_their_mirror_images(with_centres):
    flat, flipped, parts = make_descriptors(12)
    subjects = np.array([0, 0, 0, 1, 1, 2, 2, 2, 2, 3, 4, 4])
    model = fit_ksr(parts, subjects, parts if with_centres else None)
    gamma = 1 / (2 * float(model.sigma) ** 2)

    training, labels = np.concatenate([flat, flipped]), np.tile(subjects, 2)
    responses = np.linalg.qr(np.column_stack([np.ones(24), labels[:, None] == range(4)]))[0][:, 1:]
    # Each face counts twice here, and so does the ridge.
    system = plain_rbf(training, gamma=gamma) + 2 * 0.1 * np.eye(24)
    tests, _, test_parts = make_descriptors(6, seed=2)
    expected = normalise_rows(
        plain_rbf(tests, training, gamma) @ np.linalg.solve(system, responses)
    )
    actual = model.embed(test_parts)
    assert actual @ actual.T == pytest.approx(expected @ expected.T, abs=2e-3)


def test_the_rbf_kernel_is_that_of_the_second_order_features():
    differences = np.random.default_rng(0).normal(size=(9, 4))
    assert compute_rbf_kernel(differences, 0.05) == pytest.approx(
        plain_rbf(compute_upper_triangle(differences), gamma=0.05)
    )


def test_oss_without_an_odd_part_equals_oss_with_a_zero_one():
    even = normalise_rows(make_descriptors(40)[2][:, :1])
    one_part, two_parts = (
        compute_oss_scores(parts[:6], Grid(2), fit_negative_set(parts[6:]))[0]
        for parts in (even, np.concatenate([even, 0 * even], axis=1))
    )
    assert one_part == pytest.approx(two_parts, abs=1e-6)


def test_logistic_regression_finds_the_direction_that_tells_people_apart():
    same = np.arange(2000) % 2 == 0
    differences = np.random.default_rng(0).normal(size=(2000, 6)).astype(np.float32)
    differences[same, 0] *= 0.05
    matrix, bias = fit_quadratic(differences[:1000], same[:1000], penalty=0.1)
    assert np.argmax(np.abs(matrix)) == 0
    assert (
        np.mean((compute_quadratic_form(differences[1000:], matrix) + bias > 0) == same[1000:])
        > 0.85
    )


def test_a_pca_of_too_few_faces_has_empty_axes_and_not_noise():
    vectors = np.random.default_rng(0).normal(size=(4, 1, 30)).astype(np.float32)
    variances = fit_pca(vectors, 6, whitening=1).compute_coordinates(vectors).var(axis=0)
    assert variances[0] == pytest.approx([1, 1, 1, 0, 0, 0], abs=1e-4)
