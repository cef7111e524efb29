"""The faces that methods are fitted on, detected by the serving pipeline."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator
from rich.progress import track

from app.errors import LarkfaceError, NoFace
from app.faces.face import Face, FaceChoice
from app.faces.find import FaceFinder
from app.offline.augmentation.accessories import ACCESSORIES
from app.offline.augmentation.degradations import Degradation, choose_degradation
from app.offline.augmentation.effects import ALL_DEGRADATIONS, INCONSPICUOUS_DEGRADATIONS
from app.offline.datasets.splits import Photo

OLDER_MIN_AGE = 50
# Older faces are rare in the negative set, so without oversampling their score offsets are too low.
_EXTRA_COPIES_PER_OLDER_FACE = 4


@dataclass(frozen=True)
class Sample:
    face: Face
    subject: str | None
    group: str
    age: int | None = None
    source: str = ""
    """Identifies the photo. A degraded copy has the source of its original."""


@dataclass(frozen=True)
class TrainingSet:
    labelled: list[Sample]
    """Faces whose subject is known."""
    impostors: list[Face]
    """Faces of subjects who are not among those to be verified."""
    degraded_impostors: list[Face]

    @property
    def negatives(self) -> list[Face]:
        return self.impostors + self.degraded_impostors


Fitter = Callable[[TrainingSet, Path], None]
"""Writes one method's files into a model directory."""


def map_in_threads[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """An ordered map with a thread per core. The face finder and the matchers release the GIL."""
    thread_count = os.process_cpu_count() or 1
    with ThreadPoolExecutor(thread_count) as pool:
        yield from pool.map(function, items, buffersize=8 * thread_count)


def find_samples(
    finder: FaceFinder, photos: list[Photo], skipped: list[str] | None = None
) -> Iterator[Sample]:
    """Each photo's central face. A photo without one is appended to `skipped`, with the error."""

    def find_sample(photo: Photo) -> Sample | str:
        try:
            face = finder.find(photo.path.read_bytes(), FaceChoice.CENTER)
        except (LarkfaceError, OSError) as error:
            return f"{photo.path}: {error}"
        return Sample(face, photo.subject, photo.group, photo.age, str(photo.path))

    results = map_in_threads(find_sample, photos)
    for result in track(results, "Finding faces", len(photos), transient=True):
        if isinstance(result, Sample):
            yield result
        elif skipped is not None:
            skipped.append(result)


def find_usable_samples(
    finder: FaceFinder, photos: list[Photo], skipped: list[str] | None = None
) -> list[Sample]:
    return [s for s in find_samples(finder, photos, skipped) if not s.face.quality.reasons]


def degrade_face(
    finder: FaceFinder, face: Face, degradation: Degradation, rng: Generator
) -> Face | None:
    """The face detected after `degradation`, or None if there is none or it fails the gate."""
    with suppress(NoFace):
        degraded = finder.find_in(degradation(face.pixels, face.points, rng), FaceChoice.CENTER)
        if not degraded.quality.reasons:
            return degraded
    return None


def make_degraded_copies(finder: FaceFinder, samples: list[Sample], seed: int) -> list[Face]:
    """One or two degraded copies of most faces, all of which pass the quality gate."""
    rng = np.random.default_rng(seed)
    older = [sample for sample in samples if sample.age and sample.age >= OLDER_MIN_AGE]
    tasks = [
        (sample, ALL_DEGRADATIONS) for sample in samples + older * _EXTRA_COPIES_PER_OLDER_FACE
    ]
    tasks += [(sample, INCONSPICUOUS_DEGRADATIONS) for sample in samples[::3]]
    return _apply_degradations(finder, tasks, rng) + make_accessory_copies(finder, samples, seed)


def make_accessory_copies(finder: FaceFinder, samples: list[Sample], seed: int) -> list[Face]:
    """Beards and headscarves raise impostor scores more than any other condition does."""
    beard, headscarf = ({name: ACCESSORIES[name]} for name in ("beard", "headscarf"))
    tasks = [(sample, beard) for sample in samples[::2]]
    tasks += [(sample, headscarf) for sample in samples[1::5]]
    return _apply_degradations(finder, tasks, np.random.default_rng([seed, 1]))


def _apply_degradations(
    finder: FaceFinder, tasks: Sequence[tuple[Sample, dict[str, Degradation]]], rng: Generator
) -> list[Face]:
    """Each sample under one of its degradations, where the result passes the quality gate."""
    generators = rng.spawn(len(tasks))

    def degrade_sample(index: int) -> Face | None:
        (sample, degradations), generator = tasks[index], generators[index]
        degradation = choose_degradation(degradations, generator)
        return degrade_face(finder, sample.face, degradation, generator)

    return [copy for copy in map_in_threads(degrade_sample, range(len(tasks))) if copy]
