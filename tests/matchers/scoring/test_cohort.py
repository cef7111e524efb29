import numpy as np
import pytest

from app.arrays import normalise_rows
from app.matchers.scoring.cohort import (
    append_score_offset,
    compute_neighbour_cosine,
    compute_offset_scores,
)
from app.matchers.scoring.compact import QuantisedMatrix, multiply_quantised

RNG = np.random.default_rng(0)


def make_vectors(count, shared=0.0):
    return normalise_rows(RNG.normal(size=(count, 128)) + shared).astype(np.float32)


def make_templates(vectors, negatives):
    return np.stack([append_score_offset(vector, negatives) for vector in vectors])


@pytest.mark.parametrize("row_count", [128, 13, 1])
def test_quantised_product_approximates_the_exact_product(row_count):
    matrix, vector = make_vectors(300).T[:row_count], make_vectors(1)[0, :row_count]
    quantised = QuantisedMatrix(matrix)
    product = multiply_quantised(vector, quantised.levels, quantised.scales)
    assert np.allclose(product, vector @ matrix, atol=0.003)


def test_neighbour_cosine_is_the_mean_of_the_3rd_to_32nd_highest():
    negatives = make_vectors(1000)
    for vector in make_vectors(10):
        expected = np.sort(negatives @ vector)[-32:-2].mean()
        actual = compute_neighbour_cosine(vector, QuantisedMatrix(negatives.T))
        assert actual == pytest.approx(expected, abs=5e-4)


def test_offset_cancels_a_trait_shared_with_the_negative_set():
    trait = RNG.normal(size=128)
    negatives = QuantisedMatrix(np.vstack([make_vectors(2000), make_vectors(100, trait)]).T)
    plain, correlated = (
        compute_offset_scores(*(make_templates(make_vectors(50, shared), negatives) for _ in "ab"))
        for shared in (0.0, trait)
    )
    assert correlated.max() < plain.max()


def test_offset_ignores_the_subjects_own_faces_in_the_negative_set():
    face, others = make_vectors(1), make_vectors(2000)
    without, within = (
        make_templates(face, QuantisedMatrix(negatives.T))[0, -1]
        for negatives in (others, np.vstack([others, face, face]))
    )
    assert within - without < 0.02


def test_a_negative_set_with_too_few_neighbours_is_refused():
    vector, negatives = make_vectors(1)[0], make_vectors(32).T
    assert np.isfinite(append_score_offset(vector, QuantisedMatrix(negatives))).all()
    with pytest.raises(ValueError, match="has 31 faces"):
        append_score_offset(vector, QuantisedMatrix(negatives[:, :31]))
