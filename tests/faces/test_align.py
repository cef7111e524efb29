import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from app.faces.align import (
    MEAN_SHAPE,
    compute_cell_centres,
    estimate_similarity_transform,
    warp_to_mean_shape,
)
from app.faces.points import MIRROR_ORDER, get_five_points, measure_eye_distance, transform_points

similarity_parameters = st.tuples(st.floats(-180, 180), st.floats(0.3, 4), st.floats(-99, 99))


def make_similarity(angle, scale, shift):
    affine = cv2.getRotationMatrix2D((0, 0), angle, scale)
    affine[:, 2] = shift, -shift / 2
    return affine


def test_mean_shape_is_symmetric_with_eyes_36_apart_on_row_44():
    assert np.allclose(MEAN_SHAPE[MIRROR_ORDER] * (-1, 1) + (95, 0), MEAN_SHAPE, atol=1e-4)
    assert abs(measure_eye_distance(MEAN_SHAPE) - 36) < 0.05
    assert np.allclose(get_five_points(MEAN_SHAPE)[:2, 1], 44, atol=0.05)


@settings(deadline=None, derandomize=True)
@given(similarity_parameters)
def test_similarity_recovers_the_transform_and_the_spline_follows_it(parameters):
    affine = make_similarity(*parameters)
    points = transform_points(MEAN_SHAPE, affine)
    assert np.allclose(estimate_similarity_transform(MEAN_SHAPE, points), affine, atol=1e-3)
    expected = transform_points(compute_cell_centres(MEAN_SHAPE), affine)
    assert np.allclose(compute_cell_centres(points), expected, atol=0.01)


def test_a_face_in_the_mean_shape_is_warped_to_itself():
    pixels = np.random.default_rng(0).integers(0, 256, (112, 96, 3), np.uint8)
    assert np.abs(warp_to_mean_shape(pixels, MEAN_SHAPE).astype(int) - pixels).max() <= 1


@settings(deadline=None, derandomize=True)
@given(st.floats(-180, 180), st.floats(1.5, 2.6), st.floats(-400, 500))
def test_a_large_face_is_antialiased_without_a_shift_at_any_position(angle, scale, shift):
    columns, rows = np.meshgrid(np.arange(250), np.arange(250))
    ramps = np.dstack([columns, rows, 200 * (columns % 2)]).astype(np.uint8)
    points = transform_points(MEAN_SHAPE, make_similarity(angle, scale, shift))
    cells = cv2.resize(warp_to_mean_shape(ramps, points), (24, 28), interpolation=cv2.INTER_AREA)
    assert np.abs(cells[..., :2] - compute_cell_centres(points)[1:-1, 1:-1].clip(0, 249)).max() < 3
