"""Thresholds that hold a false-match rate, as measured on impostor pairs."""

import sys
from bisect import bisect
from functools import lru_cache
from statistics import NormalDist

from pydantic import BaseModel, Field

from app.errors import InvalidRequest

DEFAULT_FMR = 0.001


class OperatingPoint(BaseModel):
    fmr: float
    threshold: float
    fnmr: float
    """The fraction of the calibration set's genuine pairs that fall below the threshold."""
    extrapolated: bool = Field(
        description="True where the worst group or condition has too few impostor pairs to count "
        "this rate, so the threshold comes from a fit to the tail of its scores."
    )


class Histogram(BaseModel):
    """The fraction of impostor and of genuine calibration scores between adjacent `edges`."""

    edges: list[float]
    impostor: list[float]
    genuine: list[float]


@lru_cache
def compute_probit(rate: float) -> float:
    """The standard normal deviate that is exceeded with probability `rate`."""
    return -NormalDist().inv_cdf(max(rate, sys.float_info.min))


def _interpolate_threshold(points: list[OperatingPoint], rate: float) -> float:
    """Linear in the probit of the rate, which is also how the tail continues below `points`."""
    index = bisect(points, rate, 1, len(points) - 1, key=lambda point: point.fmr)
    low, high = points[index - 1 : index + 1]
    start, end = compute_probit(low.fmr), compute_probit(high.fmr)
    weight = (compute_probit(rate) - start) / (end - start)
    return (1 - weight) * low.threshold + weight * high.threshold


class Calibration(BaseModel):
    model: str
    """The fingerprint of the model that was calibrated."""
    points: list[OperatingPoint]
    """Sorted by `fmr`. Each threshold holds in the worst group or condition."""
    search_points: list[OperatingPoint]
    """The same for a probe against one enrolled face of a gallery."""
    histogram: Histogram

    def get_threshold(self, fmr: float, comparison_count: int = 1) -> float:
        """The score that an impostor's best of `comparison_count` reaches at a rate of `fmr`.

        Dividing the rate among the comparisons holds however they are correlated.
        """
        lowest, highest = self.points[0].fmr, self.points[-1].fmr
        if not lowest <= fmr <= highest:
            detail = f"The calibration supports an fmr from {lowest:g} to {highest:g}, not {fmr:g}."
            raise InvalidRequest(detail, field="fmr")
        return _interpolate_threshold(self.points, fmr / comparison_count)

    def compute_search_threshold(self, fmr: float, face_count: int) -> float:
        """The score that an impostor reaches with any of `face_count` faces at a rate of `fmr`.

        It is never below the threshold for one pair, so a search accepts nobody whom a
        verification would reject.
        """
        pair_threshold = self.get_threshold(fmr)
        rate = fmr / max(face_count, 1)
        return max(pair_threshold, _interpolate_threshold(self.search_points, rate))
