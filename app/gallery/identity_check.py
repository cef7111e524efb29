"""Which faces may join a subject. An enrolled impostor face would verify as the subject."""

import numpy as np

from app.arrays import Flags, Floats
from app.errors import DifferentPerson, LowQuality, UnknownSubject, attach_error_index
from app.faces.quality import ADVICE
from app.gallery.templates import TemplateCache, stack_vectors
from app.matchers.method import Method
from app.matchers.thresholds import DEFAULT_FMR

MAX_IMPOSTOR_JOIN_RATE = DEFAULT_FMR


def find_accepted_faces(new: Floats, enrolled: Floats, method: Method) -> Flags:
    """Which templates in `new` match one in `enrolled`, directly or through each other.

    An impostor needs one match among all pairs of a new and an enrolled face, or with any other
    new face, so the threshold divides the rate by the number of those pairs.
    """
    accepted = np.zeros(len(new), bool)
    comparisons = max(len(new) * len(enrolled), 1)
    threshold = method.calibration.get_threshold(MAX_IMPOSTOR_JOIN_RATE, comparisons)
    references = enrolled
    while len(references) and not accepted.all():
        matched = (
            method.matcher.compute_scores(new, references).max(axis=1) >= threshold
        ) & ~accepted
        accepted |= matched
        references = new[matched]
    return accepted


def select_check_method(requested: Method, default: Method) -> Method:
    """A method whose `default_fmr` is above the join rate rejects most genuine faces at it."""
    return requested if requested.default_fmr <= MAX_IMPOSTOR_JOIN_RATE else default


def require_same_person(
    cache: TemplateCache, collection: str, subject: str, vectors: Floats, method: Method
) -> list[int]:
    """Reject `vectors` unless all match `subject`. Returns the serials of the faces compared."""
    try:
        entries = cache.load_subject_entries(collection, subject, method)
    except UnknownSubject:
        entries = []
    # A new subject's first image defines its identity.
    first_index = 0 if entries else 1
    enrolled = stack_vectors(entries, method) if entries else vectors[:1]
    accepted = find_accepted_faces(vectors[first_index:], enrolled, method)
    if not accepted.all():
        with attach_error_index(first_index + int(accepted.argmin()), len(vectors)):
            raise DifferentPerson(
                f"This face does not match the other faces of {subject!r}. "
                "If it is the same person, set `force`.",
                "image",
            )
    return [entry.serial for entry in entries]


def require_mergeable(
    cache: TemplateCache, collection: str, method: Method, source: str, target: str
) -> set[int]:
    """Require that every face of `source` could be enrolled in `target`.

    Returns the serials of both subjects' faces.
    """
    moved, kept = (
        cache.load_subject_entries(collection, name, method) for name in (source, target)
    )
    accepted = find_accepted_faces(
        stack_vectors(moved, method), stack_vectors(kept, method), method
    )
    # A face with no usable template is not in `accepted`, and a later model might use it.
    if accepted.sum() < len(moved):
        raise DifferentPerson(
            f"A face of {source!r} does not match the faces of {target!r}. "
            "If they are the same person, set `force`.",
            "subject",
        )
    return {entry.serial for entry in moved + kept}


def require_self_match(vector: Floats, method: Method) -> None:
    """An outlier's score offset can be so high that even its own image would not match it."""
    self_score = method.matcher.compute_scores(vector[None], vector[None])[0, 0]
    if self_score < method.calibration.get_threshold(method.default_fmr):
        raise LowQuality(ADVICE["unusual"], "image", reasons=["unusual"])
