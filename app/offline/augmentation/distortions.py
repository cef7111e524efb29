"""Geometric distortions. They move the landmarks by a few pixels.

Templates encode a face's proportions, so a shared distortion raises an impostor pair's score.
"""

import cv2
import numpy as np
from numpy.random import Generator

from app.arrays import Floats, Pixels
from app.faces.align import (
    HEIGHT,
    MEAN_SHAPE,
    WIDTH,
    estimate_similarity_transform,
    measure_face_scale,
)
from app.faces.points import get_five_points
from app.offline.augmentation.degradations import Degradation, clip_to_pixels, get_pixel_coordinates


def _compute_offsets(pixels: Pixels, centre: Floats) -> Floats:
    """From `centre` to each pixel, as (height, width, 2)."""
    return get_pixel_coordinates(pixels) - centre.astype(np.float32)


def _compute_squared_norms(offsets: Floats) -> Floats:
    return offsets[..., :1] ** 2 + offsets[..., 1:] ** 2


def _remap_pixels(pixels: Pixels, shifts: Floats) -> Pixels:
    sources = (get_pixel_coordinates(pixels) + shifts).astype(np.float32)
    remapped = cv2.remap(pixels, sources, None, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
    return clip_to_pixels(remapped)


def apply_lens_distortion(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    """Radial distortion: barrel, as from a peephole or a close camera, or pincushion."""
    scale = measure_face_scale(points)
    offsets = _compute_offsets(pixels, points.mean(axis=0) + rng.normal(0, 5, 2) * scale)
    radius = np.sqrt(_compute_squared_norms(offsets)) / (rng.uniform(45, 75) * scale)
    strength = rng.uniform(0.15, 0.45) * rng.choice([1, 1, -0.6]).item()
    return _remap_pixels(pixels, offsets * (np.clip(radius, 0.05, 1) ** strength - 1))


def apply_perspective(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    """Keystone distortion, as from a camera held low or high, or a tilted card."""
    offsets, angle = _compute_offsets(pixels, points.mean(axis=0)), rng.normal(0, 0.5)
    tilt = rng.choice([-1, 1]) * rng.uniform(0.001, 0.0045) / measure_face_scale(points)
    depth = 1 + offsets @ (tilt * np.array([[np.sin(angle)], [np.cos(angle)]], np.float32))
    return _remap_pixels(pixels, offsets * (1 / np.maximum(depth, 0.2) - 1))


def apply_reshaping(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    """A selfie app's larger eyes, smaller nose and slimmer jaw."""
    left_eye, right_eye, nose, *mouth = get_five_points(points)
    eye_magnification = rng.uniform(0, 0.28)
    parts = (
        (left_eye, eye_magnification, 14),
        (right_eye, eye_magnification, 14),
        (nose, -rng.uniform(0, 0.2) * np.array([1, rng.random()], np.float32), 14),
        (np.mean(mouth, axis=0), -rng.uniform(0, 0.18) * np.array([1, 0], np.float32), 40),
    )
    shifts = np.zeros((*pixels.shape[:2], 2), np.float32)
    for centre, magnification, radius in parts:
        offsets = _compute_offsets(pixels, centre)
        exponent = -_compute_squared_norms(offsets) / (radius * measure_face_scale(points)) ** 2
        shifts -= magnification * offsets * np.exp(exponent)
    return _remap_pixels(pixels, shifts)


def apply_elastic_warp(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    """A smooth random displacement field, a proxy for unmodelled distortions."""
    knots = rng.normal(0, rng.uniform(0.6, 1.5), (rng.integers(2, 11), rng.integers(1, 8), 2))
    knots *= measure_face_scale(points)
    field = cv2.resize(knots, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    to_image, size = estimate_similarity_transform(MEAN_SHAPE, points), pixels.shape[1::-1]
    shifts = cv2.warpAffine(field, to_image, size, borderMode=cv2.BORDER_REPLICATE)
    return _remap_pixels(pixels, np.asarray(shifts, np.float32))


def apply_ripple(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    """A displacement that is sinusoidal in y, as from a curled print or a rolling shutter."""
    down = _compute_offsets(pixels, points.mean(axis=0))[..., 1:] / measure_face_scale(points)
    waves = np.sin(down / rng.uniform((4, 6), 16) + rng.uniform(0, 2 * np.pi, 2))
    return _remap_pixels(pixels, waves * rng.uniform(0.5, 2, 2) * measure_face_scale(points))


def sample_shear(rng: Generator) -> Floats:
    """A wrong aspect ratio, or a print seen from an angle, as a (2, 2) matrix."""
    x_scale = np.exp(rng.choice([-1, 1]) * rng.uniform(0.06, 0.21))
    return np.array([[x_scale, rng.normal(0, 0.08)], [0, 1 / x_scale]])


def apply_shear(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    shear, centre = sample_shear(rng), points.mean(axis=0)
    affine = np.column_stack([shear, centre - shear @ centre])
    return clip_to_pixels(cv2.warpAffine(pixels, affine, pixels.shape[1::-1]))


DISTORTIONS: dict[str, Degradation] = {
    "lens": apply_lens_distortion,
    "perspective": apply_perspective,
    "reshaped": apply_reshaping,
    "wobble": apply_elastic_warp,
}
