"""Thresholds from impostor scores: counted where there are enough, and fitted beyond."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from app.arrays import Flags, Floats

MIN_ERROR_COUNT = 20
"""A rate is counted when at least this many pairs lie above its threshold."""
TAIL_FRACTION = 0.03
_REJECTION_LEVEL = 1e-3


class Thresholds(NamedTuple):
    """An entry per rate."""

    values: Floats
    extrapolated: Flags


def estimate_thresholds(impostor: Floats, rates: Sequence[float]) -> Thresholds:
    """For each of the ascending `rates`, the threshold that this fraction of such scores reach.

    Below the counted rates the tail is Gaussian: a line in the probit of the rate, through the
    last counted point, with the slope of the top `TAIL_FRACTION`. Where more scores lie above that
    line than a Poisson count allows, the threshold rises until they do not.
    """
    descending = np.sort(impostor.astype(np.float32))[::-1]
    expected_counts = np.array(rates) * len(descending)
    extrapolated = expected_counts < MIN_ERROR_COUNT

    tail_end = max(5 * MIN_ERROR_COUNT, TAIL_FRACTION * len(descending))
    ranks = np.geomspace(MIN_ERROR_COUNT, tail_end, 20).round().astype(int)
    probits = stats.norm.isf(ranks / len(descending))
    slope = np.polyfit(probits, descending[ranks], 1, w=ranks**0.25)[0]
    fitted = descending[MIN_ERROR_COUNT] + slope * (stats.norm.isf(rates) - probits[0])

    plausible_counts = stats.poisson.isf(_REJECTION_LEVEL, expected_counts)
    allowed_counts = np.where(extrapolated, plausible_counts, expected_counts).astype(int)
    counted = np.nextafter(descending[allowed_counts], np.float32(np.inf))
    values = np.where(extrapolated, np.maximum(fitted, counted), counted)
    return Thresholds(np.maximum.accumulate(values[::-1])[::-1], extrapolated)


def select_worst(strata: Sequence[Thresholds]) -> Thresholds:
    """For each rate, the entry of the stratum that needs the highest threshold."""
    values, extrapolated = (np.stack(field) for field in zip(*strata, strict=True))
    worst = values.argmax(axis=0), np.arange(values.shape[1])
    return Thresholds(values[worst], extrapolated[worst])
