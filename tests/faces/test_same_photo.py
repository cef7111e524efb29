"""Copies of a photo are recognised, and other photos of its subject are not."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from app.faces.points import INDEX, measure_eye_distance
from app.faces.same_photo import is_same_photo
from app.offline.datasets import splits
from benchmarks.same_photo import generate_copy_pairs, generate_genuine_pairs


@pytest.fixture(scope="module")
def face(finder, astronaut):
    return finder.find(astronaut)


def test_copies_of_lfw_photos_are_recognised(finder, lfw):
    photos = splits.limit_per_subject(splits.list_lfw_reporting(lfw), 1)[:30]
    pairs = list(generate_copy_pairs(finder, [photo.path for photo in photos], has_cards=True))
    outcomes = [is_same_photo(probe, reference) for _, probe, reference in pairs]
    assert len(outcomes) > 120 and np.mean(outcomes) >= 0.98


def test_the_sittings_of_orl_are_different_photos(finder, orl):
    pairs = generate_genuine_pairs(finder, splits.list_subject_photos(orl))
    outcomes = [is_same_photo(*pair) for pair in pairs]
    assert len(outcomes) > 1700 and np.mean(outcomes) <= 0.005


def test_a_rotated_and_dimmed_copy_is_recognised_either_way(finder, face, astronaut_again):
    copy = finder.find(astronaut_again)
    assert is_same_photo(copy, face) and is_same_photo(face, copy)


def test_a_motion_of_the_nose_by_under_two_pixels_is_another_photo(face):
    rows, columns = np.indices(face.pixels.shape[:2], np.float32)
    x, y = face.points[INDEX["nose_tip"]]
    shift = np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / measure_eye_distance(face.points) ** 2)
    turned = cv2.remap(face.pixels, columns + 1.5 * shift, rows, cv2.INTER_CUBIC)
    assert not is_same_photo(replace(face, pixels=turned), face)


def test_a_local_change_without_motion_is_another_photo(face):
    pixels, (x, y) = face.pixels.copy(), face.points[INDEX["left_cheek"]].astype(int)
    pixels[y : y + 6, x + 10 : x + 16] //= 2
    assert not is_same_photo(replace(face, pixels=pixels), face)


def test_blank_pixels_are_no_copy(face):
    blank = replace(face, pixels=np.zeros_like(face.pixels))
    assert not is_same_photo(blank, face) and not is_same_photo(blank, blank)
