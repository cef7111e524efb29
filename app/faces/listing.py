"""Listing every face in a photo, in two stages.

The first stage lists the faces of about the largest one's size, which coarse passes find. The
second only appends, so `multiple_faces` and a low index need none of its expensive passes, and
still agree with the whole list.
"""

import math
from collections.abc import Iterator

from app.faces.candidate import HIGH_SCORE, Candidate
from app.faces.face import Face
from app.faces.pose import LOOSE_ERROR, MAX_TILT
from app.faces.scan import DETECTABLE_SIZE, Scan, is_same_face
from app.faces.search import BOX_TOLERANCE, DOMINANCE_RATIO, can_compete
from app.imaging.geometry import get_box_size

MAX_FACE_COUNT = 100
LISTING_SIZE = 2 * DETECTABLE_SIZE
"""The size, in detector pixels, at which the first stage detects its smallest face."""
MIN_UNFITTED_SCORE = 0.9
"""For a small face whose landmarks are not within LOOSE_ERROR."""
# Validation can enlarge a box by this factor, so more faces are validated than are listed.
_MAX_BOX_GROWTH = 1.5
_MAX_VALIDATED_COUNT = 150


def generate_face_stages(scan: Scan, best: Candidate) -> Iterator[list[Face]]:
    """The faces of each stage, largest first. `best` is the `auto` search's result on `scan`."""
    faces = {best: best.build_face()}
    listed: set[Candidate] = set()
    competing_size = best.size / (DOMINANCE_RATIO * BOX_TOLERANCE)
    # A further pass can replace a weak candidate, even one that caused `multiple_faces`.
    _add_faces(faces, scan, best, competing_size)
    for min_size in (competing_size, 0):
        target_scale = min(LISTING_SIZE / max(min_size, 1), scan.scale_limit)
        while scan.scale < target_scale and len(listed) < MAX_FACE_COUNT:
            scan.run_pass(target_scale)
        _add_faces(faces, scan, best, min_size / _MAX_BOX_GROWTH)
        sizes = {each: get_box_size(face.box) for each, face in faces.items() if each not in listed}
        stage = [each for each in sizes if sizes[each] >= min_size or each is best]
        stage = sorted(stage, key=lambda each: -sizes[each])[: MAX_FACE_COUNT - len(listed)]
        listed.update(stage)
        yield [faces[each] for each in stage]


def _add_faces(faces: dict[Candidate, Face], scan: Scan, best: Candidate, min_size: float) -> None:
    """Validate the candidates of `min_size` or more, and add those that are new faces."""

    def is_new(candidate: Candidate) -> bool:
        return not any(is_same_face(candidate.box, each.box) for each in faces)

    for each in sorted(scan.candidates, key=lambda each: -each.size):
        if len(faces) >= _MAX_VALIDATED_COUNT or each.size < min_size:
            break
        # Validation corrects the box, so `is_new` is checked again after it.
        if is_new(each) and _is_listable(each, best) and is_new(each):
            faces[each] = each.build_face()


def _is_listable(candidate: Candidate, best: Candidate) -> bool:
    """A face that competes with `best` counts as in the search. A smaller one needs more evidence.

    Fine passes report hands and letters at any angle, while a group's faces share one direction.
    """
    # The score comes first, since validating a weak detection costs a dozen network passes.
    if candidate.score < HIGH_SCORE and not can_compete(candidate, best):
        return False
    if not candidate.is_face:
        return candidate.is_probable
    pose = candidate.pose
    if candidate.size * DOMINANCE_RATIO > best.size or pose.has_error_within(LOOSE_ERROR):
        return True
    is_aligned = any(math.cos(pose.angle - up) > math.cos(MAX_TILT) for up in (0, best.pose.angle))
    return is_aligned and candidate.score >= MIN_UNFITTED_SCORE
