import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from app.offline.calibration import rates

# Few distinct values, so that ties are common.
scores = st.lists(st.sampled_from([rates.REFUSED, -1.0, 0.0, 0.5, 2.0]), min_size=1).map(np.array)
quick_settings = settings(max_examples=100, derandomize=True, deadline=None)


def test_a_score_at_the_threshold_matches():
    assert rates.compute_match_rate(np.array([0.1, 0.5, 0.9, 0.4]), 0.5) == 0.5


def test_known_rates():
    curve = rates.compute_error_curve(np.array([2.0, 4, 5, 6]), np.array([0.0, 1, 1.5, 3]))
    assert rates.compute_equal_error_rate(curve) == 0.25
    assert rates.interpolate_fnmr(curve, 0.25) == 0
    assert rates.interpolate_fnmr(curve, 0.24) == 0.25
    assert rates.compute_roc_area(curve) == 15 / 16


@quick_settings
@given(scores, scores)
def test_auc_is_the_probability_that_a_genuine_pair_scores_higher(genuine, impostor):
    expected = np.mean(genuine[:, None] > impostor) + np.mean(genuine[:, None] == impostor) / 2
    assert rates.compute_roc_area(rates.compute_error_curve(genuine, impostor)) == pytest.approx(
        expected
    )


@quick_settings
@given(scores, scores)
def test_no_threshold_beats_the_best_one(genuine, impostor):
    best = rates.compute_accuracy(genuine, impostor, rates.find_best_threshold(genuine, impostor))
    assert all(
        best >= rates.compute_accuracy(genuine, impostor, t) - 1e-12 for t in (-1, 0, 0.5, 2, 3)
    )


def test_a_refused_pair_matches_at_no_threshold():
    curve = rates.compute_error_curve(
        np.array([rates.REFUSED, 1.0]), np.array([rates.REFUSED, 0.0])
    )
    assert curve.fnmr.min() == curve.fmr.max() == 0.5


def test_the_test_fold_does_not_choose_its_threshold():
    # Each fold can be split perfectly, but only by a threshold that fails the other.
    same, folds = np.array([True, False, True, False]), np.array([0, 0, 1, 1])
    assert rates.cross_validate_accuracy(np.array([1.0, 0, 11, 10]), same, folds).mean == 0.5


def test_standard_error():
    same, folds = np.array([True, False, True, False]), np.array([0, 0, 1, 1])
    accuracy = rates.summarise_decisions(np.array([0.0, -1, 1, 1]), same, folds)
    assert accuracy == pytest.approx((0.75, 0.25))


@quick_settings
@given(st.integers(0, 50), st.integers(1, 100_000))
def test_at_the_upper_bound_so_few_errors_have_a_probability_of_5_percent(
    error_count, success_count
):
    trial_count = error_count + success_count
    bound = rates.compute_upper_bound(error_count, trial_count)
    assert binom.cdf(error_count, trial_count, bound) == pytest.approx(0.05)


@pytest.mark.parametrize("trial_count", [0, 3])
def test_without_a_success_the_upper_bound_is_one(trial_count):
    assert rates.compute_upper_bound(trial_count, trial_count) == 1
