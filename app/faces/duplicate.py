"""Whether two faces in a photo are prints of one portrait, as on an ID card."""

import cv2
import numpy as np

from app.arrays import Floats
from app.faces.landmarks import LandmarkFit

MIN_COPY_CORRELATION = 0.85
# The face in the landmark model's aligned view.
_FACE_REGION = np.s_[8:56, 12:52]
_FINE_SIGMA, _COARSE_SIGMA = 1.0, 2.5
_MAX_SHIFT = 8.0
_ALIGNMENT_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 1e-3)


def _filter_detail(fit: LandmarkFit) -> Floats:
    """Band-passed luma, which stays correlated under fading, tinting and halftoning."""
    luma = cv2.cvtColor(fit.view, cv2.COLOR_RGB2GRAY).astype(np.float32)
    fine, coarse = (cv2.GaussianBlur(luma, (0, 0), each) for each in (_FINE_SIGMA, _COARSE_SIGMA))
    return np.asarray(fine - coarse, np.float32)


def measure_contrast(fit: LandmarkFit) -> float:
    return float(_filter_detail(fit)[_FACE_REGION].std())


def correlate_portraits(first: LandmarkFit, second: LandmarkFit) -> float:
    """The correlation of two faces' detail, after the affine alignment that maximises it."""
    rows, columns = _FACE_REGION
    initial = np.array([[1, 0, columns.start], [0, 1, rows.start]], np.float32)
    template, image = _filter_detail(first)[_FACE_REGION], _filter_detail(second)
    mask = np.ones(image.shape, np.uint8)
    try:
        correlation, warp = cv2.findTransformECC(
            template, image, initial.copy(), cv2.MOTION_AFFINE, _ALIGNMENT_CRITERIA, mask, 1
        )
    except cv2.error:  # OpenCV's way to report that the images are uncorrelated.
        return 0.0
    # A diverged alignment overlaps in a few pixels, which can correlate perfectly.
    height, width = template.shape
    corners = np.array([(0, width, 0, width), (0, 0, height, height), (1, 1, 1, 1)])
    return correlation if np.abs((warp - initial) @ corners).max() <= _MAX_SHIFT else 0.0
