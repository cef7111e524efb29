"""Section 3.5 of Seo and Milanfar, with LFW and ORL in place of the licensed FRGC."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from app.arrays import Floats, Integers
from app.descriptors.lark import fit_basis
from app.descriptors.lighting import LIGHTING_NORMALISERS
from app.descriptors.mirror import normalise_parts, split_parts
from app.descriptors.paper import (
    FACE_AREA,
    compute_histogram_parts,
    compute_lark_parts,
    warp_to_grey,
)
from app.matchers.scoring.mcs import compute_mcs_scores
from app.matchers.scoring.pairing import Grid
from app.offline.calibration.rates import REFUSED, compute_error_curve, interpolate_fnmr
from app.offline.datasets.pairs import number_subjects
from app.offline.datasets.splits import (
    Photo,
    limit_per_subject,
    list_lfw_reporting,
    list_subject_photos,
    split_lfw_training,
)
from app.offline.evaluation.served import FaceSource
from app.offline.evaluation.tables.document import Row
from app.offline.training.fit_scorers import BASIS_FACE_COUNT, fit_ksr

_FMR = 0.001
_PAPER_ON_FRGC = {"LARK": "75.6", "LBP": "57", "Grey values": "39"}


class _FaceSet:
    def __init__(self, photos: list[Photo], source: FaceSource, name: str) -> None:
        self.crops = source.extract([photo.path for photo in photos], warp_to_grey, name)
        self.subjects: Integers = number_subjects([str(photo.subject) for photo in photos])

    def compute_descriptors(self, describe: Callable[[Floats], Floats], lighting: str) -> Floats:
        return np.stack(
            [
                normalise_parts(describe(LIGHTING_NORMALISERS[lighting](g)))
                for g in self.crops.values
            ]
        )

    def format_match_rate(self, scores: Floats) -> str:
        """The percentage of genuine pairs that match at the FMR, over all pairs of photos."""
        first, second = np.triu_indices(len(scores), 1)
        usable = self.crops.usable
        pair_scores = np.where(usable[first] & usable[second], scores[first, second], REFUSED)
        same = self.subjects[first] == self.subjects[second]
        curve = compute_error_curve(pair_scores[same], pair_scores[~same])
        return f"{100 * (1 - interpolate_fnmr(curve, _FMR)):.1f}"


def _select_repeated_subjects(photos: list[Photo], max_count: int) -> list[Photo]:
    counts = Counter(photo.subject for photo in photos)
    return limit_per_subject([photo for photo in photos if counts[photo.subject] > 1], max_count)


def _compute_grey_parts(grey: Floats) -> Floats:
    centred = (grey[FACE_AREA] - grey[FACE_AREA].mean())[::2, :, None]
    return split_parts(centred, centred[:, ::-1])


def _disable_mirror(parts: Floats) -> Floats:
    """The whole descriptor as an even part, which is invariant under mirroring."""
    whole = parts.reshape(len(parts), 1, -1)
    return np.concatenate([whole, np.zeros_like(whole)], axis=1)


def generate_ksr_rows(lfw: Path, orl: Path, source: FaceSource) -> Iterator[Row]:
    training = _FaceSet(
        _select_repeated_subjects(split_lfw_training(lfw).fitting, 8), source, "KSR training faces"
    )
    tests = [
        _FaceSet(_select_repeated_subjects(list_lfw_reporting(lfw), 4), source, "LFW test faces"),
        _FaceSet(list_subject_photos(orl), source, "ORL"),
    ]
    usable = training.crops.usable

    def format_cell(scores: Iterator[Floats]) -> str:
        return " / ".join(test.format_match_rate(s) for test, s in zip(tests, scores, strict=True))

    def evaluate_ksr(train: Floats, *tested: Floats) -> str:
        regression = fit_ksr(train[usable], training.subjects[usable])
        return format_cell(rows @ rows.T for rows in map(regression.embed, tested))

    def evaluate_mcs(tested: list[Floats], mirror: bool) -> str:
        return format_cell(
            compute_mcs_scores(np.concatenate([p, p]), Grid(len(p)), mirror) for p in tested
        )

    for lighting, normalise_lighting in LIGHTING_NORMALISERS.items():
        basis = fit_basis(
            [normalise_lighting(grey) for grey in training.crops.values[usable][:BASIS_FACE_COUNT]]
        )
        descriptors: dict[str, Callable[[Floats], Floats]] = {
            "LARK": partial(compute_lark_parts, basis=basis),
            "LBP": lambda grey: compute_histogram_parts(grey[FACE_AREA], "lbp")["lbp_sqrt"],
            "Grey values": _compute_grey_parts,
        }
        suffix = "" if lighting == "none" else f", {lighting}"
        for name, describe in descriptors.items():
            sets = [faces.compute_descriptors(describe, lighting) for faces in (training, *tests)]
            if name == "LARK":
                plain, mirrored = (evaluate_mcs(sets[1:], mirror) for mirror in (False, True))
                yield Row(f"LARK, untrained{suffix}", "", plain, "", mirrored)
            paper = f"{_PAPER_ON_FRGC[name]} (FRGC)" if lighting == "self-quotient" else ""
            plain = evaluate_ksr(*map(_disable_mirror, sets))
            yield Row(f"{name}, KSR{suffix}", paper, plain, "", evaluate_ksr(*sets))
