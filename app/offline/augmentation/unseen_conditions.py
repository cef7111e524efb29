"""Degradations that neither training nor calibration uses, for measuring generalisation."""

import cv2
import numpy as np
from numpy.random import Generator

from app.arrays import Floats, Pixels
from app.faces.align import measure_face_scale
from app.offline.augmentation.degradations import (
    Degradation,
    apply_overlay,
    blur_image,
    clip_to_pixels,
    create_overlay,
)


def draw_face_paint(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    overlay = create_overlay()
    for _ in range(4):
        stroke = rng.integers((10, 25), (86, 105), (3, 2)).astype(np.int32)
        cv2.polylines(overlay, [stroke], False, rng.integers(1, 255, 3).tolist(), 4)
    return apply_overlay(pixels, points, overlay, rng.uniform(0.5, 0.9))


def simulate_photocopy(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    grey = pixels.mean(axis=2)
    threshold = np.quantile(grey, rng.uniform(0.3, 0.55))
    return clip_to_pixels(np.dstack([255.0 * (grey > threshold)] * 3))


def apply_impulse_noise(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    density = rng.uniform(0.02, 0.12)
    uniform = np.random.default_rng(int(pixels.sum())).random((*pixels.shape[:2], 1))
    return np.where(uniform < density, np.uint8(255) * (uniform < density / 2), pixels)


def apply_reflection(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    """Bright rectangles, as reflected by glass in front of the face."""
    overlay = create_overlay()
    for _ in range(5):
        pane = rng.integers((-10, 0, 8, 8), (90, 105, 45, 45)).tolist()
        cv2.rectangle(overlay, pane, rng.integers(120, 255, 3).tolist(), -1)
    mirrored = apply_overlay(np.zeros_like(pixels), points, overlay, rng.uniform(0.15, 0.4))
    softened = blur_image(mirrored, rng.uniform(0.5, 3) * measure_face_scale(points))
    return clip_to_pixels(0.8 * pixels + softened)


def apply_zoom_blur(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    """The mean of 7 frames over a zoom and a rotation about the face."""
    centre = (points.mean(axis=0) + rng.normal(0, 8, 2) * measure_face_scale(points)).tolist()
    degrees, zoom = rng.normal(0, 3), rng.uniform(0.03, 0.1)
    transforms = (
        cv2.getRotationMatrix2D(centre, degrees * t, 1 + zoom * t) for t in np.linspace(-1, 1, 7)
    )
    frames = [cv2.warpAffine(pixels, affine, pixels.shape[1::-1]) for affine in transforms]
    return clip_to_pixels(np.mean(np.stack(frames), axis=0))


def apply_coloured_light(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    return clip_to_pixels(pixels[..., rng.permutation(3)] * rng.permutation([1.2, 0.7, 0.15]))


UNSEEN_CONDITIONS: dict[str, Degradation] = {
    "face paint": draw_face_paint,
    "photocopy": simulate_photocopy,
    "speckles": apply_impulse_noise,
    "reflection": apply_reflection,
    "zoom blur": apply_zoom_blur,
    "coloured light": apply_coloured_light,
}
