"""Choosing thresholds that hold a false-match rate in the worst group or condition."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from app.arrays import Floats
from app.errors import DatasetError
from app.faces.find import FaceFinder
from app.matchers.method import Matcher
from app.matchers.registry import MATCHER_SPECS
from app.matchers.thresholds import DEFAULT_FMR, Calibration, Histogram, OperatingPoint
from app.model_store.directory import record_checksums
from app.model_store.loading import compute_model_fingerprint, get_calibration_file
from app.offline.calibration import strata
from app.offline.calibration.rates import compute_match_rate
from app.offline.calibration.strata import CONDITIONS, Block, Pairs
from app.offline.calibration.tail import Thresholds, estimate_thresholds, select_worst
from app.offline.datasets.samples import Sample
from app.offline.datasets.splits import CALIBRATION_PHOTOS_PER_SUBJECT

log = logging.getLogger(__name__)

RATES = (
    1e-9,
    1e-8,
    1e-7,
    1e-6,
    3e-6,
    1e-5,
    3e-5,
    1e-4,
    3e-4,
    1e-3,
    3e-3,
    0.01,
    0.03,
    0.1,
    0.2,
    0.3,
    0.5,
)
MIN_SUBJECT_COUNT, MIN_PHOTO_COUNT, MIN_GENUINE_PAIR_COUNT = 50, 260, 100
FACES_PER_VARIANT = 90
MAX_EXTRAPOLATION = 1000
"""The lowest rate offered is this many times below 3 errors in all the impostor pairs."""
_MIN_STRATUM_PAIRS = 1000
_HISTOGRAM_BINS = 60


class Stratum(NamedTuple):
    name: str
    pairs: Pairs
    bounds_search: bool
    """Whether a search meets such pairs: a probe, and a plain face of the probe's group."""


def _generate_strata(
    finder: FaceFinder, plain: Block, matchers: Mapping[str, Matcher], seed: int
) -> Iterator[Stratum]:
    for name, group in plain.split_by_group().items():
        yield Stratum(name, [(group, group)], bounds_search=True)
    for name in strata.PEERS:
        yield Stratum(
            name, strata.pair_within(strata.select_peers(plain, name)), bounds_search=False
        )
    for each in strata.apply_conditions(
        finder, plain, CONDITIONS, matchers, FACES_PER_VARIANT, seed
    ):
        yield Stratum(each.name, each.both_degraded, bounds_search=False)
        yield Stratum(f"{each.name} and plain", each.variants, bounds_search=True)


def _compute_histogram(genuine: Floats, impostor: Floats) -> Histogram:
    edges = np.linspace(np.quantile(impostor, 1e-4), genuine.max(), _HISTOGRAM_BINS + 1)

    def compute_fractions(scores: Floats) -> list[float]:
        return [round(count / len(scores), 6) for count in np.histogram(scores, edges)[0].tolist()]

    return Histogram(
        edges=edges.round(5).tolist(),
        impostor=compute_fractions(impostor),
        genuine=compute_fractions(genuine),
    )


def build_calibration(
    model: str,
    genuine: Floats,
    impostor: Floats,
    pair_strata: Sequence[Thresholds],
    search_strata: Sequence[Thresholds],
) -> Calibration:
    """`genuine` and `impostor` are of all plain photos. Each stratum has `RATES`' thresholds."""
    pooled = estimate_thresholds(impostor, RATES)

    def make_points(thresholds: Sequence[Thresholds]) -> list[OperatingPoint]:
        values, extrapolated = (each.tolist() for each in select_worst([pooled, *thresholds]))
        return [
            OperatingPoint(
                fmr=rate,
                threshold=value,
                fnmr=round(1 - compute_match_rate(genuine, value), 4),
                extrapolated=flag,
            )
            for rate, value, flag in zip(RATES, values, extrapolated, strict=True)
            if rate * len(impostor) * MAX_EXTRAPOLATION >= 3
        ]

    return Calibration(
        model=model,
        points=make_points(pair_strata),
        search_points=make_points(search_strata),
        histogram=_compute_histogram(genuine, impostor),
    )


def check_sample_count(samples: list[Sample]) -> None:
    subjects = [s.subject or str(id(s)) for s in samples if not s.face.quality.reasons]
    counts = np.unique(subjects, return_counts=True)[1]
    pairs = int((counts * (counts - 1) // 2).sum())
    if (
        len(counts) < MIN_SUBJECT_COUNT
        or len(subjects) < MIN_PHOTO_COUNT
        or pairs < MIN_GENUINE_PAIR_COUNT
    ):
        raise DatasetError(
            f"Calibration needs at least {MIN_PHOTO_COUNT} usable photos of {MIN_SUBJECT_COUNT} "
            f"people, counting up to {CALIBRATION_PHOTOS_PER_SUBJECT} of each, with "
            f"{MIN_GENUINE_PAIR_COUNT} genuine pairs. It has {len(subjects)} photos of "
            f"{len(counts)} people, with {pairs} genuine pairs."
        )


def calibrate_methods(
    model_dir: Path, samples: list[Sample], names: Sequence[str], seed: int = 0
) -> None:
    """Write each method's calibration. No method may have been fitted on `samples`."""
    check_sample_count(samples)
    matchers = {name: MATCHER_SPECS[name].load(model_dir) for name in names}
    pair_strata: dict[str, list[Thresholds]] = defaultdict(list)
    search_strata: dict[str, list[Thresholds]] = defaultdict(list)
    with threadpool_limits(1):
        plain = strata.embed_samples(samples, matchers)
        for stratum in _generate_strata(FaceFinder(model_dir), plain, matchers, seed):
            for name, matcher in matchers.items():
                impostor = strata.score_pairs(stratum.pairs, name, matcher)[1]
                if len(impostor) >= _MIN_STRATUM_PAIRS:
                    thresholds = estimate_thresholds(impostor, RATES)
                    pair_strata[name].append(thresholds)
                    if stratum.bounds_search:
                        search_strata[name].append(thresholds)
                    value = thresholds.values[RATES.index(DEFAULT_FMR)]
                    log.debug("%s, %s: threshold %.3f", name, stratum.name, value)
    for name, matcher in matchers.items():
        result = build_calibration(
            compute_model_fingerprint(model_dir, name),
            *strata.score_pairs([(plain, plain)], name, matcher),
            pair_strata[name],
            search_strata[name],
        )
        (model_dir / get_calibration_file(name)).write_text(result.model_dump_json() + "\n")
        record_checksums(model_dir, [get_calibration_file(name)])
