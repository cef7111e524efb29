"""Selecting one face in a photo, with as few and as coarse detector passes as are safe.

The detector's cost grows with its input's area, and most photos show one large face. So the
first pass is tiny, and a finer one follows only while a face that would change the answer could
have been too small to detect.
"""

from collections.abc import Iterator

from app.faces.candidate import Candidate
from app.faces.duplicate import MIN_COPY_CORRELATION, correlate_portraits, measure_contrast
from app.faces.face import FaceChoice
from app.faces.scan import DETECTABLE_SIZE, Scan, is_same_face
from app.imaging.geometry import measure_centre_distance

DOMINANCE_RATIO = 1.5
"""A face dominates when it is this many times as large across as any other."""
BOX_TOLERANCE = 1.1
"""A detection's box can be smaller than its landmarks' by this factor."""
MAX_PORTRAIT_COPIES = 8
"""A sheet of passport photos has up to this many prints."""


def find_best_candidate(scan: Scan, choice: FaceChoice) -> Candidate | None:
    """The face that ranks first for `choice`, or None if the photo has no face."""
    best = None
    while scan.scale < (required_scale := _get_required_scale(scan, choice, best)):
        scan.run_pass(required_scale)
        best = _select_best(scan, choice) or best
    return best


def _get_required_scale(scan: Scan, choice: FaceChoice, best: Candidate | None) -> float:
    """The scale at which every face that could change the answer is detectable."""
    if best is None:
        return scan.scale_limit
    if choice is FaceChoice.CENTER and measure_centre_distance(best.box, scan.photo.frame) > 0:
        # A face of any size could be nearer.
        return scan.scale_limit
    ratio = DOMINANCE_RATIO if choice is FaceChoice.AUTO else 1
    return min(ratio * min(DETECTABLE_SIZE / best.size, scan.scale_limit), scan.native_scale)


def _select_best(scan: Scan, choice: FaceChoice) -> Candidate | None:
    """The face that still ranks first once validation has corrected its box."""
    previous = None
    while (best := next(_rank_faces(scan, choice), None)) and best is not previous:
        previous = best
    return best


def _rank_faces(scan: Scan, choice: FaceChoice) -> Iterator[Candidate]:
    ranked = sorted(scan.candidates, key=lambda each: -each.size)
    if choice is FaceChoice.CENTER:
        ranked.sort(key=lambda each: measure_centre_distance(each.box, scan.photo.frame))
    return (each for each in ranked if each.is_face or each.is_probable)


def select_original(scan: Scan, best: Candidate) -> Candidate | None:
    """The clearest print of `best`'s portrait, or None if any other face competes with it."""
    copies = [best]
    for competitor in _find_competitors(scan, best):
        correlation = correlate_portraits(best.pose.fit, competitor.pose.fit)
        if correlation < MIN_COPY_CORRELATION or len(copies) == MAX_PORTRAIT_COPIES:
            return None
        copies.append(competitor)
    if len(copies) == 1:
        return best
    return max(copies, key=lambda each: each.size * measure_contrast(each.pose.fit))


def can_compete(candidate: Candidate, best: Candidate) -> bool:
    """Whether `candidate` may be too large for `best` to dominate it, once it is validated."""
    return candidate.size * DOMINANCE_RATIO * BOX_TOLERANCE > best.size


def _find_competitors(scan: Scan, best: Candidate) -> Iterator[Candidate]:
    # Validation corrects a box, which can then be `best`'s own, or a smaller one.
    return (
        each
        for each in scan.candidates
        if each is not best
        and can_compete(each, best)
        and each.is_face
        and not is_same_face(each.box, best.box)
        and each.size * DOMINANCE_RATIO > best.size
    )
