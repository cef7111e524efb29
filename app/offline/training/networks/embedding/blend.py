"""Synthetic identities, blended from the facial parts of several donors.

A student matches its teacher only near its examples. Each blend is a new identity.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist

from app.arrays import Floats, Pixels
from app.faces.align import (
    EYE_DISTANCE,
    compute_spline_matrix,
    estimate_similarity_transform,
    measure_face_scale,
)
from app.faces.points import MIRROR_ORDER, NAMES, OUTLINE, transform_points
from app.offline.augmentation.degradations import clip_to_pixels
from app.offline.datasets.landmark_labels import LabelledFace

DONOR_COUNT = 3
_YAW_BIN_DEGREES = 9
_COLLAGE_PROBABILITY = 0.5
_FACES_PER_AVERAGE = 60
_GRID_SIDE = 20
_PARTS = ("eye", "brow", "nose")
# The mouth and the outline follow.
_PART_COUNT = len(_PARTS) + 2
_PART_OF_POINT = np.array(
    [
        4 if outline else next((i for i, part in enumerate(_PARTS) if part in name), 3)
        for name, outline in zip(NAMES, OUTLINE, strict=True)
    ]
)


def mirror_face(face: LabelledFace) -> LabelledFace:
    points = face.points[MIRROR_ORDER] * (-1, 1) + (face.pixels.shape[1] - 1, 0)
    pixels = np.asarray(cv2.flip(face.pixels, 1), np.uint8)
    return replace(face, pixels=pixels, points=points.astype(np.float32), yaw=-face.yaw)


def _get_yaw_bin(face: LabelledFace) -> int:
    return int(abs(face.yaw) // _YAW_BIN_DEGREES)


def _estimate_lighting(pixels: Pixels) -> Floats:
    small = cv2.resize(pixels, (_GRID_SIDE, _GRID_SIDE)).astype(np.float32)
    return np.asarray(cv2.GaussianBlur(small, (0, 0), 2.0), np.float32) + 8


def _mix_faces(donors: list[LabelledFace], part_weights: Floats) -> LabelledFace:
    """`part_weights` is (parts, donors), with rows that sum to 1. Lighting is the first donor's."""
    host = donors[0]
    height, width = host.pixels.shape[:2]
    point_weights = part_weights[_PART_OF_POINT]
    shapes = np.stack(
        [
            transform_points(d.points, estimate_similarity_transform(d.points, host.points))
            for d in donors
        ]
    )
    points = np.einsum("pd,dpx->px", point_weights, shapes)

    cells = (np.arange(_GRID_SIDE) + 0.5) / _GRID_SIDE
    grid = np.stack(np.meshgrid(cells * width, cells * height), axis=-1).reshape(-1, 2) - 0.5
    unit = EYE_DISTANCE * measure_face_scale(points)
    spline = compute_spline_matrix(points / unit, grid / unit)
    inverse = 1 / (cdist(grid / unit, points / unit, "sqeuclidean") + 0.02)
    proximity = inverse * inverse * inverse
    weights = (proximity @ point_weights / proximity.sum(axis=1, keepdims=True)).astype(np.float32)

    warped: list[Any] = []
    for donor in donors:
        sources = cv2.resize(
            (spline @ donor.points).reshape(_GRID_SIDE, _GRID_SIDE, 2), (width, height)
        )
        warped.append(
            cv2.remap(donor.pixels, sources, None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
        )
    lighting = _estimate_lighting(warped[0])
    total = np.zeros((height, width, 3), np.float32)
    for image, weight in zip(warped, weights.T, strict=True):
        gain = weight.reshape(_GRID_SIDE, _GRID_SIDE, 1) * lighting / _estimate_lighting(image)
        total += image * cv2.resize(gain, (width, height))
    return replace(host, pixels=clip_to_pixels(total), points=points.astype(np.float32))


def _match_yaw_sign(host: LabelledFace, donor: LabelledFace) -> LabelledFace:
    return donor if donor.yaw * host.yaw >= 0 else mirror_face(donor)


def _average_faces(faces: list[LabelledFace]) -> LabelledFace:
    donors = [_match_yaw_sign(faces[0], face) for face in faces]
    return _mix_faces(donors, np.full((_PART_COUNT, len(donors)), 1 / len(donors)))


def _make_collage(donors: list[LabelledFace], rng: Generator) -> LabelledFace:
    """Each part mostly from one donor."""
    return _mix_faces(donors, rng.dirichlet(np.full(len(donors), 0.2), _PART_COUNT))


def _make_mixture(
    donors: list[LabelledFace], average: LabelledFace, rng: Generator
) -> LabelledFace:
    """Each part from all donors.

    The squared weights sum to 1, which preserves the variance around `average`.
    """
    weights = np.sqrt(rng.dirichlet(np.full(len(donors), 0.6), _PART_COUNT))
    weights = np.column_stack([weights, 1 - weights.sum(axis=1)])
    return _mix_faces([*donors, _match_yaw_sign(donors[0], average)], weights)


def generate_blends(
    faces: list[LabelledFace], probabilities: Floats, rng: Generator
) -> Iterator[LabelledFace]:
    """Blends of donors with similar yaw, mostly from one group."""
    clusters: dict[tuple[int, str], list[int]] = defaultdict(list)
    for index, face in enumerate(faces):
        for group in (face.group, "any"):
            clusters[_get_yaw_bin(face), group].append(index)
    averages = {
        key: _average_faces(
            [
                faces[i]
                for i in sorted(members, key=lambda i: -probabilities[i])[:_FACES_PER_AVERAGE]
            ]
        )
        for key, members in clusters.items()
    }
    while True:
        for index in rng.choice(len(faces), 1000, p=probabilities):
            host = faces[index]
            yaw_bin = _get_yaw_bin(host)
            donors = [host]
            for _ in range(DONOR_COUNT - 1):
                group = host.group if rng.random() < 0.7 else "any"
                pool = clusters[yaw_bin, group]
                # The more probable of two candidates, which favours sharp donors.
                drawn = (pool[i] for i in rng.integers(len(pool), size=2))
                donor = faces[max(drawn, key=probabilities.__getitem__)]
                donors.append(_match_yaw_sign(host, donor))
            if rng.random() < _COLLAGE_PROBABILITY:
                yield _make_collage(donors, rng)
            else:
                yield _make_mixture(donors, averages[yaw_bin, host.group], rng)
