"""One collection's templates of one method in memory, synchronised with the database."""

import math
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sql
from numpy.typing import NDArray

from app.arrays import Floats
from app.errors import InvalidRequest, Overloaded
from app.gallery.database import LATEST_SERIAL
from app.gallery.quantisation import TERM_COUNT, compute_score_bounds, quantise_templates
from app.gallery.schema import IS_EXPIRED, faces, removals, subjects
from app.gallery.templates import REBUILD_BATCH, Entry, TemplateCache, stack_vectors
from app.matchers.inner_product import has_offset_scorer
from app.matchers.method import Method

PAGE_BYTES = 4_000_000
# An estimate for the Python objects, so that empty indexes count towards a memory limit too.
_OVERHEAD_BYTES = 2000

_EXPIRED_FACES = (
    sql.select(faces.c.serial)
    .join(subjects)
    .where(subjects.c.collection == sql.bindparam("collection"), IS_EXPIRED)
)
_REMOVALS_AFTER = removals.select().where(
    removals.c.collection == sql.bindparam("collection"), removals.c.serial > sql.bindparam("after")
)


class Timeouts(NamedTuple):
    """In seconds. A search that exceeds either raises `Overloaded`."""

    lock: float
    """For another thread's search of the same index. -1 means no limit."""
    rebuild: float
    """For computing missing templates."""


class Shortlist(NamedTuple):
    serials: NDArray[np.int64]
    score_bounds: Floats
    """An upper bound on the score of each face in `serials`."""
    face_count: int
    """The number of faces searched."""


class SearchIndex:
    """Reads the database's changes before each search, so it sees every replica's writes.

    It holds no subject ids, so a rename or a merge does not affect it.
    """

    def __init__(
        self, cache: TemplateCache, collection: str, method: Method, max_bytes: int | None = None
    ) -> None:
        self._cache = cache
        self._collection = collection
        self._method = method
        self._max_bytes = max_bytes
        self._is_quantised = has_offset_scorer(method)
        self.page_rows = max(1, PAGE_BYTES // (4 * method.matcher.template_size))
        self._lock = threading.Lock()
        self._clear_rows()

    @property
    def byte_count(self) -> int:
        return _OVERHEAD_BYTES + sum(column.nbytes for column in self._columns)

    def find_shortlist(
        self, probe: Floats, compute_min_score: Callable[[int], float], timeouts: Timeouts
    ) -> Shortlist:
        """The unexpired faces whose score against `probe` can reach the minimum score."""
        if not self._lock.acquire(timeout=timeouts.lock):
            raise Overloaded("The collection's search index is being loaded. Try again soon.")
        try:
            expired_serials = self._synchronise_rows(timeouts.rebuild)
            serials, *arrays = (column[: self._row_count] for column in self._columns)
            bounds = self._compute_bounds(probe, arrays)
            if expired_serials:
                is_live = ~np.isin(serials, expired_serials)
                serials, bounds = serials[is_live], bounds[is_live]
            selected = bounds >= compute_min_score(len(serials))
            if selected.all():
                # A copy, since the next search can move the rows.
                return Shortlist(serials.copy(), bounds, len(serials))
            return Shortlist(serials[selected], bounds[selected], len(serials))
        finally:
            self._lock.release()

    def _compute_bounds(self, probe: Floats, arrays: list[NDArray[Any]]) -> Floats:
        if self._is_quantised:
            bounds: Floats = compute_score_bounds(probe.astype(np.float32), *arrays)
            return bounds
        if not self._row_count:
            return np.empty(0, np.float32)
        # In pages, since some scorers copy their input.
        pages = np.split(arrays[0], range(self.page_rows, self._row_count, self.page_rows))
        compute_scores = self._method.matcher.compute_scores
        return np.concatenate([compute_scores(probe[None], page)[0] for page in pages])

    def _clear_rows(self) -> None:
        size = self._method.matcher.template_size
        self._columns: list[NDArray[Any]] = [np.empty(0, np.int64)]
        if self._is_quantised:
            self._columns += np.empty((0, size - 1), np.int8), np.empty((0, TERM_COUNT), np.float32)
        else:
            self._columns.append(np.empty((0, size), np.float32))
        self._row_count = self._last_addition = self._last_removal = self._synchronised_serial = 0

    def _synchronise_rows(self, rebuild_seconds: float) -> list[int]:
        """Returns the serials of the faces that are expired but not yet erased."""
        with self._cache.database.connect() as connection:
            latest_serial = connection.execute(LATEST_SERIAL).scalar_one()
            expired = list(connection.scalars(_EXPIRED_FACES, {"collection": self._collection}))
        if latest_serial < self._synchronised_serial:
            # The database was restored from an earlier copy.
            self._clear_rows()
        if latest_serial != self._synchronised_serial:
            if self._row_count:
                self._apply_removals()
            self._last_removal = latest_serial
            self._load_additions(time.monotonic() + rebuild_seconds)
            self._synchronised_serial = latest_serial
        return expired

    def _load_additions(self, deadline: float) -> None:
        while page := self._read_next_entries(self.page_rows):
            self._check_capacity(self._row_count + len(page))
            if all(entry.vector is not None for entry in page):
                self._append_entries(page, page[-1].serial)
            else:
                self._rebuild_entries(page[-1].serial, deadline)
            if len(page) < self.page_rows:
                break

    def _read_next_entries(self, limit: int) -> list[Entry]:
        return self._cache.read_entries_after(
            self._collection, self._last_addition, limit, self._method
        )

    def _rebuild_entries(self, last_serial: int, deadline: float) -> None:
        # Each batch is read again, since other threads and replicas are rebuilding too.
        while self._last_addition < last_serial and (
            batch := self._read_next_entries(REBUILD_BATCH)
        ):
            # A search of part of the collection would miss an enrolled subject.
            if time.monotonic() > deadline:
                raise Overloaded("The gallery's templates are being rebuilt. Try again soon.")
            self._append_entries(self._cache.fill_templates(batch, self._method), batch[-1].serial)

    def _check_capacity(self, row_count: int) -> None:
        row_bytes = sum(column.itemsize * math.prod(column.shape[1:]) for column in self._columns)
        if self._max_bytes is not None and row_count * row_bytes > self._max_bytes:
            raise InvalidRequest(
                f"{self._method.name} can search {self._max_bytes // row_bytes} faces at most. "
                "Use the default method.",
                field="method",
            )

    def _append_entries(self, entries: list[Entry], last_serial: int) -> None:
        vectors = stack_vectors(entries, self._method)
        start, end = self._row_count, self._row_count + len(vectors)
        if end > len(self._columns[0]):
            grown = [np.empty((end * 3 // 2, *c.shape[1:]), c.dtype) for c in self._columns]
            for new_column, column in zip(grown, self._columns, strict=True):
                new_column[:start] = column[:start]
            self._columns = grown
        serials = [entry.serial for entry in entries if entry.vector]
        arrays = quantise_templates(vectors) if self._is_quantised else (vectors,)
        for column, values in zip(self._columns, (serials, *arrays), strict=True):
            column[start:end] = values
        self._row_count, self._last_addition = end, last_serial

    def _apply_removals(self) -> None:
        with self._cache.database.connect() as connection:
            values = {"collection": self._collection, "after": self._last_removal}
            removed_serials = [row.face for row in connection.execute(_REMOVALS_AFTER, values)]
        if not removed_serials:
            return
        is_removed = np.isin(self._columns[0][: self._row_count], removed_serials)
        row_count = self._row_count - int(is_removed.sum())
        # Fill each gap with a surviving row from the end, and zero the vacated rows.
        gaps = np.flatnonzero(is_removed[:row_count])
        survivors = row_count + np.flatnonzero(~is_removed[row_count:])
        for column in self._columns:
            column[gaps] = column[survivors]
            column[row_count : self._row_count] = 0
        self._row_count = row_count
