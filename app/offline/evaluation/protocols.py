"""Seo and Milanfar's protocols, on the centre of LFW's photos with no further alignment."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from app.arrays import Flags, Floats
from app.descriptors.lark import Basis, compute_lark_features, fit_basis
from app.descriptors.mirror import normalise_parts
from app.descriptors.paper import (
    HISTOGRAMS,
    LOGISTIC_C,
    apply_logistic,
    compute_histogram_parts,
    split_map_parts,
)
from app.errors import DatasetError, UnsupportedImage
from app.imaging.photo import Photo
from app.matchers.scoring.fusion import compute_fusion_scores
from app.matchers.scoring.mcs import compute_mcs_scores
from app.matchers.scoring.oss import NegativeSet, compute_oss_scores
from app.matchers.scoring.pairing import Listed
from app.offline.calibration.rates import (
    REFUSED,
    Accuracy,
    cross_validate,
    cross_validate_accuracy,
    summarise_decisions,
)
from app.offline.datasets.pairs import PairList
from app.offline.datasets.splits import list_subject_photos
from app.offline.evaluation.extraction import PhotoFeatures, extract_features
from app.offline.training.fit_scorers import BASIS_FACE_COUNT, fit_linear_svm, fit_negative_set

LFW_SIZE = (250, 250)
_CROP = np.s_[33:217, 76:173]
_SAMPLING_STEP = 3

FoldScores = list[list[Floats]]
"""For each test fold, one or more scores of every pair."""


class Outcome(NamedTuple):
    scores: Floats
    """Each pair's score from the run in which its fold was the test fold."""
    accuracy: Accuracy


def crop_centre(data: bytes) -> Floats:
    """The paper's 184 rows by 97 columns."""
    photo = Photo.from_bytes(data)
    image = Image.fromarray(photo.read_view(photo.frame, 1).pixels)
    if image.size != LFW_SIZE:
        raise UnsupportedImage(
            f"This protocol takes LFW's photos of 250 x 250 pixels, not {image.size}."
        )
    return np.asarray(image.convert("L"), np.float32)[_CROP].copy()


def list_unpaired_photos(directory: Path, pairs: PairList) -> list[Path]:
    """The photos of the subjects that are in no pair."""
    paired = {photo.parent.name for photo in pairs.photos}
    others = [photo.path for photo in list_subject_photos(directory) if photo.subject not in paired]
    if not others:
        raise DatasetError(f"{directory} needs photos of people who are in no pair, to fit a PCA.")
    return others


def evaluate_scores(scores: Floats, pairs: PairList) -> Outcome:
    return Outcome(scores, cross_validate_accuracy(scores, pairs.same, pairs.folds))


def evaluate_decisions(scores: Floats, pairs: PairList) -> Outcome:
    """The outcome of classifiers that were each trained without the fold that they classified."""
    return Outcome(scores, summarise_decisions(scores, pairs.same, pairs.folds))


@dataclass(frozen=True)
class CroppedLfw:
    directory: Path
    pairs: PairList

    @cached_property
    def _basis_faces(self) -> list[Floats]:
        photos = list_unpaired_photos(self.directory, self.pairs)[:BASIS_FACE_COUNT]
        crops = extract_features(photos, crop_centre, "Faces for the PCA basis")
        return list(crops.values[crops.usable])

    def extract_descriptor(
        self, descriptor: Callable[[Floats], Floats], label: str
    ) -> PhotoFeatures:
        return extract_features(
            self.pairs.photos, lambda data: descriptor(crop_centre(data)), label
        )

    def extract_lark_maps(self, window: int = 7, patch: int = 7) -> tuple[PhotoFeatures, Basis]:
        """LARK before the logistic function, at every third pixel."""
        basis = fit_basis(self._basis_faces, window=window, patch=patch)
        maps = self.extract_descriptor(
            lambda crop: compute_lark_features(crop, basis, patch=patch, c=None)[
                :, ::_SAMPLING_STEP, ::_SAMPLING_STEP
            ].copy(),
            f"LARK, window {window}, patch {patch}",
        )
        return maps, basis

    def extract_descriptors(self) -> Iterator[tuple[str, PhotoFeatures]]:
        """The parts of the eight descriptors, lazily, since each takes 0.5 GB."""
        maps, basis = self.extract_lark_maps()
        yield "lark", split_lark_parts(maps, basis, None)
        yield "lark_logistic", split_lark_parts(maps, basis)
        del maps
        for name in HISTOGRAMS:
            forms = self.extract_descriptor(
                partial(_stack_histogram_parts, name=name), name.upper()
            )
            yield name, PhotoFeatures(forms.values[:, 0], forms.refusals)
            yield f"{name}_sqrt", PhotoFeatures(forms.values[:, 1], forms.refusals)

    def evaluate_mcs(self, parts: PhotoFeatures, mirror: bool = True) -> Outcome:
        pairing = self.pairs.pairing
        scores = compute_mcs_scores(normalise_parts(parts.values), pairing, mirror)
        return evaluate_scores(parts.mark_refused(scores, pairing), self.pairs)

    def score_against_negatives(
        self,
        parts: PhotoFeatures,
        score: Callable[[Floats, Listed, NegativeSet], list[Floats]] = compute_oss_scores,
    ) -> FoldScores:
        """For each test fold, scores against the faces of the fold after it."""
        pairs, vectors = self.pairs, normalise_parts(parts.values)
        fold_scores = []
        for fold in np.unique(pairs.folds):
            photos = pairs.get_photo_indices(pairs.folds == self._get_negative_fold(fold))
            negatives = fit_negative_set(vectors[photos[parts.usable[photos]]])
            scores = score(vectors, pairs.pairing, negatives)
            fold_scores.append([parts.mark_refused(each, pairs.pairing) for each in scores])
        return fold_scores

    def score_fusion_descriptor(self, name: str, parts: PhotoFeatures) -> FoldScores:
        return self.score_against_negatives(parts, partial(compute_fusion_scores, name))

    def evaluate_svm(self, *score_groups: FoldScores) -> Outcome:
        """Each fold classified by an SVM over all the scores, trained on the eight other folds."""
        pairs = self.pairs

        def classify_fold(test: Flags) -> Floats:
            fold = pairs.folds[test][0]
            scores = np.array([each for group in score_groups for each in group[fold]])
            usable = np.isfinite(scores).all(axis=0)
            train = usable & ~test & (pairs.folds != self._get_negative_fold(fold))
            if len(set(pairs.same[train])) < 2:
                raise DatasetError("The SVM needs readable genuine and impostor training pairs.")
            svm = fit_linear_svm(list(scores[:, train]), pairs.same[train])
            return np.where(usable, svm.compute_decisions(np.where(usable, scores, 0)), REFUSED)[
                test
            ]

        return evaluate_decisions(cross_validate(classify_fold, pairs.folds), pairs)

    def _get_negative_fold(self, fold: int) -> int:
        return (fold + 1) % (int(self.pairs.folds.max()) + 1)


def split_lark_parts(
    maps: PhotoFeatures, basis: Basis, c: float | None = LOGISTIC_C
) -> PhotoFeatures:
    parts = [
        split_map_parts(each if c is None else apply_logistic(each, c), basis)
        for each in maps.values
    ]
    return PhotoFeatures(np.stack(parts), maps.refusals)


def _stack_histogram_parts(crop: Floats, name: str) -> Floats:
    return np.stack(list(compute_histogram_parts(crop, name).values()))


def run_protocol(name: str, lfw: CroppedLfw) -> tuple[Outcome, PhotoFeatures]:
    """`unsupervised`, `oss` or `fusion`, each with the mirror."""
    if name == "fusion":
        score_groups = []
        for descriptor, parts in lfw.extract_descriptors():
            score_groups.append(lfw.score_fusion_descriptor(descriptor, parts))
        return lfw.evaluate_svm(*score_groups), parts
    parts = split_lark_parts(*lfw.extract_lark_maps())
    return lfw.evaluate_svm(
        lfw.score_against_negatives(parts)
    ) if name == "oss" else lfw.evaluate_mcs(parts), parts
