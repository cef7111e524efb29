"""Beards, headscarves, frames, stickers and hard side light, drawn along a face's landmarks."""

import cv2
import numpy as np
from numpy.random import Generator

from app.arrays import Floats, Pixels
from app.faces.align import MEAN_SHAPE, estimate_similarity_transform, measure_face_scale
from app.faces.points import INDEX, transform_points
from app.offline.augmentation.degradations import (
    Degradation,
    apply_gain,
    apply_overlay,
    clip_to_pixels,
    create_overlay,
    make_ramp,
)
from app.offline.augmentation.distortions import apply_ripple
from app.offline.augmentation.occlusions import JAW_INDICES

_LIPS = [
    *("left_mouth_corner", "left_upper_lip", "upper_lip", "right_upper_lip"),
    *("right_mouth_corner", "right_lower_lip", "lower_lip", "left_lower_lip"),
]


def _select_points(points: Floats, names: list[str]) -> Floats:
    return points[[INDEX[name] for name in names]]


def _rasterise_polygon(pixels: Pixels, polygon: Floats, sigma: float) -> Floats:
    """The polygon's coverage of each pixel, blurred by `sigma`: (rows, columns, 1) on 0..1."""
    mask = np.zeros(pixels.shape[:2], np.float32)
    cv2.fillPoly(mask, [polygon.round().astype(np.int32)], 1)
    return np.asarray(cv2.GaussianBlur(mask, (0, 0), sigma), np.float32)[..., None]


def draw_beard(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    """Dark hair, in vertical strands, along the jaw's landmarks and around the lips."""
    scale, jaw = measure_face_scale(points), points[JAW_INDICES]
    nose = points[INDEX["nose_base"]]
    elongation = 1 + rng.uniform(0.1, 0.6) * np.sin(np.linspace(0, np.pi, len(jaw)))[:, None]
    wings = _select_points(points, ["right_nose_wing", "left_nose_wing"])
    corners = _select_points(points, ["right_mouth_corner", "left_mouth_corner"])
    right, left = wings + rng.uniform(0.3, 0.8) * (corners - wings) + 0.5 * (wings - nose)
    outline = np.vstack([nose + elongation * (jaw - nose), right, nose, left])
    coverage = _rasterise_polygon(pixels, outline, rng.uniform(0.6, 2.5) * scale)
    coverage *= 1 - _rasterise_polygon(pixels, _select_points(points, _LIPS), 0.7 * scale)
    coverage *= rng.uniform(0.8, 1)
    strands = cv2.resize(rng.standard_normal((30, 150), np.float32), pixels.shape[1::-1])
    colour = rng.uniform(10, 50) * np.array([1.15, 1, 0.9], np.float32)
    hair = colour + rng.uniform(0, 14) * np.asarray(strands)[..., None]
    return clip_to_pixels(coverage * hair + (1 - coverage) * pixels)


def draw_headscarf(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    """Folded cloth over all but the face, down to the jaw's landmarks and a hem on the forehead."""
    scale, peak, hem = measure_face_scale(points), rng.uniform(8, 24), rng.uniform(24, 32)
    forehead = np.array([(84, hem + 6), (72, hem - 4), (47.5, peak), (23, hem - 4), (11, hem + 6)])
    jaw = points[JAW_INDICES]
    jaw = jaw + rng.uniform(0, 0.12) * (points[INDEX["nose_tip"]] - jaw)
    opening = np.vstack(
        [jaw, transform_points(forehead, estimate_similarity_transform(MEAN_SHAPE, points))]
    )
    visible = _rasterise_polygon(pixels, opening, 0.8 * scale)
    across, down = (make_ramp(pixels, points, angle) for angle in (0, np.pi / 2))
    folds = np.sin(np.sqrt(across**2 + 0.6 * down**2) / rng.uniform(1.2, 3))[..., None]
    colour = (np.full(3, 18), np.full(3, 225), rng.uniform(20, 220, 3))[rng.integers(3)]
    cloth = colour.astype(np.float32) * (1 + rng.uniform(0, 0.15) * folds)
    return clip_to_pixels(visible * pixels + (1 - visible) * cloth)


def apply_hard_side_light(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    """One side in deep shadow, whose edge follows the profile line from brow to chin."""
    scale, side = measure_face_scale(points), rng.choice([-1, 1])
    right, down = estimate_similarity_transform(MEAN_SHAPE, points)[:, :2].T
    names = ["nose_root", "nose_tip", "nose_base", "upper_lip", "lower_lip", "chin"]
    offsets = side * (rng.uniform(-4, 8) + rng.uniform(0, 6) * np.array([0, 0.5, 1, 0.3, 0, 0.5]))
    edge = _select_points(points, names) + offsets[:, None] * right
    ends = np.array([edge[-1] + 200 * down, edge[0] - 200 * down])
    polygon = np.vstack([ends[1], edge, ends[0], ends + side * 200 * right])
    shadow = _rasterise_polygon(pixels, polygon, rng.uniform(0.8, 3) * scale)[..., 0]
    return apply_gain(pixels, rng.uniform(1.1, 1.5) * (1 - rng.uniform(0.7, 0.93) * shadow))


def draw_heavy_frames(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    overlay, colour, thickness = create_overlay(), rng.integers(1, 90, 3), int(rng.integers(2, 5))
    for column in (30, 66):
        cv2.ellipse(overlay, (column, 45), (15, 11), 0, 0, 360, colour.tolist(), thickness)
    return apply_overlay(pixels, points, overlay, rng.uniform(0.7, 1))


def draw_moustache(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    overlay = create_overlay()
    cv2.ellipse(overlay, (48, 73), (int(rng.integers(16, 28)), 5), 0, 0, 360, (20, 14, 10), -1)
    return apply_overlay(pixels, points, overlay, rng.uniform(0.7, 1))


def draw_nose_sticker(pixels: Pixels, points: Floats, rng: Generator) -> Pixels:
    overlay, colour = create_overlay(), rng.integers(1, 255, 3, np.uint8)
    cv2.circle(overlay, (48, 62), int(rng.integers(7, 13)), colour.tolist(), -1)
    return apply_overlay(pixels, points, overlay, rng.uniform(0.7, 1))


ACCESSORIES: dict[str, Degradation] = {
    "beard": draw_beard,
    "headscarf": draw_headscarf,
    "hard side light": apply_hard_side_light,
}
CALIBRATION_ONLY_DEGRADATIONS: dict[str, Degradation] = {
    "heavy frames": draw_heavy_frames,
    "moustache": draw_moustache,
    "nose sticker": draw_nose_sticker,
    "ripple": apply_ripple,
}
"""These pass the quality gate. Training excludes them, so that a threshold calibrated on them has
a margin for unseen conditions."""
