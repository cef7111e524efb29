"""Fitting the papers' served methods."""

from pathlib import Path
from typing import Any

import numpy as np

from app.arrays import Floats, normalise_rows
from app.descriptors.blocks import DESCRIPTORS
from app.matchers.block_matcher import concatenate_vectors
from app.matchers.lark_paper import (
    FUSION_FILE,
    KSR_FILE,
    MCS_FILE,
    OSS_FILE,
    compute_descriptor_scores,
)
from app.matchers.parameters import save_parameters
from app.matchers.scoring.fusion import LinearSvm
from app.matchers.scoring.neighbours import quantise_negatives
from app.matchers.scoring.oss import NegativeSet
from app.matchers.second_order import SECOND_ORDER_FILE
from app.offline.datasets.pairs import sample_pairs
from app.offline.datasets.samples import Fitter, TrainingSet
from app.offline.training.fit_block_space import SpaceFit, fit_space, get_subjects, select_held_out
from app.offline.training.fit_scorers import (
    compute_principal_axes,
    fit_ksr,
    fit_linear_svm,
    fit_negative_set,
    fit_quadratic,
)

LARK_DESCRIPTORS = ("lark", "sift")
PAIRS_PER_CLASS = 8000
OSS_RIDGE = 2.0
"""Far above the paper's protocol, since the space is already whitened."""
KSR_CENTRE_COUNT, KSR_OUTPUT_SIZE = 768, 320
SECOND_ORDER_PENALTY = 1.0
PROJECTION_BITS = 6

Spaces = dict[str, SpaceFit]


def _fit_negative_set(negatives: Floats) -> NegativeSet:
    return fit_negative_set(negatives[:, None], ridge=OSS_RIDGE)


def _concatenate_negatives(spaces: Spaces) -> Floats:
    return concatenate_vectors([space.negatives for space in spaces.values()])


def _save_method(
    path: Path, spaces: Spaces, negatives: Floats, lighting: str = "none", **scorer: Any
) -> None:
    """Write the file that `BlockMatcher` reads. `scorer` has the method's own entries."""
    entries = scorer | {
        "descriptors": np.array(list(spaces)),
        "lighting": np.array(lighting),
        "negatives": quantise_negatives(negatives),
    }
    for name, space in spaces.items():
        entries |= {f"{name}_pca": space.pca, f"{name}_discriminant": space.discriminant}
    save_parameters(path, entries | {"basis": space.basis}, PROJECTION_BITS)


class _PaperFitters:
    """For one training set. Each descriptor's space is fitted once, whichever methods use it."""

    def __init__(self, ksr_lighting: str) -> None:
        self._ksr_lighting = ksr_lighting
        self._spaces: dict[str, Spaces] = {}

    def _fit_spaces(self, training_set: TrainingSet, *names: str, lighting: str = "none") -> Spaces:
        spaces = self._spaces.setdefault(lighting, {})
        spaces |= {n: fit_space(training_set, n, lighting) for n in names if n not in spaces}
        return {name: spaces[name] for name in names}

    def fit_mcs(self, training_set: TrainingSet, model_dir: Path) -> None:
        spaces = self._fit_spaces(training_set, *LARK_DESCRIPTORS)
        _save_method(model_dir / MCS_FILE, spaces, _concatenate_negatives(spaces))

    def fit_oss(self, training_set: TrainingSet, model_dir: Path) -> None:
        spaces = self._fit_spaces(training_set, *LARK_DESCRIPTORS)
        negatives = _concatenate_negatives(spaces)
        negative_set = _fit_negative_set(negatives)
        _save_method(model_dir / OSS_FILE, spaces, negatives, negative_set=negative_set)

    def fit_fusion(self, training_set: TrainingSet, model_dir: Path) -> None:
        spaces = self._fit_spaces(training_set, *DESCRIPTORS)
        subjects = get_subjects(training_set)
        held_out = subjects[select_held_out(subjects)]
        pairing, same = sample_pairs(held_out, PAIRS_PER_CLASS, PAIRS_PER_CLASS)
        scores: list[Floats] = []
        for space in spaces.values():
            negative_set = _fit_negative_set(space.held_out_negatives)
            scores += compute_descriptor_scores(space.held_out, pairing, negative_set)
        svm = fit_linear_svm(scores, same)
        # The score offsets are on the scale of a cosine, so the decision values must be too.
        vectors = concatenate_vectors([space.held_out for space in spaces.values()])
        cosines = pairing.compute_products(vectors[:, None])[0]
        slope, intercept = np.polyfit(svm.compute_decisions(scores), cosines, 1)
        _save_method(
            model_dir / FUSION_FILE,
            spaces,
            _concatenate_negatives(spaces),
            "none",
            svm=LinearSvm(slope * svm.weights, np.array(slope * svm.bias + intercept)),
            **{f"{n}_negative_set": _fit_negative_set(s.negatives) for n, s in spaces.items()},
        )

    def fit_ksr(self, training_set: TrainingSet, model_dir: Path) -> None:
        spaces = self._fit_spaces(training_set, *LARK_DESCRIPTORS, lighting=self._ksr_lighting)
        parts = concatenate_vectors([space.labelled for space in spaces.values()])[:, None]
        # The centres are sampled from a Gaussian, so that the file holds no labelled face.
        shape = (KSR_CENTRE_COUNT, *parts.shape[1:])
        centres = np.random.default_rng(0).normal(parts.mean(axis=0), parts.std(axis=0), shape)
        regression = fit_ksr(parts, get_subjects(training_set), normalise_rows(centres))
        axes, _ = compute_principal_axes(regression.embed(parts), KSR_OUTPUT_SIZE)
        regression = regression._replace(coefficients=regression.coefficients @ axes.T)
        negatives = regression.embed(_concatenate_negatives(spaces)[:, None])
        # The coefficients nearly cancel, which would amplify the errors of `PROJECTION_BITS`.
        regression = regression._replace(
            centres=regression.centres.astype(np.float16),
            coefficients=regression.coefficients.astype(np.float16),
        )
        path = model_dir / KSR_FILE
        _save_method(path, spaces, negatives, self._ksr_lighting, regression=regression)

    def fit_second_order(self, training_set: TrainingSet, model_dir: Path) -> None:
        spaces = self._fit_spaces(training_set, "sift")
        vectors = spaces["sift"].labelled
        pairing, same = sample_pairs(get_subjects(training_set), PAIRS_PER_CLASS, PAIRS_PER_CLASS)
        differences = np.subtract(*pairing.select_sides(vectors))
        values, axes = np.linalg.eigh(fit_quadratic(differences, same, SECOND_ORDER_PENALTY)[0])
        # An axis along which a difference would raise the score is dropped.
        factor = (axes * np.sqrt(np.maximum(-values, 0))).T
        factor /= np.linalg.norm(vectors @ factor.T) / np.sqrt(len(vectors))
        negatives = spaces["sift"].negatives @ factor.T
        _save_method(model_dir / SECOND_ORDER_FILE, spaces, negatives, factor=factor)


def create_fitters(ksr_lighting: str = "none") -> dict[str, Fitter]:
    """By method. They share intermediate results, so all must get the same training set."""
    fitters = _PaperFitters(ksr_lighting)
    return {
        "mcs": fitters.fit_mcs,
        "oss": fitters.fit_oss,
        "second-order": fitters.fit_second_order,
        "fusion": fitters.fit_fusion,
        "ksr": fitters.fit_ksr,
    }
