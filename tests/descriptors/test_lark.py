import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data

from app.descriptors.lark import compute_lark_features, fit_basis, mirror_features
from tests.descriptors.lark_reference import compute_reference_lark

FACE = data.astronaut()[60:180, 170:280, 1].astype(np.float32)
BASIS = fit_basis([FACE])


@pytest.mark.parametrize(
    ("window", "patch", "components", "c"),
    [(7, 7, 8, 80.0), (7, 3, 12, 10.0), (5, 5, 6, None), (9, 3, 4, 80.0), (3, 5, 3, 20.0)],
)
def test_kernel_equals_the_papers_equations(window, patch, components, c):
    basis = fit_basis([FACE], window, patch, components)
    eye = FACE[32:43, 28:35]
    expected = compute_reference_lark(eye, basis, patch, c)
    assert np.abs(compute_lark_features(eye, basis, patch, c) - expected).max() < 1e-4


@pytest.mark.parametrize("image", [np.zeros((6, 5)), np.tri(6, 5) * 255, np.eye(6, 5)[:1] * 255])
def test_flat_areas_and_hard_edges_follow_the_equations_too(image):
    assert (
        np.abs(
            compute_lark_features(image, BASIS) - compute_reference_lark(image, BASIS, 7, 80.0)
        ).max()
        < 1e-4
    )


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 60), st.integers(0, 60), st.integers(1, 60), st.integers(1, 50))
def test_mirrored_features_are_the_features_of_the_mirrored_image(top, left, rows, columns):
    image = FACE[top : top + rows, left : left + columns]
    flipped = compute_lark_features(image[:, ::-1], BASIS)
    assert (
        np.abs(mirror_features(compute_lark_features(image, BASIS), BASIS) - flipped).max() < 1e-4
    )


@pytest.mark.parametrize("row_count", [1, 41, 120])
def test_a_row_step_gives_the_same_rows(row_count):
    image = FACE[:row_count]
    sparse = compute_lark_features(image, BASIS, row_step=2)
    assert np.allclose(sparse, compute_lark_features(image, BASIS)[:, ::2], atol=1e-5)


def test_a_row_step_over_two_is_refused():
    with pytest.raises(ValueError, match="row_step=3"):
        compute_lark_features(FACE, BASIS, row_step=3)


def test_features_do_not_depend_on_the_strip_that_holds_a_pixel():
    whole, lower_part = (compute_lark_features(FACE[top:], BASIS) for top in (0, 37))
    assert np.allclose(whole[:, 47:], lower_part[:, 10:], atol=1e-4)


def test_brightness_and_polarity_change_nothing():
    assert np.allclose(
        compute_lark_features(FACE, BASIS), compute_lark_features(300 - FACE, BASIS), atol=1e-5
    )


def test_basis_is_orthonormal_with_even_and_odd_components():
    assert np.allclose(BASIS.vectors.T @ BASIS.vectors, np.eye(8), atol=1e-5)
    assert set(BASIS.parity) == {-1, 1}


@pytest.mark.parametrize("patch", [1, 4])
def test_even_or_single_pixel_patch_is_refused(patch):
    with pytest.raises(ValueError, match="odd"):
        compute_lark_features(FACE, BASIS, patch=patch)
