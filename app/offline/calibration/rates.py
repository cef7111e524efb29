"""Error rates, as pure functions of genuine and impostor scores.

Higher always means more similar, and `score >= threshold` is a match. A pair with a refused photo
scores `REFUSED`, which matches at no threshold.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from app.arrays import Flags, Floats, Integers

REFUSED = -np.inf
CONFIDENCE = 0.95


class Curve(NamedTuple):
    """Both rates at every distinct score, by ascending threshold. The last one matches nothing."""

    thresholds: Floats
    fmr: Floats
    fnmr: Floats


class Accuracy(NamedTuple):
    mean: float
    standard_error: float


def count_matches(scores: Floats, threshold: float) -> int:
    return int(np.sum(scores >= np.float64(threshold)))


def compute_match_rate(scores: Floats, threshold: float) -> float:
    """The FMR of impostor scores, or one minus the FNMR of genuine scores."""
    return float(np.mean(scores >= np.float64(threshold)))


def compute_upper_bound(error_count: int, trial_count: int) -> float:
    """The one-sided Clopper-Pearson bound on an error rate, for independent trials."""
    if error_count == trial_count:
        return 1.0
    return float(betaincinv(error_count + 1, trial_count - error_count, CONFIDENCE))


def compute_error_curve(genuine: Floats, impostor: Floats) -> Curve:
    scores = np.unique(np.concatenate([genuine, impostor]).astype(np.float64))
    thresholds = np.append(scores[scores > REFUSED], np.inf)
    fmr = (len(impostor) - np.searchsorted(np.sort(impostor), thresholds)) / len(impostor)
    fnmr = np.searchsorted(np.sort(genuine), thresholds) / len(genuine)
    return Curve(thresholds, fmr, fnmr)


def interpolate_fnmr(curve: Curve, fmr: float) -> float:
    """The FNMR at the lowest threshold that gives an FMR of at most `fmr`."""
    return float(curve.fnmr[np.argmax(curve.fmr <= fmr)])


def compute_equal_error_rate(curve: Curve) -> float:
    """The lowest rate that some threshold keeps both kinds of error within."""
    return float(np.maximum(curve.fmr, curve.fnmr).min())


def compute_roc_area(curve: Curve) -> float:
    """The probability that a genuine pair outscores an impostor pair, with ties counting half."""
    return float(-np.trapezoid(np.append(1, 1 - curve.fnmr), np.append(1, curve.fmr)))


def compute_accuracy(genuine: Floats, impostor: Floats, threshold: float) -> float:
    """Balanced accuracy: genuine and impostor pairs have equal total weight."""
    return (
        compute_match_rate(genuine, threshold) + 1 - compute_match_rate(impostor, threshold)
    ) / 2


def find_best_threshold(genuine: Floats, impostor: Floats) -> float:
    """The threshold of the best accuracy, halfway between two neighbouring scores."""
    curve = compute_error_curve(genuine, impostor)
    best = int(np.argmin(curve.fmr + curve.fnmr))
    return float(curve.thresholds[max(best - 1, 0) : best + 1].mean())


FoldClassifier = Callable[[Flags], Floats]
"""From the mask of a test fold to its pairs' decision values, which match at 0 or above."""


def cross_validate(classify_fold: FoldClassifier, folds: Integers) -> Floats:
    """Each pair's decision value, from the call in which its fold is the test fold."""
    decisions = np.empty(len(folds))
    for fold in np.unique(folds):
        decisions[folds == fold] = classify_fold(folds == fold)
    return decisions


def summarise_decisions(decisions: Floats, same: Flags, folds: Integers) -> Accuracy:
    """The mean and standard error over the folds of the accuracy at a threshold of 0."""
    accuracies = [
        compute_accuracy(decisions[test & same], decisions[test & ~same], 0)
        for test in np.unique(folds)[:, None] == folds
    ]
    standard_error = np.std(accuracies, ddof=1) / np.sqrt(len(accuracies))
    return Accuracy(float(np.mean(accuracies)), float(standard_error))


def subtract_best_threshold(scores: Floats, same: Flags, training: Flags) -> Floats:
    """Decision values: `scores` minus the best threshold for the pairs in the `training` mask."""
    return scores - np.float64(
        find_best_threshold(scores[training & same], scores[training & ~same])
    )


def cross_validate_accuracy(scores: Floats, same: Flags, folds: Integers) -> Accuracy:
    """LFW's measure: each fold is classified by a threshold chosen on the others."""
    decisions = cross_validate(
        lambda test: subtract_best_threshold(scores, same, ~test)[test], folds
    )
    return summarise_decisions(decisions, same, folds)
