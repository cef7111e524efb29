"""Hua et al.'s experiments on View 2, over SIFT and over other representations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track
from sklearn.svm import SVC

from app.arrays import Flags, Floats, normalise_rows
from app.descriptors.paper import compute_point_descriptors, warp_to_grey
from app.faces.face import Face
from app.matchers.scoring.second_order import compute_quadratic_form, compute_rbf_kernel
from app.offline.calibration.rates import cross_validate
from app.offline.datasets.pairs import (
    VIEW_2,
    PairList,
    number_subjects,
    read_lfw_pairs,
    sample_pairs,
)
from app.offline.evaluation.extraction import PhotoFeatures
from app.offline.evaluation.protocols import (
    Outcome,
    evaluate_decisions,
    evaluate_scores,
    list_unpaired_photos,
)
from app.offline.evaluation.served import FaceSource
from app.offline.evaluation.tables.document import Row, format_accuracy
from app.offline.training.fit_scorers import fit_pca, fit_quadratic

DIMENSIONS, WHITENING, PENALTY = 100, 0.5, 0.3
RBF_GAMMA = 0.1
RBF_C = 2.0
_TRAINING_PAIRS = (600, 1800, 5400, 16200)

Classifier = Callable[[Floats, PairList], Floats]
"""From one part's vectors to each pair's decision value, by a model trained on the other folds."""


def cross_validate_logistic(
    vectors: Floats, pairs: PairList, sampled_count: int | None = None
) -> Floats:
    """With `sampled_count`, train on that many new pairs of the training folds' subjects."""
    differences = np.subtract(*pairs.pairing.select_sides(vectors))
    subjects = number_subjects([photo.parent.name for photo in pairs.photos])

    def classify_fold(test: Flags) -> Floats:
        if sampled_count:
            photos = pairs.get_photo_indices(~test)
            pairing, same = sample_pairs(subjects[photos], sampled_count // 2, sampled_count // 2)
            training = np.subtract(*pairing.select_sides(vectors[photos]))
        else:
            training, same = differences[~test], pairs.same[~test]
        matrix, bias = fit_quadratic(training, same, PENALTY)
        return compute_quadratic_form(differences[test], matrix) + bias

    return cross_validate(classify_fold, pairs.folds)


def cross_validate_rbf_svm(vectors: Floats, pairs: PairList) -> Floats:
    kernel = compute_rbf_kernel(np.subtract(*pairs.pairing.select_sides(vectors)), RBF_GAMMA)

    def classify_fold(test: Flags) -> Floats:
        columns = np.compress(~test, kernel, axis=1)
        svm = SVC(C=RBF_C, kernel="precomputed").fit(columns[~test], pairs.same[~test])
        return np.asarray(svm.decision_function(columns[test]))

    return cross_validate(classify_fold, pairs.folds)


@dataclass(frozen=True)
class View2Features:
    """View 2's photos, followed by those of the unpaired subjects, which fit the PCA."""

    pairs: PairList
    faces: PhotoFeatures

    @classmethod
    def extract(
        cls,
        lfw: Path,
        source: FaceSource,
        describe: Callable[[Face], Floats],
        name: str,
        model: str,
    ) -> View2Features:
        pairs = read_lfw_pairs(lfw, lfw / VIEW_2)
        photos = pairs.photos + list_unpaired_photos(lfw, pairs)
        return cls(pairs, source.extract(photos, describe, name, model))

    def reduce_dimensions(self, parts: int, whitening: float = WHITENING) -> Floats:
        vectors = self.faces.values.reshape(len(self.faces.values), parts, -1)
        unpaired = np.s_[len(self.pairs.photos) :]
        pca = fit_pca(vectors[unpaired][self.faces.usable[unpaired]], DIMENSIONS, whitening)
        return normalise_rows(pca.compute_coordinates(vectors))

    def evaluate_classifier(self, vectors: Floats, classifier: Classifier) -> Outcome:
        """The mean decision of a classifier per part."""
        parts = track(vectors.transpose(1, 0, 2), "Classifiers", console=Console(stderr=True))
        decisions = np.mean([classifier(part, self.pairs) for part in parts], axis=0)
        return evaluate_decisions(
            self.faces.mark_refused(decisions, self.pairs.pairing), self.pairs
        )


def generate_sift_rows(lfw: Path, source: FaceSource) -> Iterator[Row]:
    sift = View2Features.extract(
        lfw, source, lambda f: compute_point_descriptors(warp_to_grey(f)), "SIFT points", ""
    )
    whole = sift.reduce_dimensions(parts=1)
    by_point = sift.reduce_dimensions(parts=sift.faces.values.shape[1])
    yield Row(
        "Global, logistic",
        "",
        format_accuracy(sift.evaluate_classifier(whole, cross_validate_logistic)),
    )
    yield Row(
        "Global, RBF SVM",
        "80.35",
        format_accuracy(sift.evaluate_classifier(whole, cross_validate_rbf_svm)),
    )
    yield Row(
        "Local, logistic",
        "",
        format_accuracy(sift.evaluate_classifier(by_point, cross_validate_logistic)),
    )
    yield Row(
        "Local, RBF SVM",
        "83.07 (best: 86.08)",
        format_accuracy(sift.evaluate_classifier(by_point, cross_validate_rbf_svm)),
    )
    for count in _TRAINING_PAIRS:
        outcome = sift.evaluate_classifier(
            whole, partial(cross_validate_logistic, sampled_count=count)
        )
        yield Row(f"Global, logistic, {count:,} drawn training pairs", "", format_accuracy(outcome))


def generate_embedding_rows(embedded: View2Features, title: str) -> Iterator[Row]:
    pairs = embedded.pairs
    cosines = pairs.pairing.compute_products(normalise_rows(embedded.faces.values)[:, None])[0]
    plain = evaluate_scores(embedded.faces.mark_refused(cosines, pairs.pairing), pairs)
    yield Row(f"{title}, cosine", "", format_accuracy(plain))
    vectors = embedded.reduce_dimensions(parts=1, whitening=0)
    for name, classifier in (
        ("logistic", cross_validate_logistic),
        ("RBF SVM", cross_validate_rbf_svm),
    ):
        outcome = embedded.evaluate_classifier(vectors, classifier)
        yield Row(f"{title}, second-order {name}", "", format_accuracy(outcome))
