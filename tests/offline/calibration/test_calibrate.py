import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm, poisson

from app.errors import InvalidRequest
from app.offline.calibration.calibrate import RATES, build_calibration
from app.offline.calibration.tail import MIN_ERROR_COUNT, estimate_thresholds


def draw_scores(mean, count, seed=0):
    return np.random.default_rng(seed).normal(mean, 1, count).astype(np.float32)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1000, 30_000), st.sampled_from([0, 1, 6]))
def test_counted_thresholds_give_at_most_the_rate_even_with_ties(seed, count, decimals):
    impostor = draw_scores(0, count, seed).round(decimals)
    values, extrapolated = estimate_thresholds(impostor, RATES)
    assert np.all(np.diff(values) <= 0)
    for rate, threshold, is_extrapolated in zip(RATES, values, extrapolated, strict=True):
        assert is_extrapolated == (rate * count < MIN_ERROR_COUNT)
        if not is_extrapolated:
            assert np.mean(impostor >= threshold) <= rate


def test_the_fitted_tail_is_unbiased_on_gaussian_scores():
    rates = (1e-9, 1e-6, 1e-4)
    samples = (draw_scores(0, 30_000, seed) for seed in range(30))
    thresholds = np.array([estimate_thresholds(scores, rates).values for scores in samples])
    assert thresholds.mean(axis=0) == pytest.approx(norm.isf(rates), abs=0.1)


def test_counts_overrule_a_fit_that_misses_a_heavy_tail():
    impostor = np.append(draw_scores(0, 30_000), draw_scores(8, 12))
    values = estimate_thresholds(impostor, RATES).values
    for rate, threshold in zip(RATES, values, strict=True):
        assert np.sum(impostor >= threshold) <= poisson.isf(1e-3, rate * len(impostor))


@pytest.fixture(scope="module")
def calibration():
    """The worst stratum of a search has a mean of 0.5, and that of a pair 1.5."""
    search, pair = (estimate_thresholds(draw_scores(mean, 50_000), RATES) for mean in (0.5, 1.5))
    genuine, impostor = draw_scores(6, 2000), draw_scores(0, 400_000)
    return build_calibration("model", genuine, impostor, [search, pair], [search])


def test_the_worst_stratum_sets_the_threshold(calibration):
    assert norm.sf(calibration.get_threshold(0.001), 1.5) == pytest.approx(0.001, rel=0.4)


def test_points_below_the_counts_are_marked(calibration):
    assert {point.fmr for point in calibration.points if not point.extrapolated} == {
        rate for rate in RATES if rate >= 0.001
    }


def test_several_comparisons_share_the_rate(calibration):
    best_of_five = draw_scores(1.5, (200_000, 5), seed=1).max(axis=1)
    assert np.mean(best_of_five >= calibration.get_threshold(0.001, comparison_count=5)) <= 0.001


@pytest.mark.parametrize("face_count", [1000, 10**6, 10**9])
def test_a_search_of_any_size_has_a_threshold_for_its_rate(calibration, face_count):
    threshold = calibration.compute_search_threshold(0.001, face_count)
    assert threshold == pytest.approx(norm.isf(0.001 / face_count, 0.5), abs=0.3)


@pytest.mark.parametrize("face_count", [0, 1, 2])
def test_a_search_accepts_nobody_whom_a_verification_rejects(calibration, face_count):
    assert calibration.compute_search_threshold(0.001, face_count) == calibration.get_threshold(
        0.001
    )


@pytest.mark.parametrize("fmr", [1e-9, 0, -1, 0.6, float("nan")])
def test_a_rate_too_far_below_the_pair_count_is_refused(calibration, fmr):
    with pytest.raises(InvalidRequest, match=r"from 1e-08 to 0\.5"):
        calibration.get_threshold(fmr)
