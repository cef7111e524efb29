"""The detector passes over one photo, from coarse to fine, and the candidates that they yield."""

import math

from app.faces.candidate import HIGH_SCORE, Candidate
from app.faces.detector import SIDE_MULTIPLE, Detection, Detector
from app.faces.landmarks import Landmarker
from app.faces.tiling import detect_in_view
from app.imaging.geometry import Box, choose_downscale_factor, compute_overlap, get_box_size
from app.imaging.photo import Photo

DETECTABLE_SIZE = 16
"""The detector seldom misses a face of this size, in pixels of its input."""
FIRST_PASS_SIDE, FINEST_PASS_SIDE = 64, 1600
"""The square root of the area of the coarsest and of the finest detector input, in pixels."""
MAX_SCALE_RATIO = 3.0
"""Between consecutive passes, so that a face of any size is in the detector's range in one."""
SAME_FACE_OVERLAP = 0.3
MAX_WEAK_PER_PASS = 8
"""Each detection under `HIGH_SCORE` can cost a close-up, and a dense texture gives hundreds."""
# A side may shrink by this fraction of SIDE_MULTIPLE, rather than be padded to one more.
_PADDING_TOLERANCE = 0.1


class Scan:
    """A scale is detector pixels per photo pixel. `scale` is that of the last pass."""

    def __init__(self, photo: Photo, detector: Detector, landmarker: Landmarker) -> None:
        self.photo, self._detector, self._landmarker = photo, detector, landmarker
        self.candidates: list[Candidate] = []
        size = get_box_size(photo.frame)
        self._first_scale = FIRST_PASS_SIDE / size
        self.native_scale = max(self._first_scale, 1)
        self.scale_limit = min(FINEST_PASS_SIDE / size, self.native_scale)
        self.scale = self._last_input_scale = 0.0

    def run_pass(self, target_scale: float) -> None:
        """Run one pass at `target_scale`, or at MAX_SCALE_RATIO times the last if that is less."""
        scale = min(target_scale, MAX_SCALE_RATIO * self.scale or self._first_scale)
        photo = self.photo
        sides = photo.frame.width, photo.frame.height
        # The detector pads its input at full cost, so the photo is scaled to fill the padding.
        filled = min(_pad_length(side * scale) / side for side in sides)
        self.scale = max(scale, filled)
        # Two scales can fill the same padded input.
        if filled == self._last_input_scale:
            return
        self._last_input_scale = filled
        step = choose_downscale_factor(min(1 / filled, *sides), 2)
        # A view at the overview's step needs no second decoding.
        if filled * photo.overview_step <= 1:
            step = max(step, photo.overview_step)
        width, height = (max(round(side * filled), 1) for side in sides)
        view = photo.read_view(photo.frame, step).resize_to(width, height)
        detections = sorted(detect_in_view(view, self._detector), key=lambda each: -each.score)
        high_count = sum(each.score >= HIGH_SCORE for each in detections)
        for detection in detections[: high_count + MAX_WEAK_PER_PASS]:
            self._add_candidate(detection)

    def _add_candidate(self, detection: Detection) -> None:
        """Keep one candidate for each face: the first over `HIGH_SCORE`, or else the highest."""
        new = Candidate(self.photo, self._detector, self._landmarker, detection)
        same = [each for each in self.candidates if is_same_face(each.box, new.box)]
        if new.size > 0 and all(each.score < min(new.score, HIGH_SCORE) for each in same):
            self.candidates = [*(each for each in self.candidates if each not in same), new]


def _pad_length(length: float) -> int:
    return SIDE_MULTIPLE * max(math.ceil(length / SIDE_MULTIPLE - _PADDING_TOLERANCE), 1)


def is_same_face(first: Box, second: Box) -> bool:
    return compute_overlap(first, second) > SAME_FACE_OVERLAP
