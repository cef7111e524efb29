"""Photometric degradations (exposure, optics, recapture, filters), and the primitives of all.

A `Degradation` maps an image, its landmarks and a generator to a new image. Equal seeds give two
images the same parameters; only their pixel noise differs, since it depends on the image.
"""

from collections.abc import Callable
from typing import Any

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
from app.offline.augmentation import occlusions

Degradation = Callable[[Pixels, Floats, Generator], Pixels]

_NOISE_TABLE = np.random.default_rng(0).standard_normal(1 << 20, np.float32)
_LEVELS = np.linspace(0, 1, 256)


def clip_to_pixels(values: Any) -> Pixels:
    """Round and clip to 0..255."""
    return np.asarray(cv2.add(values, 0.0, dtype=cv2.CV_8U), np.uint8)


def _apply_tone_curve(pixels: Pixels, curve: Floats) -> Pixels:
    """`curve` has shape (256,) or (256, 3), and values on 0..1."""
    table = np.clip(255 * curve, 0, 255).astype(np.uint8).reshape(1, 256, -1)
    return np.asarray(cv2.LUT(pixels, table), np.uint8)


def _add_noise(pixels: Pixels, sigma: float) -> Pixels:
    start = int(pixels[len(pixels) // 2].sum()) * 7919 % (len(_NOISE_TABLE) // 2)
    end = start + pixels.size
    noise = (
        _NOISE_TABLE[start:end]
        if end <= len(_NOISE_TABLE)
        else np.resize(_NOISE_TABLE, end)[start:]
    )
    return clip_to_pixels(pixels + np.float32(sigma) * noise.reshape(pixels.shape))


def get_pixel_coordinates(pixels: Pixels) -> Floats:
    """The x and y of each pixel, as (height, width, 2)."""
    rows, columns = np.indices(pixels.shape[:2], np.float32)
    return np.dstack([columns, rows])


def make_ramp(pixels: Pixels, points: Floats, angle: float) -> Floats:
    """Each pixel's distance from the face's centre along `angle`, in warped-face pixels."""
    x, y = points.mean(axis=0)
    columns = (np.arange(pixels.shape[1]) - x) * np.cos(angle) / measure_face_scale(points)
    rows = (np.arange(pixels.shape[0]) - y) * np.sin(angle) / measure_face_scale(points)
    distances: Floats = rows.astype(np.float32)[:, None] + columns.astype(np.float32)
    return distances


def apply_gain(pixels: Pixels, gain: Floats) -> Pixels:
    return clip_to_pixels(pixels * cv2.merge([gain.astype(np.float32)] * 3))


def blur_image(pixels: Pixels, sigma: float) -> Pixels:
    return np.asarray(cv2.GaussianBlur(pixels, (0, 0), sigma), np.uint8)


def create_overlay() -> Pixels:
    return np.zeros((HEIGHT, WIDTH, 3), np.uint8)


def apply_overlay(pixels: Pixels, points: Floats, overlay: Pixels, opacity: float) -> Pixels:
    """Alpha-blend `overlay`, which is in the warped face's frame. Black is transparent."""
    to_image = estimate_similarity_transform(MEAN_SHAPE, points)
    warped = cv2.warpAffine(overlay, to_image, pixels.shape[1::-1])
    alpha = opacity * warped.any(axis=2, keepdims=True)
    return clip_to_pixels(alpha * warped + (1 - alpha) * pixels)


def apply_blur(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    return blur_image(pixels, rng.uniform(0.7, 2.8) * measure_face_scale(points))


def apply_motion_blur(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    radius = max(1, round(rng.uniform(1.5, 5) * measure_face_scale(points)))
    angle = rng.uniform(0, np.pi)
    dx, dy = round(radius * np.cos(angle)), round(radius * np.sin(angle))
    kernel = np.zeros((2 * radius + 1, 2 * radius + 1), np.float32)
    cv2.line(kernel, (radius - dx, radius - dy), (radius + dx, radius + dy), 1)
    return clip_to_pixels(cv2.filter2D(pixels, -1, kernel / kernel.sum()))


def apply_underexposure(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    darkened = _apply_tone_curve(pixels, rng.uniform(0.1, 0.45) * _LEVELS ** rng.uniform(1, 1.6))
    return _add_noise(darkened, rng.uniform(1, 7))


def apply_overexposure(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    return _apply_tone_curve(pixels, rng.uniform(1.2, 2) * _LEVELS ** rng.uniform(0.6, 1))


def apply_noise(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    return _add_noise(pixels, rng.uniform(5, 28))


def apply_low_resolution(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    factor = min(1, rng.uniform(0.2, 0.6) / measure_face_scale(points))
    small = cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    interpolation = (cv2.INTER_LINEAR, cv2.INTER_CUBIC)[rng.integers(2)]
    return clip_to_pixels(cv2.resize(small, pixels.shape[1::-1], interpolation=interpolation))


def apply_jpeg(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    _, data = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(5, 30))])
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR), np.uint8)


def apply_greyscale(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    return clip_to_pixels(cv2.transform(pixels, np.tile(rng.dirichlet((6, 10, 2)), (3, 1))))


def apply_side_light(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    across = make_ramp(pixels, points, rng.choice([0, np.pi]) + rng.normal(0, 0.6))
    edge = np.tanh((across - rng.uniform(-12, 12)) / rng.uniform(2, 25))
    min_gain, max_gain = rng.uniform(0.1, 0.5), rng.uniform(1, 1.6)
    return apply_gain(pixels, min_gain + (max_gain - min_gain) * (edge + 1) / 2)


def simulate_id_card(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    """A scanned card: reduced contrast, a halftone screen and guilloche lines."""
    if rng.random() < 0.5:
        pixels = apply_greyscale(pixels, points, rng)
    black_level, white_level = rng.uniform(0.05, 0.35), rng.uniform(0.8, 1, 3)
    faded = _apply_tone_curve(
        pixels,
        black_level + (white_level - black_level) * _LEVELS[:, None] ** rng.uniform(0.6, 1.2),
    )
    angle, frequency = rng.uniform(0, np.pi), rng.uniform(1.5, 2.8)
    along, across = make_ramp(pixels, points, angle), make_ramp(pixels, points, angle + np.pi / 2)
    dots = np.sin(frequency * along) * np.sin(frequency * across)
    lines = np.sin((along + 5 * np.sin(across / rng.uniform(5, 14))) / rng.uniform(1, 3)) > 0.85
    printed = apply_gain(faded, 1 + rng.uniform(0, 0.25) * dots - rng.uniform(0, 0.25) * lines)
    return blur_image(printed, rng.uniform(0.3, 1) * measure_face_scale(points))


def simulate_screen(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    """A photo of a display: moire, glare and a blue cast."""
    along = make_ramp(pixels, points, rng.uniform(0, np.pi))
    across = make_ramp(pixels, points, rng.uniform(0, np.pi))
    moire = np.sin(along * rng.uniform(0.3, 2.5) + across**2 * rng.uniform(0, 0.01))
    glare = np.exp(-(((across - rng.uniform(-50, 50)) / 25) ** 2))
    cast = _apply_tone_curve(
        pixels, 0.08 + _LEVELS[:, None] * rng.uniform((0.7, 0.8, 0.9), (0.95, 1, 1.1))
    )
    return apply_gain(cast, 1 + rng.uniform(0.04, 0.22) * moire + rng.uniform(0, 0.5) * glare)


def apply_beauty_filter(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    """Bilateral smoothing or unsharp masking, a colour shift, and sometimes posterisation."""
    scale = measure_face_scale(points)
    if rng.random() < 0.6:
        retouched = cv2.bilateralFilter(pixels, 5, rng.uniform(30, 90), 3 * scale)
    else:
        amount, blurred = rng.uniform(0.5, 3), blur_image(pixels, scale)
        retouched = cv2.addWeighted(pixels, 1 + amount, blurred, -amount, 0)
    saturation = rng.uniform(0, 1.8)
    mixed = cv2.transform(retouched, saturation * np.eye(3) + (1 - saturation) / 3)
    curve = 0.5 + rng.uniform(0.7, 1.5) * (_LEVELS[:, None] ** rng.uniform(0.6, 1.4, 3) - 0.5)
    level_count = rng.integers(4, 12) if rng.random() < 0.25 else 255
    return _apply_tone_curve(clip_to_pixels(mixed), np.round(curve * level_count) / level_count)


def apply_texture(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    """Multiplicative noise of random spatial frequency, a proxy for unmodelled patterns."""
    rows, columns = np.exp(rng.uniform(np.log(2), np.log(90), 2)).astype(int)
    pattern = cv2.resize(rng.standard_normal((rows, columns), np.float32), pixels.shape[1::-1])
    saturated = np.tanh(rng.uniform(0.5, 6) * (pattern - rng.uniform(0, 1.2)))
    return apply_gain(pixels, 1 + rng.uniform(-0.4, 0.4) * (saturated - saturated.mean()))


def jitter_exposure(pixels: Pixels, rng: Generator) -> Pixels:
    """Random gain, gamma and white balance, of the size that two cameras differ by."""
    gain = np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.05, 3))
    return _apply_tone_curve(pixels, gain * _LEVELS[:, None] ** np.exp(rng.normal(0, 0.18)))


OCCLUSIONS: dict[str, Degradation] = {
    "mask": occlusions.draw_mask,
    "sunglasses": occlusions.draw_sunglasses,
    "hand": occlusions.draw_hand,
    "object": occlusions.draw_random_object,
}
DEGRADATIONS: dict[str, Degradation] = OCCLUSIONS | {
    "blur": apply_blur,
    "motion": apply_motion_blur,
    "dark": apply_underexposure,
    "bright": apply_overexposure,
    "noise": apply_noise,
    "low resolution": apply_low_resolution,
    "jpeg": apply_jpeg,
    "grey": apply_greyscale,
    "side light": apply_side_light,
    "id card": simulate_id_card,
    "screen": simulate_screen,
    "filter": apply_beauty_filter,
    "texture": apply_texture,
}


def choose_degradation(degradations: dict[str, Degradation], rng: Generator) -> Degradation:
    return list(degradations.values())[rng.integers(len(degradations))]


def apply_tight_crop(pixels: Pixels, points: Floats, rng: Generator) -> tuple[Pixels, Floats]:
    """Crop near the landmarks' bounding box. Returns the crop and the translated landmarks."""
    margins = rng.uniform((-5, 0, -5, -8), (8, 25, 8, 8)) * measure_face_scale(points)
    left, top = np.maximum(points.min(axis=0) - margins[:2], 0).astype(int)
    right, bottom = (points.max(axis=0) + margins[2:]).astype(int)
    return pixels[top:bottom, left:right], points - np.array([left, top], np.float32)
