"""Landmarks fitted in a view of one face, which is rotated by quarter turns to be near upright."""

import math
from typing import NamedTuple

import numpy as np

from app.faces.align import EYE_DISTANCE, measure_face_scale
from app.faces.face import Face
from app.faces.landmarks import Landmarker, LandmarkFit, estimate_box
from app.faces.quality import assess_quality
from app.imaging.geometry import Box, expand_box, get_box_size, intersect_boxes
from app.imaging.photo import Photo
from app.imaging.view import View

# The landmark model's confidence alone can be high on an upside-down face, or on a headlamp.
# Its predicted error, in view pixels, separates those from faces.
MIN_CONFIDENCE = 0.9
STRICT_ERROR, LOOSE_ERROR = 1.0, 1.6
QUARTER_TURN = math.pi / 2
MAX_TILT = math.radians(48)
"""Roll within a view. A stored crop is refitted from angle 0, which converges up to this."""


class Pose(NamedTuple):
    """`box` and `angle` are in the photo. They come from `fit` if it is within LOOSE_ERROR."""

    box: Box
    angle: float
    """Clockwise, in radians."""
    view: View
    fit: LandmarkFit
    step: int
    is_view_upright: bool

    @property
    def eye_distance(self) -> float:
        """In photo pixels, as if the face were frontal."""
        return EYE_DISTANCE * measure_face_scale(self.fit.points) * self.step

    def has_error_within(self, max_error: float) -> bool:
        return self.fit.confidence >= MIN_CONFIDENCE and self.fit.predicted_error <= max_error


def fit_pose(photo: Photo, landmarker: Landmarker, box: Box, angle: float, step: int) -> Pose:
    turns = round(angle / QUARTER_TURN)
    view = photo.read_view(expand_box(box, get_box_size(box)), step, turns)
    box_in_view = view.to_photo.invert().transform_box(box)
    fit = landmarker.fit_landmarks(view.pixels, box_in_view, angle - turns * QUARTER_TURN)
    pose = Pose(box, angle, view, fit, step, is_view_upright=True)
    if not pose.has_error_within(LOOSE_ERROR):
        return pose
    fitted_box, tilt = estimate_box(fit.points)
    box, angle = view.to_photo.transform_box(fitted_box), turns * QUARTER_TURN + tilt
    return Pose(box, angle, view, fit, step, is_view_upright=abs(tilt) <= MAX_TILT)


def build_face(photo: Photo, pose: Pose) -> Face:
    # Landmarks have their origin at a pixel's centre, and views at its corner.
    xx, xy, x0, yx, yy, y0 = pose.view.to_photo
    to_photo = (xx, xy, x0 + (xx + xy - 1) / 2), (yx, yy, y0 + (yx + yy - 1) / 2)
    return Face(
        pixels=pose.view.pixels,
        points=pose.fit.points,
        to_photo=np.array(to_photo, np.float32),
        box=intersect_boxes(pose.box, photo.frame),
        quality=assess_quality(pose.view.pixels, pose.fit, pose.step),
    )
