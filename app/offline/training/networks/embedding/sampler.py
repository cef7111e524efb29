"""Training examples: the teacher labels a clean face, and the student sees a degraded copy."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from app.arrays import Floats, Pixels
from app.descriptors import pooled
from app.descriptors.deep import DeepModel
from app.descriptors.lark import Basis
from app.faces.landmarks import Landmarker
from app.faces.points import get_five_points, transform_points
from app.faces.quality import assess_quality
from app.offline.augmentation import degradations
from app.offline.augmentation.accessories import ACCESSORIES
from app.offline.augmentation.degradations import choose_degradation
from app.offline.augmentation.distortions import DISTORTIONS, sample_shear
from app.offline.augmentation.effects import ALL_DEGRADATIONS, INCONSPICUOUS_DEGRADATIONS, OVERLAYS
from app.offline.datasets.landmark_labels import LabelledFace
from app.offline.training.networks.embedding.blend import generate_blends, mirror_face

REAL_PROBABILITY = 0.4
"""The rest are blends. At higher values the network memorises the real faces."""
COPIES_PER_LABEL = 2
_KEEP_REFUSED_PROBABILITY = 0.2
# Distortions resemble differences between subjects, so they need many examples.
_SHEAR_PROBABILITY, _DISTORTION_PROBABILITY = 0.05, 0.16
# Calibration tests `ACCESSORIES` as conditions that the network has not seen.
_DEGRADATIONS, _INCONSPICUOUS = (
    {name: each for name, each in table.items() if name not in ACCESSORIES}
    for table in (ALL_DEGRADATIONS, INCONSPICUOUS_DEGRADATIONS)
)


class Example(NamedTuple):
    halves: Pixels
    embedding: Floats
    has_overlay: bool


def _compute_weight(face: LabelledFace) -> float:
    """Favours sharp and near-frontal faces, which callers mostly send."""
    grey = pooled.normalise_grey(np.asarray(cv2.resize(face.pixels, (96, 112)), np.uint8))
    detail = float(np.abs(cv2.Laplacian(grey, -1)).mean())
    return min(detail, 14) / (1 + (face.yaw / 30) ** 4) * (3 if face.group == "LFW" else 1)


def augment_face(face: LabelledFace, rng: Generator) -> tuple[Pixels, Floats, bool]:
    """The transformed and degraded pixels, their landmarks, and whether they have an overlay."""
    height, width = face.pixels.shape[:2]
    zoom = rng.uniform(0.9, 1.25)
    affine = np.asarray(cv2.getRotationMatrix2D((0, 0), rng.normal(0, 4), zoom), float)
    if rng.random() < _SHEAR_PROBABILITY:
        affine[:, :2] = sample_shear(rng) @ affine[:, :2]
    extent = np.abs(affine[:, :2]) @ (width, height)
    affine[:, 2] = (extent - affine[:, :2] @ (width, height)) / 2
    size = (round(extent[0]), round(extent[1]))
    warped = cv2.warpAffine(face.pixels, affine, size, borderMode=cv2.BORDER_REFLECT)
    points = transform_points(face.points, affine.astype(np.float32))
    pixels = degradations.jitter_exposure(np.asarray(warped, np.uint8), rng)
    if rng.random() < _DISTORTION_PROBABILITY:
        pixels = choose_degradation(DISTORTIONS, rng)(pixels, points, rng)
    count = rng.choice(3, p=[0.7, 0.27, 0.03])
    selected = [choose_degradation(_DEGRADATIONS, rng) for _ in range(count)]
    if rng.random() < 0.34:
        selected.append(choose_degradation(_INCONSPICUOUS, rng))
    if rng.random() < 0.08:
        selected.append(degradations.apply_greyscale)
    for degrade in selected:
        pixels = degrade(pixels, points, rng)
    if rng.random() < 0.12:
        pixels, points = degradations.apply_tight_crop(pixels, points, rng)
    return pixels, points, not OVERLAYS.isdisjoint(selected)


def compute_halves(pixels: Pixels, points: Floats, basis: Basis) -> Pixels:
    return pooled.split_halves(
        pooled.compute_pooled_maps(pixels, points, basis), pooled.compute_mirror_order(basis)
    )


def generate_examples(
    faces: list[LabelledFace],
    teacher: DeepModel,
    landmarker: Landmarker,
    basis: Basis,
    rng: Generator,
) -> Iterator[Example]:
    weights = np.array([_compute_weight(face) for face in faces])
    probabilities = weights / weights.sum()
    blends = generate_blends(faces, probabilities, rng)
    while True:
        for index in rng.choice(len(faces), 1000, p=probabilities):
            face = faces[index] if rng.random() < REAL_PROBABILITY else next(blends)
            face = face if rng.random() < 0.5 else mirror_face(face)
            embedding = teacher.embed(face.pixels, get_five_points(face.points))
            for _ in range(COPIES_PER_LABEL):
                pixels, points, has_overlay = augment_face(face, rng)
                fit = landmarker.refine_landmarks(pixels, points + rng.normal(0, 0.7, 2))
                # Faces that the gate refuses would waste the network's capacity.
                is_usable = not assess_quality(pixels, fit, 1).reasons
                if is_usable or rng.random() < _KEEP_REFUSED_PROBABILITY:
                    yield Example(compute_halves(pixels, fit.points, basis), embedding, has_overlay)
