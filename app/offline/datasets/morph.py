"""Morphs: averages of faces, which score high against many subjects and must not match them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import cv2
import numpy as np
from numpy.random import Generator

from app.arrays import Pixels
from app.errors import NoFace
from app.faces.align import MEAN_SHAPE, compute_spline_matrix, estimate_similarity_transform
from app.faces.face import Face, FaceChoice
from app.faces.find import FaceFinder
from app.faces.points import transform_points
from app.offline.augmentation.degradations import clip_to_pixels
from app.offline.datasets.samples import Sample

_SIDE, _GRID_SIDE = 160, 20
_SHAPE = 1.2 * (MEAN_SHAPE - MEAN_SHAPE.mean(axis=0)) + np.float32(_SIDE / 2)
_SPLINE_UNIT = 43.0
"""The eye distance of `_SHAPE`."""
_MAX_YAW_DEGREES = 20
_FACES_PER_MORPH, _SAMPLES_PER_MORPH = (4, 16), 20


def average_faces(faces: Sequence[Face]) -> Pixels:
    """The faces warped to their mean shape, and averaged."""
    aligned = [
        transform_points(face.points, estimate_similarity_transform(face.points, _SHAPE))
        for face in faces
    ]
    axis = (np.arange(_GRID_SIDE) + 0.5) * _SIDE / _GRID_SIDE - 0.5
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    spline = compute_spline_matrix(np.mean(aligned, axis=0) / _SPLINE_UNIT, grid / _SPLINE_UNIT)
    total = np.zeros((_SIDE, _SIDE, 3), np.float32)
    for face in faces:
        sources = cv2.resize((spline @ face.points).reshape(_GRID_SIDE, -1, 2), (_SIDE, _SIDE))
        total += cv2.remap(face.pixels, sources, None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
    return clip_to_pixels(total / len(faces))


def generate_morphs(
    finder: FaceFinder, samples: list[Sample], face_count: int, count: int, rng: Generator
) -> Iterator[Sample]:
    """Up to `count` morphs, each of `face_count` near-frontal faces of one group."""
    frontal = [s for s in samples if s.face.quality.measures["yaw_degrees"] < _MAX_YAW_DEGREES]
    groups = sorted({sample.group for sample in frontal})
    for index in range(count if groups else 0):
        group = groups[index % len(groups)]
        members = [sample.face for sample in frontal if sample.group == group]
        pixels = average_faces([members[i] for i in rng.permutation(len(members))[:face_count]])
        with suppress(NoFace):
            face = finder.find_in(pixels, FaceChoice.CENTER)
            yield Sample(face, None, group, source=f"average {index} of {face_count}")


def make_morph_negatives(finder: FaceFinder, samples: list[Sample], seed: int) -> list[Face]:
    """Morphs resemble each other, so those in the negative set raise any morph's score offset."""
    rng, count = np.random.default_rng(seed), len(samples) // _SAMPLES_PER_MORPH
    return [
        morph.face
        for face_count in _FACES_PER_MORPH
        for morph in generate_morphs(finder, samples, face_count, count, rng)
        if not morph.face.quality.reasons
    ]
