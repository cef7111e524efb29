"""Occlusions, defined in the mean shape's frame and transformed onto the image."""

import cv2
import numpy as np
from numpy.random import Generator

from app.arrays import Floats, Pixels
from app.faces.align import MEAN_SHAPE, estimate_similarity_transform, measure_face_scale
from app.faces.points import INDEX, NAMES, get_five_points, transform_points

_JAW_PARTS = ("cheek", "jaw_angle", "jaw", "chin")
JAW_INDICES = [
    *(INDEX[f"left_{part}"] for part in _JAW_PARTS),
    INDEX["chin"],
    *(INDEX[f"right_{part}"] for part in reversed(_JAW_PARTS)),
]
_EYES = np.array(["eye" in name for name in NAMES])
_MOUTH = np.array(["lip" in name or "mouth" in name for name in NAMES])
_MASK_COLOURS = ((150, 195, 230), (235, 235, 235), (25, 25, 28), (120, 180, 170))
_UNIT_CIRCLE = np.column_stack([f(np.linspace(0, 2 * np.pi, 20)) for f in (np.cos, np.sin)])


def _fill_polygons(pixels: Pixels, shapes: list[Floats], colour: Floats, rng: Generator) -> Pixels:
    """Fill polygons with a shaded, sometimes patterned colour."""
    mask = np.zeros(pixels.shape[:2], np.uint8)
    for shape in shapes:
        cv2.fillPoly(mask, [shape.round().astype(np.int32)], 255)
    rows, columns = rng.integers(2, 30, 2) if rng.random() < 0.4 else (5, 3)
    shading = rng.normal(0, rng.uniform(3, 25), (rows, columns, 1))
    texture = np.clip(colour + shading, 0, 255).astype(np.uint8)
    alpha = np.asarray(cv2.blur(mask, (2, 2)), np.float32) / 255
    material = cv2.resize(texture, pixels.shape[1::-1])
    return np.asarray(cv2.blendLinear(material, pixels, alpha, 1 - alpha), np.uint8)


def draw_mask(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    height = rng.uniform(-0.4, 1.3)
    top = (1 - height) * points[INDEX["nose_bridge"]] + height * points[INDEX["nose_tip"]]
    colour = np.array(_MASK_COLOURS[rng.integers(4)] if rng.random() < 0.6 else rng.random(3) * 255)
    outline = np.vstack([top, points[JAW_INDICES[::-1]]])
    if rng.random() < 0.3:
        # A scarf or veil: straight across, and hanging past the jaw.
        row = rng.uniform(54, 72)
        cloth = np.array([(-10, row), (106, row), (106, 140), (-10, 140)])
        outline = transform_points(cloth, estimate_similarity_transform(MEAN_SHAPE, points))
    return _fill_polygons(pixels, [outline], colour, rng)


def _make_superellipse(exponent: float, radii: Floats) -> Floats:
    """An ellipse at `exponent` 1, which tends to a rectangle as `exponent` tends to 0."""
    outline: Floats = np.sign(_UNIT_CIRCLE) * np.abs(_UNIT_CIRCLE) ** exponent * radii
    return outline


def draw_sunglasses(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    linear = estimate_similarity_transform(MEAN_SHAPE, points)[:, :2]
    outline = _make_superellipse(rng.uniform(0.4, 1), rng.uniform((13, 8), (17, 14)))
    lens = (outline + np.array([0, 1.5])) @ linear.T
    left, right = get_five_points(points)[:2]
    arm = np.array([points[INDEX["left_temple"]], left, right, points[INDEX["right_temple"]]])
    frame = np.vstack([arm + linear @ (0, -5), arm[::-1] + linear @ (0, -2.5)])
    colour = rng.uniform(0, 45) + rng.uniform(0, 25, 3)
    return _fill_polygons(pixels, [left + lens, right + lens, frame], colour, rng)


def draw_spectacles(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    """Clear lenses, round or square, in anything from a wire to a heavy frame."""
    linear = estimate_similarity_transform(MEAN_SHAPE, points)[:, :2]
    lens = _make_superellipse(rng.uniform(0.35, 1.1), rng.uniform((12, 6.5), (16, 14))) @ linear.T
    # Parallax: the lenses are in front of the face, so yaw and pitch offset them from the eyes.
    left, right = get_five_points(points)[:2] + linear @ rng.normal((0, 1.5), (1, 1.5))
    side, up = lens[0], linear @ (0, -3)
    lines = [
        left + lens,
        right + lens,
        np.array([left + side, (left + right) / 2 + up, right - side]) + up,
        np.array([points[INDEX["left_temple"]], left - side]) + up,
        np.array([points[INDEX["right_temple"]], right + side]) + up,
    ]
    tinted = pixels.copy()
    cv2.fillPoly(tinted, [line.round().astype(np.int32) for line in lines[:2]], _sample_colour(rng))
    tint = rng.uniform(0, 0.55) ** 2
    tinted = np.asarray(cv2.addWeighted(tinted, tint, pixels, 1 - tint, 0), np.uint8)
    framed = tinted.copy()
    thickness = max(1, round(rng.uniform(0.6, 1.9) ** 2 * measure_face_scale(points)))
    fixed_point_lines = [(16 * line).round().astype(np.int32) for line in lines]
    cv2.polylines(
        framed, fixed_point_lines, False, _sample_colour(rng), thickness, cv2.LINE_AA, shift=4
    )
    opacity = rng.uniform(0.45, 1)
    return np.asarray(cv2.addWeighted(framed, opacity, tinted, 1 - opacity, 0), np.uint8)


def _sample_colour(rng: Generator) -> list[float]:
    """A random colour, biased toward dark."""
    return list(rng.random() ** 2 * rng.uniform(170, 255, 3))


def draw_hand(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    """A palm and four fingers in the face's mean colour."""
    angle = rng.normal(0, 1)
    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    centre = rng.uniform((15, 60), (81, 110))
    parts = [_UNIT_CIRCLE * (20, 22) + (0, 20)]
    parts += [_UNIT_CIRCLE * (4.4, 22) + (x, rng.uniform(-10, -2)) for x in (-14, -5, 5, 14)]
    to_image = estimate_similarity_transform(MEAN_SHAPE, points)
    skin = _get_point_colours(pixels, points).mean(axis=0) * rng.uniform(0.9, 1.4)
    return _fill_polygons(
        pixels, [transform_points(p @ linear.T + centre, to_image) for p in parts], skin, rng
    )


def draw_random_object(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    """A random superellipse, a proxy for a brim, a microphone, a phone or hair."""
    shape = _make_superellipse(rng.uniform(0.05, 1.3), rng.uniform(6, (45, 28)))
    shape = shape @ (np.eye(2) + rng.normal(0, 0.3, (2, 2))) + rng.uniform(0, (96, 112))
    outline = transform_points(shape, estimate_similarity_transform(MEAN_SHAPE, points))
    return _fill_polygons(pixels, [outline], rng.random() * rng.uniform(120, 255, 3), rng)


def _get_point_colours(pixels: Pixels, points: Floats) -> Floats:
    columns, rows = np.clip(points, 0, np.subtract(pixels.shape[1::-1], 1)).astype(int).T
    return pixels[rows, columns].astype(np.float32)


def measure_covered_fractions(before: Pixels, after: Pixels, points: Floats) -> tuple[float, float]:
    """The fractions of the eye landmarks and of the mouth landmarks whose pixel changed."""
    changed = (_get_point_colours(before, points) != _get_point_colours(after, points)).any(axis=1)
    return float(changed[_EYES].mean()), float(changed[_MOUTH].mean())
