"""Whether two faces come from one photo, after cropping, rescaling, mirroring or recompression.

A copy differs from its original by an affine transform and noise. Two frames of one sitting also
differ by a non-rigid motion, since the smallest turn of a head shifts the nose against the ears.

This is not a liveness check: it says nothing about any other photo of the person.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from app.arrays import Floats, Pixels, normalise_rows
from app.faces.align import (
    EYE_DISTANCE,
    MEAN_SHAPE,
    estimate_similarity_transform,
    measure_face_scale,
)
from app.faces.face import Face
from app.faces.thumbnail import correlate_thumbnails

# Limits on 1 - correlation, where both faces have an eye distance of EYE_DISTANCE or more. Below
# that, compression noise grows with the inverse square of the eye distance, and so do the limits.
MAX_THUMBNAIL_RESIDUAL = 0.06
MAX_RESIDUAL = 0.005
MAX_MOTION_RESIDUAL = 0.0012

PATCH_SIZE, PATCH_EYE_DISTANCE = (48, 56), 16
_SUPERSAMPLING = 4
_PATCH_SHAPE: Floats = (
    (MEAN_SHAPE - (47.5, 52)) * (PATCH_EYE_DISTANCE / EYE_DISTANCE) + np.subtract(PATCH_SIZE, 1) / 2
).astype(np.float32)
_FINE_SIGMA, _COARSE_SIGMA = 1.0, 2.0
# Filters reach this far, so pixels nearer than this to the edge of a photo or patch are ignored.
_EDGE_KERNEL = np.ones((7, 7), np.uint8)
_MIN_VALID_PIXELS = 400
_ALIGNMENT_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 1e-4)
_X, _Y = np.meshgrid(*(np.linspace(-1, 1, side, dtype=np.float32) for side in PATCH_SIZE))
# The monomials of up to the third degree over the patch: (rows, columns, 10).
_MOTION_BASIS = np.dstack([_X**i * _Y**j for i in range(4) for j in range(4 - i)])


class _Patch(NamedTuple):
    detail: Floats
    """The band-passed luma of the aligned head."""
    mask: Pixels
    """1 where `detail` depends only on pixels inside the photo."""


def is_same_photo(probe: Face, reference: Face) -> bool:
    """Thumbnails reject almost every pair of different photos, before the costlier alignment."""
    direct, mirrored = correlate_thumbnails(
        probe.pixels, probe.points, reference.pixels, reference.points
    )
    scale = min(measure_face_scale(probe.points), measure_face_scale(reference.points), 1)
    if (1 - max(direct, mirrored)) * scale**2 > MAX_THUMBNAIL_RESIDUAL:
        return False
    residual, motion_residual = measure_residuals(probe, reference, mirrored > direct)
    return residual * scale**2 <= MAX_RESIDUAL and motion_residual * scale**2 <= MAX_MOTION_RESIDUAL


def measure_residuals(probe: Face, reference: Face, is_mirrored: bool) -> tuple[float, float]:
    """1 - correlation after affine alignment, and the part of it that a smooth motion explains."""
    first, second = _extract_patch(probe, False), _extract_patch(reference, is_mirrored)
    try:
        _, warp = cv2.findTransformECCWithMask(
            first.detail,
            second.detail,
            first.mask,
            second.mask,
            np.eye(2, 3, dtype=np.float32),
            cv2.MOTION_AFFINE,
            _ALIGNMENT_CRITERIA,
            1,
        )
    except cv2.error:  # OpenCV's way to report that the images are uncorrelated.
        return math.inf, math.inf
    inverse = cv2.WARP_INVERSE_MAP
    aligned = cv2.warpAffine(second.detail, warp, PATCH_SIZE, flags=inverse | cv2.INTER_CUBIC)
    valid = np.logical_and(first.mask, cv2.warpAffine(second.mask, warp, PATCH_SIZE, flags=inverse))
    # A diverged alignment overlaps in a few pixels, which can correlate perfectly.
    if valid.sum() < _MIN_VALID_PIXELS:
        return math.inf, math.inf
    difference = normalise_rows(first.detail[valid]) - normalise_rows(aligned[valid].astype("f"))
    # To first order, a motion changes each pixel by its inner product with the gradient.
    basis, gradients = _MOTION_BASIS[valid], np.gradient(first.detail + aligned)
    design = np.hstack([basis * gradient[valid, None] for gradient in gradients])
    projection = design.T @ difference
    motion = np.linalg.lstsq(design.T @ design, projection)[0]
    return float(difference @ difference / 2), float(projection @ motion / 2)


def _extract_patch(face: Face, is_mirrored: bool) -> _Patch:
    fine_shape = (_PATCH_SHAPE + 0.5) * _SUPERSAMPLING - 0.5
    fine_affine = estimate_similarity_transform(face.points, fine_shape)
    fine_size = tuple(_SUPERSAMPLING * side for side in PATCH_SIZE)
    luma = cv2.cvtColor(face.pixels, cv2.COLOR_RGB2GRAY)
    large = cv2.warpAffine(luma, fine_affine, fine_size, borderMode=cv2.BORDER_REPLICATE)
    patch = cv2.resize(large.astype(np.float32), PATCH_SIZE, interpolation=cv2.INTER_AREA)
    fine, coarse = (cv2.GaussianBlur(patch, (0, 0), each) for each in (_FINE_SIGMA, _COARSE_SIGMA))
    affine = estimate_similarity_transform(face.points, _PATCH_SHAPE)
    inside = cv2.warpAffine(np.ones_like(luma), affine, PATCH_SIZE, flags=cv2.INTER_NEAREST)
    mask = cv2.erode(inside, _EDGE_KERNEL, borderValue=0)
    columns = np.s_[:, :: -1 if is_mirrored else 1]
    return _Patch(np.array((fine - coarse)[columns], np.float32), np.array(mask[columns], np.uint8))
