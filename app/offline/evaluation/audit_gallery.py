"""Error rates of a search and of the enrolment check, by the code that serves them."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from app.arrays import Flags, Floats, Integers
from app.gallery.identity_check import find_accepted_faces
from app.matchers.method import Method
from app.offline.calibration.strata import Block

_PROBES_PER_PRODUCT = 1000


class Count(NamedTuple):
    events: int
    trials: int

    @property
    def rate(self) -> float:
        return self.events / max(self.trials, 1)

    def __str__(self) -> str:
        return f"{self.rate:.2%} ({self.events} of {self.trials})"


def count_events(outcomes: Flags | list[bool]) -> Count:
    return Count(int(np.sum(outcomes)), len(outcomes))


def _list_rows_by_subject(block: Block) -> list[list[int]]:
    rows = defaultdict(list)
    for row, sample in enumerate(block.samples):
        rows[sample.subject].append(row)
    return list(rows.values())


def _select_enrollable(block: Block, rows: list[int]) -> list[int]:
    return [row for row in rows if not block.samples[row].face.quality.enrolment_reasons]


def _search_gallery(method: Method, probes: Floats, gallery: Floats, fmr: float) -> Integers:
    """For each probe, the index of the best face if that matches, and otherwise -1."""
    threshold = method.calibration.compute_search_threshold(fmr, len(gallery))
    batches = np.split(probes, range(_PROBES_PER_PRODUCT, len(probes), _PROBES_PER_PRODUCT))
    scored = (method.matcher.compute_scores(batch, gallery) for batch in batches)
    return np.concatenate(
        [np.where(s.max(axis=1) >= threshold, s.argmax(axis=1), -1) for s in scored]
    )


class SearchResult(NamedTuple):
    face_count: int
    identified: Count
    """Other photos of enrolled subjects whose best candidate is right, and matches."""
    false_alarms: Count


def measure_search(
    method: Method, labelled: Block, distractors: Floats, fmr: float
) -> SearchResult:
    """Enrol one photo of each subject with several. The others are impostors."""
    templates = labelled.templates[method.name]
    enrolled: list[int] = []
    probes, expected, impostors = [], [], []
    for rows in _list_rows_by_subject(labelled):
        if len(rows) > 1 and (enrollable := _select_enrollable(labelled, rows)):
            probes += [row for row in rows if row != enrollable[0]]
            expected += [len(enrolled)] * (len(rows) - 1)
            enrolled.append(enrollable[0])
        else:
            impostors += rows
    gallery = np.vstack([templates[enrolled], distractors])
    identified = _search_gallery(method, templates[probes], gallery, fmr) == expected
    alarms = _search_gallery(method, templates[impostors], gallery, fmr) >= 0
    return SearchResult(len(gallery), count_events(identified), count_events(alarms))


def measure_false_alarms(
    method: Method, unlabelled: Block, fmr: float
) -> Iterator[tuple[str, Count, Count]]:
    """By group: each face searched among all other enrollable faces, then among its group's."""
    templates, groups = unlabelled.templates[method.name], [s.group for s in unlabelled.samples]
    enrolled = np.array(_select_enrollable(unlabelled, list(range(len(groups)))))
    for group in sorted(set(groups)):
        probes = np.flatnonzero(np.array(groups) == group)
        counts = []
        for gallery in (enrolled, np.intersect1d(enrolled, probes)):
            scores = method.matcher.compute_scores(templates[probes], templates[gallery])
            scores[probes[:, None] == gallery] = -np.inf
            threshold = method.calibration.compute_search_threshold(fmr, len(gallery))
            counts.append(count_events(scores.max(axis=1) >= threshold))
        yield group, counts[0], counts[1]


def measure_enrolment_check(
    method: Method, labelled: Block, face_count: int, impostor_count: int = 200
) -> tuple[Count, Count]:
    """How often a subject of `face_count` faces accepts its own photos, and impostors'."""
    rng, templates = np.random.default_rng(0), labelled.templates[method.name]
    all_subjects = [_select_enrollable(labelled, rows) for rows in _list_rows_by_subject(labelled)]
    all_subjects = [rows for rows in all_subjects if rows]
    subjects = [rows for rows in all_subjects if len(rows) > face_count]
    own: list[bool] = []
    others: list[bool] = []
    for rows in subjects:
        enrolled = templates[rows[:face_count]]
        impostors = [each[0] for each in all_subjects if each is not rows]
        # With few subjects, every impostor is tried.
        selected = rng.permutation(impostors)[: impostor_count if len(subjects) > 50 else None]
        for outcomes, candidates in ((own, rows[face_count:]), (others, selected)):
            outcomes += [
                find_accepted_faces(templates[[r]], enrolled, method)[0] for r in candidates
            ]
    return count_events(own), count_events(others)
