"""The enrolment check's rule, on templates whose scores are chosen."""

import numpy as np
import pytest

from app.gallery.identity_check import find_accepted_faces


@pytest.fixture(scope="module")
def method(models):
    return models.get_method()


def make_templates(method, *directions):
    """Unit vectors with these leading coordinates, and no score offset."""
    templates = np.zeros((len(directions), method.matcher.template_size), np.float32)
    for row, direction in zip(templates, directions, strict=True):
        row[: len(direction)] = direction / np.linalg.norm(direction)
    return templates


def rotate_vector(*scores):
    """The vector reached from (1, 0) by consecutive rotations, each with one of these cosines."""
    angle = np.arccos(scores).sum()
    return np.array([np.cos(angle), np.sin(angle)])


@pytest.mark.parametrize(
    ("new_count", "enrolled_count"), [(1, 1), (1, 10), (1, 100), (10, 1), (100, 100)]
)
def test_the_threshold_rises_with_every_pair_that_could_admit(method, new_count, enrolled_count):
    threshold = method.calibration.get_threshold(0.001, new_count * enrolled_count)
    enrolled = make_templates(method, *[rotate_vector(1)] * enrolled_count)
    for margin, expected in ((0.005, True), (-0.005, False)):
        new = make_templates(method, *[rotate_vector(threshold + margin)] * new_count)
        assert find_accepted_faces(new, enrolled, method).tolist() == [expected] * new_count


def test_an_accepted_face_admits_those_that_match_it(method):
    score = method.calibration.get_threshold(0.001, 3) + 0.01
    directions = rotate_vector(score, score), rotate_vector(score), np.array([0, 0, 1])
    new, enrolled = make_templates(method, *directions), make_templates(method, rotate_vector(1))
    assert find_accepted_faces(new, enrolled, method).tolist() == [True, True, False]
