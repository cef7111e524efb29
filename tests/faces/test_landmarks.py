import cv2
import numpy as np
import pytest
from skimage import data

from app.faces.landmarks import Landmarker
from app.faces.points import get_five_points, measure_eye_distance, transform_points
from app.faces.quality import assess_quality
from app.imaging.geometry import Box
from app.model_store.directory import SHIPPED_MODEL_DIR

PHOTO = data.astronaut()
BOX = Box(178, 62, 92, 116)


@pytest.fixture(scope="module")
def landmarker():
    return Landmarker(SHIPPED_MODEL_DIR)


def measure_normalised_error(points, expected):
    return np.linalg.norm(points - expected, axis=1).mean() / measure_eye_distance(expected)


def test_eyes_nose_and_mouth_are_where_the_photo_has_them(landmarker):
    expected = [(203, 101), (247, 104), (224, 127), (201, 140), (245, 143)]
    assert np.abs(get_five_points(landmarker.fit_landmarks(PHOTO, BOX).points) - expected).max() < 4


def test_landmarks_are_insensitive_to_the_box(landmarker):
    expected = landmarker.fit_landmarks(PHOTO, BOX).points
    for jitter in np.random.default_rng(0).uniform(-9, 9, (20, 4)):
        assert (
            measure_normalised_error(
                landmarker.fit_landmarks(PHOTO, Box(*(BOX + jitter))).points, expected
            )
            < 0.025
        )


@pytest.mark.parametrize("degrees", [-35, -15, 15, 35])
def test_landmarks_rotate_with_the_photo(landmarker, degrees):
    rotation = cv2.getRotationMatrix2D((224, 120), degrees, 1)
    found = landmarker.fit_landmarks(cv2.warpAffine(PHOTO, rotation, (512, 512)), BOX).points
    assert (
        measure_normalised_error(
            found, transform_points(landmarker.fit_landmarks(PHOTO, BOX).points, rotation)
        )
        < 0.025
    )


def test_an_upside_down_face_gives_no_confidence(landmarker):
    upside_down = cv2.warpAffine(PHOTO, cv2.getRotationMatrix2D((224, 120), 180, 1), (512, 512))
    assert landmarker.fit_landmarks(PHOTO, BOX).confidence > 0.9
    assert landmarker.fit_landmarks(upside_down, BOX).confidence < 0.5


@pytest.mark.parametrize("load_image", [data.coffee, data.chelsea, data.rocket])
def test_a_false_detection_never_passes_the_gate(landmarker, load_image):
    pixels = load_image()
    for x, y, size in np.random.default_rng(0).uniform((0, 0, 60), (280, 140, 150), (100, 3)):
        assert assess_quality(
            pixels, landmarker.fit_landmarks(pixels, Box(x, y, size, 1.25 * size)), 1
        ).reasons
