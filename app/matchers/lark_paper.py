"""The four methods of Seo and Milanfar, in the spaces of `BlockMatcher`."""

from pathlib import Path

import numpy as np

from app.arrays import Floats, normalise_rows
from app.matchers.block_matcher import BlockMatcher
from app.matchers.scoring.fusion import LinearSvm
from app.matchers.scoring.ksr import SpectralRegression
from app.matchers.scoring.mcs import compute_mcs_scores
from app.matchers.scoring.oss import NegativeSet, compute_oss_scores
from app.matchers.scoring.pairing import Grid, Pairing

MCS_FILE = "mcs.npz"
OSS_FILE = "oss.npz"
FUSION_FILE = "fusion.npz"
KSR_FILE = "ksr.npz"


def compute_descriptor_scores(
    vectors: Floats, pairing: Pairing, negative_set: NegativeSet
) -> tuple[Floats, Floats]:
    """The MCS and the OSS scores of one descriptor's mirror-invariant vectors."""
    parts = normalise_rows(vectors)[:, None]
    return compute_mcs_scores(parts, pairing), compute_oss_scores(parts, pairing, negative_set)[0]


def _subtract_offsets(scores: Floats, probes: Floats, references: Floats) -> Floats:
    return scores - (probes[:, -1:] + references[:, -1]) / 2


class Mcs(BlockMatcher):
    """The matrix cosine similarity of unit templates is their inner product."""

    def __init__(self, model_dir: Path) -> None:
        super().__init__(model_dir / MCS_FILE)


class Oss(BlockMatcher):
    def __init__(self, model_dir: Path) -> None:
        super().__init__(model_dir / OSS_FILE)
        self._negative_set = self._parameters.group(NegativeSet, "negative_set")

    def compute_scores(self, probes: Floats, references: Floats) -> Floats:
        parts = np.concatenate([probes, references])[:, None, :-1]
        scores = compute_oss_scores(parts, Grid(len(probes)), self._negative_set)[0]
        return _subtract_offsets(scores, probes, references)


class Fusion(BlockMatcher):
    def __init__(self, model_dir: Path) -> None:
        super().__init__(model_dir / FUSION_FILE)
        self._svm = self._parameters.group(LinearSvm, "svm")
        self._negative_sets = [
            self._parameters.group(NegativeSet, f"{name}_negative_set") for name in self._spaces
        ]
        self._ends = np.cumsum([len(each.mean) for each in self._negative_sets])

    def compute_scores(self, probes: Floats, references: Floats) -> Floats:
        *descriptors, _ = np.split(np.concatenate([probes, references]), self._ends, axis=1)
        decisions = self._svm.compute_decisions(
            scores
            for vectors, negative_set in zip(descriptors, self._negative_sets, strict=True)
            for scores in compute_descriptor_scores(vectors, Grid(len(probes)), negative_set)
        )
        return _subtract_offsets(decisions, probes, references)


class Ksr(BlockMatcher):
    def __init__(self, model_dir: Path) -> None:
        super().__init__(model_dir / KSR_FILE)
        self._regression = self._parameters.group(SpectralRegression, "regression")

    def _transform_vector(self, vector: Floats) -> Floats:
        return self._regression.embed(vector[None, None]).ravel()
