"""Searching a collection, through a least-recently-used cache of indexes."""

import math
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from app.arrays import Floats
from app.gallery.index import SearchIndex, Shortlist, Timeouts
from app.gallery.templates import TemplateCache, stack_vectors
from app.matchers.method import Method

# For all the indexes of a process. Only one index of the default method can exceed it, alone.
MAX_INDEX_BYTES = 256_000_000
SEARCH_TIMEOUTS = Timeouts(lock=-1, rebuild=5)
# Once `limit` subjects are found, thousands of near-equal faces are not worth reading.
MAX_RESCORED_FACES = 2000


class Match(NamedTuple):
    subject: str
    subject_serial: int
    score: float


class Searcher:
    def __init__(self, cache: TemplateCache, default_method: Method) -> None:
        self._cache = cache
        self._default_method = default_method
        self._lock = threading.Lock()
        self._indexes: OrderedDict[tuple[str, str], SearchIndex] = OrderedDict()
        self._sizes: dict[tuple[str, str], int] = {}
        self.byte_count = 0

    def find_matches(
        self,
        collection: str,
        method: Method,
        probe: Floats,
        limit: int,
        compute_min_score: Callable[[int], float] = lambda face_count: -math.inf,
        timeouts: Timeouts = SEARCH_TIMEOUTS,
    ) -> tuple[list[Match], int]:
        """The `limit` best subjects, and the number of faces searched.

        `compute_min_score` maps that number to the lowest score that is returned.
        """
        key = collection, method.name
        with self._lock:
            if key not in self._indexes:
                max_bytes = None if method is self._default_method else MAX_INDEX_BYTES
                self._indexes[key] = SearchIndex(self._cache, collection, method, max_bytes)
            index = self._indexes[key]
        try:
            shortlist = index.find_shortlist(probe, compute_min_score, timeouts)
        finally:
            self._evict_indexes(key, index)
        matches = self._rescore_faces(shortlist, method, probe, limit, index.page_rows)
        min_score = compute_min_score(shortlist.face_count)
        return [match for match in matches if match.score >= min_score], shortlist.face_count

    def _evict_indexes(self, used_key: tuple[str, str], used_index: SearchIndex) -> None:
        with self._lock:
            size = used_index.byte_count
            self.byte_count += size - self._sizes.get(used_key, 0)
            self._indexes[used_key], self._sizes[used_key] = used_index, size
            self._indexes.move_to_end(used_key)
            while len(self._indexes) > 1 and self.byte_count > MAX_INDEX_BYTES:
                self.byte_count -= self._sizes.pop(self._indexes.popitem(last=False)[0], 0)

    def _rescore_faces(
        self, shortlist: Shortlist, method: Method, probe: Floats, limit: int, page_rows: int
    ) -> list[Match]:
        """Score stored templates by falling bound, until no remaining face can enter the result."""
        serials, bounds, _ = shortlist
        matches: list[Match] = []
        rescored_count = 0
        while len(serials):
            count = min(max(2 * limit + 10, rescored_count), page_rows, len(serials))
            batch = np.argpartition(bounds, -count)[-count:]
            entries = self._cache.load_entries(serials[batch].tolist(), method)
            if usable := [entry for entry in entries if entry.vector]:
                scores = method.matcher.compute_scores(probe[None], stack_vectors(usable, method))
                matches += (
                    Match(entry.subject, entry.subject_serial, float(score))
                    for entry, score in zip(usable, scores[0], strict=True)
                )
            best: dict[int, Match] = {}
            for match in sorted(matches, key=lambda match: -match.score):
                best.setdefault(match.subject_serial, match)
            matches = list(best.values())[:limit]
            rescored_count += count
            is_full = len(matches) == limit
            if is_full and rescored_count >= MAX_RESCORED_FACES:
                break
            is_pending = bounds > (matches[-1].score if is_full else -math.inf)
            is_pending[batch] = False
            serials, bounds = serials[is_pending], bounds[is_pending]
        return matches
