"""The quality gate: the measures of a face, their limits, and the advice for each refusal."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from app.arrays import Floats, Pixels
from app.errors import LowQuality
from app.faces.align import EYE_DISTANCE, measure_face_scale
from app.faces.face import Face, Quality
from app.faces.landmarks import LandmarkFit
from app.faces.points import OUTLINE
from app.jit import njit

ADVICE = {
    "too_small": "The face is too small. Move closer, or send a larger photo.",
    "blurred": "The face is blurred. Hold the camera still, and let it focus.",
    "too_dark": "The face is too dark. Turn toward a light.",
    "too_bright": "The face is washed out. Avoid the flash and direct sun.",
    "extreme_pose": "The face is turned away. Look straight at the camera.",
    "occluded": "Part of the face is covered. Take off any mask or sunglasses, and lower hands.",
    "cut_off": "Part of the face is outside the photo. Show all of it.",
    "unusual": "This does not look like a plain photo of a face. Send one without effects.",
}


class Limit(NamedTuple):
    """A face is refused when `measure` is past a limit, in the direction away from `ideal`."""

    reason: str
    measure: str
    ideal: float
    enrolment: float
    comparison: float


LIMITS = (
    Limit("too_small", "eye_distance_px", 40, 24, 16),
    Limit("blurred", "sharpness", 0.8, 0.45, 0.35),
    Limit("too_dark", "highlight_level", 110, 50, 32),
    Limit("too_bright", "blown_share", 0.05, 0.4, 0.6),
    Limit("extreme_pose", "yaw_degrees", 10, 35, 45),
    Limit("extreme_pose", "pitch_degrees", 10, 30, 38),
    Limit("occluded", "eyes_covered", 0.05, 0.4, 0.7),
    Limit("occluded", "mouth_covered", 0.05, 0.35, 0.6),
    Limit("cut_off", "outside_share", 0, 0.02, 0.1),
    Limit("unusual", "face_confidence", 1, 0.8, 0.5),
    Limit("unusual", "landmark_doubt", 0.55, 1.25, 1.6),
)

# The inner face in the landmark model's view, with a margin for the filters.
_INNER_FACE_REGION = np.s_[10:52, 14:50]
_FILTER_MARGIN = 4
_INNER_LANDMARKS = ~OUTLINE
# Face Mesh's forehead-to-chin line leans back by this much in a level head.
LEVEL_PITCH = 10.0


@njit(cache=True, nogil=True, fastmath=True)
def _measure_sharpness_and_exposure(grey: Pixels) -> tuple[float, float, float]:
    """Sharpness, the 95th percentile of `grey`, and the fraction of pixels at 250 or above.

    Sharpness is the ratio of Laplacian RMS after one and three binomial blurs, minus 1. It is
    invariant to contrast, and so to exposure and skin tone.
    """
    height, width = grey.shape
    image, energies = grey.astype(np.float32), np.zeros(2)
    for blur_count in range(1, _FILTER_MARGIN):
        smoothed = np.zeros_like(image)
        for y in range(1, height - 1):
            for x in range(width):
                smoothed[y, x] = image[y - 1, x] + 2 * image[y, x] + image[y + 1, x]
        for y in range(height):
            for x in range(1, width - 1):
                image[y, x] = (smoothed[y, x - 1] + 2 * smoothed[y, x] + smoothed[y, x + 1]) / 16
        if blur_count % 2:
            for y in range(_FILTER_MARGIN, height - _FILTER_MARGIN):
                for x in range(_FILTER_MARGIN, width - _FILTER_MARGIN):
                    above, below = image[y - 1], image[y + 1]
                    corners = above[x - 1] + above[x + 1] + below[x - 1] + below[x + 1]
                    energies[blur_count // 2] += (corners - 4 * image[y, x]) ** 2
    counts = np.zeros(256)
    for level in grey[_FILTER_MARGIN:-_FILTER_MARGIN, _FILTER_MARGIN:-_FILTER_MARGIN].flat:
        counts[level] += 1
    cumulative = np.cumsum(counts) / counts.sum()
    sharpness = np.sqrt(energies[0] / (energies[1] + 1e-9)) - 1
    return sharpness, float(np.argmax(cumulative > 0.95)), 1 - cumulative[249]


@njit(cache=True, nogil=True)
def _measure_outside_fraction(points: Floats, width: int, height: int) -> float:
    x, y = points[_INNER_LANDMARKS, 0], points[_INNER_LANDMARKS, 1]
    return float(np.mean((x < -1) | (x > width) | (y < -1) | (y > height)))


def _compute_measures(
    pixels: Pixels, fit: LandmarkFit, downscale_factor: float
) -> dict[str, float]:
    """The keys are part of the API."""
    grey = np.asarray(cv2.cvtColor(fit.view[_INNER_FACE_REGION], cv2.COLOR_RGB2GRAY), np.uint8)
    sharpness, highlight_level, blown_share = _measure_sharpness_and_exposure(grey)
    height, width = pixels.shape[:2]
    return {
        "eye_distance_px": EYE_DISTANCE * measure_face_scale(fit.points) * downscale_factor,
        "sharpness": sharpness,
        "highlight_level": highlight_level,
        "blown_share": blown_share,
        "yaw_degrees": abs(fit.yaw),
        "pitch_degrees": abs(fit.pitch - LEVEL_PITCH),
        "eyes_covered": fit.eyes_covered,
        "mouth_covered": fit.mouth_covered,
        "outside_share": _measure_outside_fraction(fit.points, width, height),
        "face_confidence": fit.confidence,
        "landmark_doubt": fit.predicted_error,
    }


def assess_quality(pixels: Pixels, fit: LandmarkFit, downscale_factor: float) -> Quality:
    """`downscale_factor` is photo pixels per pixel of `pixels`."""
    measures = _compute_measures(pixels, fit, downscale_factor)
    reasons, enrolment_reasons, max_ratio = [], [], 0.0
    for reason, measure, ideal, enrolment, comparison in LIMITS:
        deviation = measures[measure] - ideal
        ratio = deviation / (comparison - ideal)
        max_ratio = max(max_ratio, ratio)
        if ratio > 1:
            reasons.append(reason)
        if deviation / (enrolment - ideal) > 1:
            enrolment_reasons.append(reason)
    score = math.pow(0.5, max_ratio**2)  # 0.5 at the comparison limit.
    return Quality(score, _select_reasons(reasons), _select_reasons(enrolment_reasons), measures)


def _select_reasons(reasons: list[str]) -> tuple[str, ...]:
    """Deduplicate, and keep "unusual" only where no specific, actionable reason applies."""
    unique = tuple(dict.fromkeys(reasons))
    return tuple(reason for reason in unique if reason != "unusual") or unique


def require_usable(face: Face, enrolling: bool = False) -> None:
    """Raise LowQuality if `face` exceeds a comparison limit, or if `enrolling` an enrolment one."""
    reasons = face.quality.enrolment_reasons if enrolling else face.quality.reasons
    if reasons:
        raise LowQuality(" ".join(ADVICE[reason] for reason in reasons), reasons=reasons)
