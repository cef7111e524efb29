"""Error rates at the served thresholds, on subjects whom neither training nor calibration saw."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np

from app.arrays import Flags, Floats
from app.faces.find import FaceFinder
from app.matchers.method import Method
from app.offline.augmentation.degradations import Degradation
from app.offline.calibration import strata
from app.offline.calibration.rates import compute_match_rate
from app.offline.calibration.strata import Block, Condition, Pairs
from app.offline.datasets.samples import Sample, find_samples
from app.offline.datasets.splits import Photo

_SEED = 1
"""Differs from calibration's seed, so that the variants are new too."""


@dataclass(frozen=True)
class Row:
    name: str
    photo_count: int
    passed: float
    """The fraction of photos that have a face and pass the gate."""
    fmr: float
    """Among pairs of photos that passed, which is the rate that a caller meets."""
    genuine_matched: float | None = None
    """In a group, a pair with a refused photo counts as not matched. In a condition, it is of a
    plain photo and a degraded one that passed."""
    mixed_fmr: float | None = None
    """In a condition: of a plain photo and a degraded one."""


class Audit:
    def __init__(self, finder: FaceFinder, method: Method, fmr: float) -> None:
        self._finder = finder
        self._method = method
        self._fmr = fmr
        self._matchers = {method.name: method.matcher}

    def find_samples(self, photos: list[Photo]) -> list[Sample]:
        return list(find_samples(self._finder, photos))

    def embed_samples(self, samples: list[Sample]) -> Block:
        return strata.embed_samples(samples, self._matchers)

    def score_pairs(self, pairs: Pairs) -> tuple[Floats, Floats]:
        return strata.score_pairs(pairs, self._method.name, self._method.matcher)

    def measure_groups(self, photos: list[Photo], plain: Block) -> Iterator[Row]:
        """All pairs within each group. `plain` holds those of `photos` that passed the gate."""
        for name, block in plain.split_by_group().items():
            subjects = [photo.subject for photo in photos if photo.group == name]
            pair_count = sum(comb(n, 2) for subject, n in Counter(subjects).items() if subject)
            genuine, impostor = self._decide_pairs([(block, block)])
            matched = genuine.sum() / pair_count if pair_count else None
            yield Row(
                name, len(subjects), len(block.samples) / len(subjects), impostor.mean(), matched
            )

    def measure_peers(self, plain: Block) -> Iterator[Row]:
        """Impostors who passed the gate, and share a group and an age or a pose."""
        for name in strata.PEERS:
            blocks = strata.select_peers(plain, name)
            impostor = self._decide_pairs(strata.pair_within(blocks))[1]
            yield Row(name, sum(len(block.samples) for block in blocks), 1, _compute_rate(impostor))

    def measure_conditions(
        self, plain: Block, degradations: Mapping[str, Degradation], faces_per_variant: int
    ) -> Iterator[Row]:
        """Impostors whose photos are degraded alike, and pairs of a degraded and a plain photo."""
        conditions = strata.apply_conditions(
            self._finder, plain, degradations, self._matchers, faces_per_variant, _SEED
        )
        return map(self._measure_condition, conditions)

    def _measure_condition(self, condition: Condition) -> Row:
        passed_count = sum(len(degraded.samples) for degraded, _ in condition.variants)
        genuine, mixed = self._decide_pairs(condition.variants)
        return Row(
            name=condition.name,
            photo_count=condition.photo_count,
            passed=passed_count / condition.photo_count,
            fmr=_compute_rate(self._decide_pairs(condition.both_degraded)[1]),
            genuine_matched=genuine.mean() if len(genuine) else None,
            mixed_fmr=_compute_rate(mixed),
        )

    def _decide_pairs(self, pairs: Pairs) -> tuple[Flags, Flags]:
        """Whether each genuine and each impostor pair matches."""
        threshold = self._method.calibration.get_threshold(self._fmr)
        genuine, impostor = self.score_pairs(pairs)
        return genuine >= threshold, impostor >= threshold

    def measure_enrolled(self, samples: list[Sample], face_count: int) -> tuple[float, float]:
        """FNMR and FMR over every choice of `face_count` enrolled photos of a subject.

        Refused probes count as not matched. Only photos that may be enrolled are.
        """
        matcher = self._method.matcher
        templates = np.stack([matcher.embed(sample.face) for sample in samples])
        scores = matcher.compute_scores(templates, templates)
        scores[[bool(sample.face.quality.reasons) for sample in samples]] = -np.inf
        subjects = np.array([sample.subject for sample in samples])
        enrollable = np.array([not sample.face.quality.enrolment_reasons for sample in samples])
        genuine: list[Floats] = []
        impostor: list[Floats] = []
        for subject in np.unique(subjects):
            own = subjects == subject
            for enrolled in combinations(np.flatnonzero(own & enrollable), face_count):
                best = scores[:, enrolled].max(axis=1)
                genuine.append(best[np.setdiff1d(np.flatnonzero(own), enrolled)])
                impostor.append(best[~own])
        threshold = self._method.calibration.get_threshold(self._fmr, face_count)
        return (
            1 - compute_match_rate(np.concatenate(genuine), threshold),
            compute_match_rate(np.concatenate(impostor), threshold),
        )


def _compute_rate(matches: Flags) -> float:
    return float(matches.sum() / max(len(matches), 1))
