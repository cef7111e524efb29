"""Validation of a detection. It is lazy, since it costs several network passes."""

import cmath
from functools import cached_property
from typing import NamedTuple

from app.faces.detector import Detection, Detector
from app.faces.face import Face
from app.faces.landmarks import Landmarker
from app.faces.pose import LOOSE_ERROR, QUARTER_TURN, STRICT_ERROR, Pose, build_face, fit_pose
from app.faces.tiling import detect_in_view
from app.imaging.geometry import (
    Box,
    choose_downscale_factor,
    compute_overlap,
    expand_box,
    get_box_size,
    intersect_boxes,
)
from app.imaging.photo import Photo
from app.imaging.view import View

HIGH_SCORE = 0.8
"""With this score in a close-up too, a detection is a face even if masked or in profile."""
MEDIUM_SCORE = 0.5
"""Below this score a detection is a face only if its first fit is within STRICT_ERROR."""
FIT_SIZES = (70, 230)
"""The sizes of face, in pixels, that the landmark model is given where the photo allows."""
MAX_EYE_DISTANCE = 90
"""A larger face is downscaled by a power of two, which leaves an eye distance of 45 or more."""
CLOSE_UP_SIZE = 35
"""The size of face, in pixels, at which the detector is most accurate."""
_CLOSE_UP_MARGIN = 0.6
"""In face sizes. With less context, the detector reports a face in most crops."""
_CLOSE_UP_OVERLAP = 0.2
_HIGH_ANGLE_CERTAINTY, _MEDIUM_ANGLE_CERTAINTY = 0.65, 0.3
_MAX_PROFILE_ERROR = 4.5
_MIN_UNCONFIRMED_FRACTION = 0.5


class _Validation(NamedTuple):
    is_face: bool
    pose: Pose


def _has_high_confidence(detection: Detection) -> bool:
    return detection.score >= HIGH_SCORE and detection.angle_certainty >= _HIGH_ANGLE_CERTAINTY


def _compute_fit_cost(pose: Pose) -> float:
    return pose.fit.predicted_error / max(pose.fit.confidence, 1e-3)


class Candidate:
    """A detection in a photo. Validation may correct its box and angle."""

    def __init__(
        self, photo: Photo, detector: Detector, landmarker: Landmarker, detection: Detection
    ) -> None:
        self._photo, self._detector, self._landmarker = photo, detector, landmarker
        self._detection = detection
        self.score = detection.score
        self._set_box(detection.box)

    def _set_box(self, box: Box) -> None:
        self.box = box
        self.size = get_box_size(intersect_boxes(box, self._photo.frame))

    @property
    def is_probable(self) -> bool:
        """Whether an unconfirmed detection spans half the photo, and is probably a profile face."""
        min_size = _MIN_UNCONFIRMED_FRACTION * get_box_size(self._photo.frame)
        if self.score < MEDIUM_SCORE or self.size < min_size:
            return False
        certainty = self._close_up.angle_certainty if self._close_up else 0
        return _has_high_confidence(self._detection) or certainty >= _MEDIUM_ANGLE_CERTAINTY

    @property
    def is_face(self) -> bool:
        return self._validation.is_face

    @property
    def pose(self) -> Pose:
        return self._validation.pose

    def build_face(self) -> Face:
        pose = self.pose
        # The landmarks choose the scale, since a box varies more between copies of a photo.
        step = choose_downscale_factor(pose.eye_distance, MAX_EYE_DISTANCE)
        # A poor fit's scale is unreliable, and does not justify a second decoding.
        needs_refit = step != pose.step or not pose.is_view_upright
        if needs_refit and pose.has_error_within(2 * LOOSE_ERROR):
            pose = fit_pose(self._photo, self._landmarker, pose.box, pose.angle, step)
        return build_face(self._photo, pose)

    @cached_property
    def _validation(self) -> _Validation:
        pose = self._fit_landmarks(self._detection.box, self._detection.angle)
        is_face = pose.has_error_within(STRICT_ERROR)
        if not is_face and self.score >= MEDIUM_SCORE:
            close_up = self._close_up
            pose = self._refit_landmarks(pose, close_up or self._detection)
            confirmed = (
                _has_high_confidence(self._detection)
                and close_up is not None
                and _has_high_confidence(close_up)
            )
            is_face = pose.has_error_within(LOOSE_ERROR) or (
                confirmed and pose.fit.predicted_error <= _MAX_PROFILE_ERROR
            )
        self._set_box(pose.box)
        return _Validation(is_face, pose)

    def _refit_landmarks(self, pose: Pose, detection: Detection) -> Pose:
        """On a poor or covered face, the detector's angle can be off by a quarter or half turn."""
        # `pose` is already the fit of the original detection at its own angle.
        for turns in (2, 1, 3) if detection is self._detection else (0, 2, 1, 3):
            other = self._fit_landmarks(detection.box, detection.angle + turns * QUARTER_TURN)
            if turns == 0 or other.has_error_within(LOOSE_ERROR):
                pose = min(pose, other, key=_compute_fit_cost)
            if pose.has_error_within(STRICT_ERROR):
                break
        return pose

    @cached_property
    def _close_up(self) -> Detection | None:
        """The mean of two detections in a crop, one with the crop rotated by a half turn.

        A face's angle follows the rotation. A round object's does not, so its certainty cancels.
        """
        box, frame = self._detection.box, self._photo.frame
        size = get_box_size(box)
        step = choose_downscale_factor(min(size, frame.width, frame.height), 2 * CLOSE_UP_SIZE)
        view = self._photo.read_view(expand_box(box, _CLOSE_UP_MARGIN * size), step)
        scale = CLOSE_UP_SIZE * step / size
        view = view.resize_to(*(max(round(side * scale), 1) for side in view.pixels.shape[1::-1]))
        direct, rotated = (self._redetect_face(view.apply_orientation(False, n)) for n in (0, 2))
        if direct is None or rotated is None:
            return None
        first, second = (cmath.rect(each.angle_certainty, each.angle) for each in (direct, rotated))
        certainty, angle = cmath.polar((first - second) / 2)
        return Detection(direct.box, angle, (direct.score + rotated.score) / 2, certainty)

    def _redetect_face(self, view: View) -> Detection | None:
        box, found = self._detection.box, detect_in_view(view, self._detector)
        return next((d for d in found if compute_overlap(d.box, box) > _CLOSE_UP_OVERLAP), None)

    def _fit_landmarks(self, box: Box, angle: float) -> Pose:
        return fit_pose(self._photo, self._landmarker, box, angle, self._select_step(box))

    def _select_step(self, box: Box) -> int:
        size = get_box_size(box)
        step = choose_downscale_factor(size, FIT_SIZES[1])
        # A coarser view can avoid a second decoding.
        while step < self._photo.overview_step and size >= 2 * step * FIT_SIZES[0]:
            step *= 2
        return step
