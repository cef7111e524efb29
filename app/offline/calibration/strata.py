"""Strata: sets of impostors who share a group, an age, a pose or a capture condition."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle

import numpy as np
from numpy.random import Generator
from rich.progress import track

from app.arrays import Floats, Pixels
from app.faces.face import Face
from app.faces.find import FaceFinder
from app.matchers.method import Matcher
from app.matchers.outlier_penalty import measure_eye_brightness
from app.offline.augmentation.accessories import CALIBRATION_ONLY_DEGRADATIONS
from app.offline.augmentation.degradations import Degradation, apply_tight_crop
from app.offline.augmentation.effects import ALL_DEGRADATIONS
from app.offline.datasets.samples import OLDER_MIN_AGE, Sample, degrade_face, map_in_threads

VARIANT_COUNT = 15
"""Random variants of each condition: one for each group of the public calibration set.

Scores vary more between variants than between faces, so many small blocks beat a few large ones.
"""


def _crop_tightly(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    return apply_tight_crop(pixels, points, rng)[0]


CONDITIONS: dict[str, Degradation] = (
    ALL_DEGRADATIONS | CALIBRATION_ONLY_DEGRADATIONS | {"tight crop": _crop_tightly}
)


def _is_frontal(face: Face) -> bool:
    measures = face.quality.measures
    facing = max(measures["yaw_degrees"], measures["pitch_degrees"]) < 15
    return facing and not face.quality.enrolment_reasons


PEERS: dict[str, Callable[[int, Face], bool]] = {
    "under 30": lambda age, _: age < 30,
    f"30 to {OLDER_MIN_AGE - 1}": lambda age, _: 30 <= age < OLDER_MIN_AGE,
    f"{OLDER_MIN_AGE} or older": lambda age, _: age >= OLDER_MIN_AGE,
    "under 30, posed": lambda age, face: age < 30 and _is_frontal(face),
    "turned aside": lambda _, face: face.quality.measures["yaw_degrees"] > 30,
    "dark eyes": lambda _, face: measure_eye_brightness(face) < 0.4,
}
"""A deployment's subjects are often more homogeneous than a demographic group."""


_ROWS_PER_PRODUCT = 500


@dataclass(frozen=True)
class Block:
    """Faces that passed the quality gate, with their templates."""

    samples: list[Sample]
    templates: dict[str, Floats]
    """By method: a row per sample."""

    def select(self, predicate: Callable[[Sample], object]) -> Block:
        rows = [index for index, sample in enumerate(self.samples) if predicate(sample)]
        templates = {name: each[rows] for name, each in self.templates.items()}
        return Block([self.samples[row] for row in rows], templates)

    def split_by_group(self) -> dict[str, Block]:
        groups = sorted({sample.group for sample in self.samples})
        return {group: self.select(partial(_is_in_group, group)) for group in groups}


def _is_in_group(group: str, sample: Sample) -> bool:
    return sample.group == group


Pairs = Sequence[tuple[Block, Block]]
"""Each face of a first block is compared with each of its second, which may be the same block."""


def embed_samples(samples: Iterable[Sample], matchers: Mapping[str, Matcher]) -> Block:
    usable = [sample for sample in samples if not sample.face.quality.reasons]
    faces = [sample.face for sample in usable]
    templates = {
        name: np.reshape(list(map_in_threads(each.embed, faces)), (-1, each.template_size))
        for name, each in matchers.items()
    }
    return Block(usable, templates)


def score_pairs(pairs: Pairs, name: str, matcher: Matcher) -> tuple[Floats, Floats]:
    """Genuine and impostor scores. No photo is compared with itself or its own degraded copy."""
    genuine, impostor = [np.empty(0, np.float32)], [np.empty(0, np.float32)]
    for probes, references in pairs:
        count, samples = len(probes.samples), probes.samples + references.samples
        sources = np.unique([each.source for each in samples], return_inverse=True)[1]
        labels = [each.subject or each.source for each in samples]
        subjects = np.unique(labels, return_inverse=True)[1]
        for start in range(0, count if references.samples else 0, _ROWS_PER_PRODUCT):
            rows = slice(start, min(start + _ROWS_PER_PRODUCT, count))
            scores = matcher.compute_scores(
                probes.templates[name][rows], references.templates[name]
            )
            differences = sources[rows, None] - sources[count:]
            counted = differences < 0 if probes is references else differences != 0
            same = subjects[rows, None] == subjects[count:]
            genuine.append(scores[counted & same])
            impostor.append(scores[counted & ~same])
    return np.concatenate(genuine), np.concatenate(impostor)


def pair_within(blocks: Iterable[Block]) -> Pairs:
    return [(block, block) for block in blocks]


def select_peers(block: Block, name: str) -> list[Block]:
    """The real photos in `PEERS[name]`, by group. A sample of unknown age is left out."""
    peers = block.select(lambda each: each.age and PEERS[name](each.age, each.face))
    return list(peers.split_by_group().values())


@dataclass(frozen=True)
class Condition:
    name: str
    variants: list[tuple[Block, Block]]
    """For each variant: the degraded faces, and all plain faces of their group."""
    photo_count: int
    """Refused photos included."""

    @property
    def both_degraded(self) -> Pairs:
        return pair_within(degraded for degraded, _ in self.variants)


def apply_conditions(
    finder: FaceFinder,
    plain: Block,
    conditions: Mapping[str, Degradation],
    matchers: Mapping[str, Matcher],
    faces_per_variant: int,
    seed: int,
) -> Iterator[Condition]:
    """Within a variant, all photos get the same degradation parameters and are of one group.

    A shared condition and a shared group both raise impostor scores, and their effects add.
    """
    rng = np.random.default_rng(seed)
    groups = cycle(plain.split_by_group().values())

    def degrade_sample(
        degradation: Degradation, variant_seed: int, sample: Sample
    ) -> Sample | None:
        face = degrade_face(finder, sample.face, degradation, np.random.default_rng(variant_seed))
        return replace(sample, face=face) if face else None

    for name, degradation in track(conditions.items(), "Degrading", transient=True):
        variants, photo_count = [], 0
        for _ in range(VARIANT_COUNT):
            group, variant_seed = next(groups), int(rng.integers(1 << 32))
            indices = rng.permutation(len(group.samples))[:faces_per_variant]
            originals = [group.samples[index] for index in indices]
            copies = map_in_threads(partial(degrade_sample, degradation, variant_seed), originals)
            variants.append((embed_samples(filter(None, copies), matchers), group))
            photo_count += len(originals)
        yield Condition(name, variants, photo_count)
