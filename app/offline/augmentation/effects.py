"""Less common degradations (overlays, shadows, filters), and the sets that training samples."""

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
from app.offline.augmentation.accessories import ACCESSORIES
from app.offline.augmentation.degradations import (
    DEGRADATIONS,
    OCCLUSIONS,
    Degradation,
    apply_gain,
    apply_overlay,
    apply_side_light,
    apply_texture,
    clip_to_pixels,
    create_overlay,
    get_pixel_coordinates,
    make_ramp,
)
from app.offline.augmentation.distortions import DISTORTIONS, apply_shear
from app.offline.augmentation.occlusions import draw_spectacles


def apply_pixelation(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    factor = 1 / (rng.uniform(2.5, 7) * measure_face_scale(points))
    small = cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    return clip_to_pixels(cv2.resize(small, pixels.shape[1::-1], interpolation=cv2.INTER_NEAREST))


def apply_stripe_shadows(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    is_lit = np.sin(make_ramp(pixels, points, rng.normal(np.pi / 2, 0.4)) / rng.uniform(1.5, 5)) > 0
    return apply_gain(pixels, np.where(is_lit, 1, rng.uniform(0.3, 0.65)))


def draw_watermark(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    overlay = create_overlay()
    text = "".join(map(chr, rng.integers(33, 123, 12)))
    colour = (255, 255, 255) if rng.random() < 0.5 else rng.integers(1, 255, 3).tolist()
    size, thickness = rng.uniform(0.4, 1.1), int(rng.integers(1, 3))
    for row in range(int(rng.integers(20, 70)), 112, int(rng.integers(22, 70))):
        cv2.putText(overlay, text, (0, row), cv2.FONT_HERSHEY_SIMPLEX, size, colour, thickness)
    rotation = cv2.getRotationMatrix2D((48, 56), float(rng.choice([0, rng.uniform(-60, 60)])), 1)
    rotated = cv2.warpAffine(overlay, rotation, (WIDTH, HEIGHT), flags=cv2.INTER_NEAREST)
    return apply_overlay(pixels, points, clip_to_pixels(rotated), rng.uniform(0.25, 0.9))


def apply_sketch_filter(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    grey = pixels.mean(axis=2, dtype=np.float32) + 1
    dodged = grey / cv2.GaussianBlur(grey, (0, 0), rng.uniform(1.5, 6) * measure_face_scale(points))
    return clip_to_pixels(np.dstack([255 * dodged ** rng.uniform(1, 2.5)] * 3))


def apply_solarisation(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    return np.where(pixels > rng.uniform(0, 220), 255 - pixels, pixels)


def apply_spotlight(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    """An elliptical gain, as from a torch, a screen in the dark, a vignette or a hood."""
    angle = rng.uniform(0, np.pi)
    squared = sum(
        ((make_ramp(pixels, points, angle + quadrature) - rng.normal(0, 7)) / rng.uniform(24, 55))
        ** 2
        for quadrature in (0, np.pi / 2)
    )
    falloff, min_gain = np.exp(-(squared ** rng.choice([1, 1, 2]))), rng.uniform(0, 0.45) ** 2
    illumination = falloff if rng.random() < 0.8 else 1 - 0.8 * falloff
    return apply_gain(pixels, rng.uniform(1, 1.5) * (min_gain + (1 - min_gain) * illumination))


def _get_face_coordinates(pixels: Pixels, points: Floats) -> tuple[Floats, Floats]:
    """Each pixel's x from the warped face's midline, and y from its top edge."""
    to_face = estimate_similarity_transform(points, MEAN_SHAPE)
    coordinates = cv2.transform(get_pixel_coordinates(pixels), to_face)
    return coordinates[..., 0] - WIDTH / 2, np.asarray(coordinates[..., 1], np.float32)


def apply_cast_shadow(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    """A shadow over the upper face, as from a brim or a fringe."""
    across, down = _get_face_coordinates(pixels, points)
    edge = rng.uniform(28, 70) + rng.normal(0, 0.15) * across - rng.normal(4, 4) * across**2 / 1000
    shaded = (1 + np.tanh((edge - down) / rng.uniform(1, 6))) / 2
    return apply_gain(pixels, 1 - rng.uniform(0.3, 0.8) * shaded)


def draw_stubble(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    """Darken the jaw around the lips, by up to as much as a full beard does."""
    across, down = _get_face_coordinates(pixels, points)
    edge = rng.uniform(66, 84) - rng.uniform(0, 0.012) * across**2
    lips = np.exp(-(((across / 15) ** 2 + ((down - 82) / rng.uniform(3, 7)) ** 2) ** 2))
    coverage = (1 + np.tanh((down - edge) / rng.uniform(2, 6))) / 2 * (1 - lips)
    return apply_gain(pixels, 1 - rng.uniform(0.25, 0.8) * coverage)


def draw_marks(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    """Arcs and ellipses, symmetric about the midline like make-up and stickers."""
    overlay = create_overlay()
    for _ in range(rng.integers(1, 3)):
        centre = (int(rng.choice([48, rng.uniform(20, 48)])), int(rng.uniform(28, 100)))
        axes = rng.integers((4, 2), (26, 13)).tolist()
        colour = rng.integers(1, rng.choice([50, 255]), 3).tolist()
        thickness = int(rng.choice([-1, -1, 2, 4]))
        cv2.ellipse(overlay, centre, axes, rng.normal(0, 15), 0, 360, colour, thickness)
    return apply_overlay(pixels, points, np.maximum(overlay, overlay[:, ::-1]), rng.uniform(0.5, 1))


def apply_random_kernel(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    """A random small filter: embossing, ringing, smearing."""
    size = 2 * round(rng.uniform(1, 2.4) * measure_face_scale(points)) + 1
    kernel = rng.normal(0, rng.uniform(0.5, 2.5) / size, (size, size))
    kernel -= kernel.mean()
    centre_weight = rng.uniform(0.2, 1)
    kernel[size // 2, size // 2] += centre_weight
    return clip_to_pixels(cv2.filter2D(pixels, -1, kernel, delta=128 * (1 - centre_weight)))


def apply_interlacing(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    """A frame of interlaced video, taken while the head moved."""
    interlaced = pixels.copy()
    shift = round(rng.uniform(2, 7) * measure_face_scale(points))
    interlaced[::2] = np.roll(pixels[::2], shift, axis=1)
    return interlaced


def apply_double_exposure(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    shift = (rng.uniform(-7, 7, 2) * measure_face_scale(points)).astype(int)
    opacity = rng.uniform(0.3, 0.5)
    return clip_to_pixels((1 - opacity) * pixels + opacity * np.roll(pixels, shift, (0, 1)))


INCONSPICUOUS_DEGRADATIONS: dict[str, Degradation] = {
    "side light": apply_side_light,
    "spotlight": apply_spotlight,
    "marks": draw_marks,
    "spectacles": draw_spectacles,
    "texture": apply_texture,
    "cast shadow": apply_cast_shadow,
    "stubble": draw_stubble,
    "double exposure": apply_double_exposure,
} | ACCESSORIES
"""These get no outlier penalty, so training oversamples them to make templates invariant."""
ALL_DEGRADATIONS: dict[str, Degradation] = (
    DEGRADATIONS
    | INCONSPICUOUS_DEGRADATIONS
    | DISTORTIONS
    | {
        "pixelated": apply_pixelation,
        "blinds": apply_stripe_shadows,
        "watermark": draw_watermark,
        "sketch": apply_sketch_filter,
        "solarised": apply_solarisation,
        "skewed": apply_shear,
        "convolved": apply_random_kernel,
        "interlaced": apply_interlacing,
    }
)
OVERLAYS = frozenset(
    {*OCCLUSIONS.values(), apply_texture, apply_stripe_shadows, draw_marks, draw_watermark}
)
"""These superimpose patterns that vary too much for a small network to become invariant to."""
