"""Score fusion: Table 5 of Seo and Milanfar."""

from collections.abc import Iterable
from typing import NamedTuple

from app.arrays import Floats
from app.matchers.scoring.mcs import compute_mcs_scores
from app.matchers.scoring.oss import NegativeSet, compute_oss_scores
from app.matchers.scoring.pairing import Pairing


class LinearSvm(NamedTuple):
    weights: Floats
    bias: Floats

    def compute_decisions(self, scores: Iterable[Floats]) -> Floats:
        """Positive for a genuine pair. `scores` may be lazy, since each can be large."""
        return sum((w * score for w, score in zip(self.weights, scores, strict=True)), self.bias)


def compute_fusion_scores(
    descriptor: str, parts: Floats, pairing: Pairing, negatives: NegativeSet
) -> list[Floats]:
    """One descriptor's subset of the 14 scores: OSS and, except for LBP, MCS, both mirrored."""
    cosines = [] if descriptor.startswith("lbp") else [compute_mcs_scores(parts, pairing)]
    return compute_oss_scores(parts, pairing, negatives) + cosines
