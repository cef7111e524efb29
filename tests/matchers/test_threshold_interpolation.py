"""Thresholds between and beyond a calibration's points, against SciPy's normal distribution."""

import math

import numpy as np
import pytest
from scipy.stats import norm

from app.errors import InvalidRequest
from app.matchers.thresholds import Calibration, Histogram, OperatingPoint

RATES = (1e-4, 1e-3, 1e-2, 1e-1)
# Not linear in the probit, so that each segment has its own slope.
THRESHOLDS = (0.9, 0.6, 0.5, 0.1)
SEARCH_OFFSET = 0.05


def make_points(offset):
    return [
        OperatingPoint(fmr=rate, threshold=threshold + offset, fnmr=0, extrapolated=False)
        for rate, threshold in zip(RATES, THRESHOLDS, strict=True)
    ]


@pytest.fixture
def calibration():
    return Calibration(
        model="model",
        points=make_points(0),
        search_points=make_points(SEARCH_OFFSET),
        histogram=Histogram(edges=[], impostor=[], genuine=[]),
    )


@pytest.mark.parametrize("fmr", [*RATES, 3e-4, 3e-3, 3e-2])
def test_a_threshold_is_linear_in_the_probit_between_adjacent_points(calibration, fmr):
    expected = np.interp(norm.ppf(fmr), norm.ppf(RATES), THRESHOLDS)
    assert calibration.get_threshold(fmr) == pytest.approx(expected)


def test_the_lowest_segment_continues_below_the_points(calibration):
    slope = (THRESHOLDS[0] - THRESHOLDS[1]) / (norm.isf(RATES[0]) - norm.isf(RATES[1]))
    expected = THRESHOLDS[0] + slope * (norm.isf(RATES[0] / 50) - norm.isf(RATES[0]))
    assert calibration.get_threshold(RATES[0], 50) == pytest.approx(expected)


@pytest.mark.parametrize("fmr", [math.nextafter(RATES[0], 0), math.nextafter(RATES[-1], 1)])
def test_a_rate_just_outside_the_points_is_refused_by_field(calibration, fmr):
    with pytest.raises(InvalidRequest) as error:
        calibration.get_threshold(fmr)
    assert error.value.field == "fmr"


@pytest.mark.parametrize(("face_count", "index"), [(0, 2), (1, 2), (10, 1), (100, 0)])
def test_a_search_divides_its_rate_among_the_faces(calibration, face_count, index):
    threshold = calibration.compute_search_threshold(RATES[2], face_count)
    assert threshold == pytest.approx(THRESHOLDS[index] + SEARCH_OFFSET)
