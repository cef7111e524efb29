"""The audit log: one event for each operation on a collection."""

import logging
import re
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime

import sqlalchemy as sql

from app.errors import InvalidRequest, LarkfaceError, StorageUnavailable
from app.gallery.database import Database
from app.gallery.names import check_limit, check_name, normalise_subject_id
from app.gallery.rows import read_subject_serials
from app.gallery.schema import IS_LIVE, audit_events, subjects
from app.results import AuditEvent, AuditPage

log = logging.getLogger(__name__)

# A verification waits this long for SQLite's write lock, and then leaves its event queued.
APPEND_TIMEOUT_SECONDS = 0.25
MAX_QUEUED_EVENTS = 10_000
MAX_LABEL_LENGTH = 200
DELETE_BATCH_EVENTS = 5000

_caller: ContextVar[tuple[str | None, str | None]] = ContextVar("caller", default=(None, None))
_INSERT_EVENTS = audit_events.insert()
_LAST_ID = sql.select(sql.func.max(audit_events.c.id)).where(
    audit_events.c.collection == sql.bindparam("collection")
)


def _escape_label(text: str | None) -> str | None:
    """Printable ASCII, which any database encoding stores."""
    return text and text[:MAX_LABEL_LENGTH].encode("unicode_escape").decode()


@contextmanager
def audit_as(*, key: str | None = None, request_id: str | None = None) -> Iterator[None]:
    """Name the caller in the events of the current thread or task."""
    with _caller.set((_escape_label(key), _escape_label(request_id))):
        yield


@dataclass
class PendingEvent:
    action: str
    collection: str
    subject_serial: int | None = None
    outcome: str = "ok"
    score: float | None = None
    threshold: float | None = None
    model: str | None = None
    key: str | None = field(default_factory=lambda: _caller.get()[0])
    request_id: str | None = field(default_factory=lambda: _caller.get()[1])
    time: datetime = field(default_factory=lambda: datetime.now(UTC))
    is_inserted: bool = False

    def set_decision(self, score: float | None, threshold: float) -> None:
        self.score, self.threshold = score, threshold
        self.outcome = "match" if score is not None and score >= threshold else "no_match"


class AuditLog:
    """A change inserts its event in its own transaction. Reads and refusals append theirs.

    While the database can be read but not written, as on a full disk or during an import into
    SQLite, appended events are queued in memory, so that verification continues.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._queue: list[PendingEvent] = []
        self._flush_lock = threading.Lock()

    @contextmanager
    def record_operation(
        self, action: str, collection: str, subject: str | None = None
    ) -> Iterator[PendingEvent]:
        """Append the yielded event on exit, unless the block inserted it and succeeded."""
        event = PendingEvent(action, check_name(collection))
        try:
            yield event
        except LarkfaceError as error:
            event.outcome = error.code
            if not isinstance(error, StorageUnavailable):
                with suppress(StorageUnavailable):
                    self._append_event(event, subject)
            elif len(self._queue) < MAX_QUEUED_EVENTS:
                # A write now would only wait for a second timeout.
                self._queue.append(event)
            raise
        if not event.is_inserted:
            self._append_event(event, subject)

    @contextmanager
    def record_operations(
        self, action: str, collections: Iterable[str]
    ) -> Iterator[list[PendingEvent]]:
        with ExitStack() as stack:
            yield [stack.enter_context(self.record_operation(action, name)) for name in collections]

    def insert_events(self, connection: sql.Connection, *events: PendingEvent) -> None:
        """Insert events of one collection in the transaction of `connection`."""
        collection = events[0].collection
        # The lock commits ids in order, so a reader that follows `after` misses no event.
        self._database.lock_audit_log(connection, collection)
        last_id = connection.scalar(_LAST_ID, {"collection": collection}) or 0
        # Unlike a shared counter, a clock does not reveal the activity of other collections.
        first_id = max(last_id + 1, time.time_ns() // 1000)
        rows = [vars(event) | {"id": id} for id, event in enumerate(events, first_id)]
        connection.execute(_INSERT_EVENTS, rows)
        for event in events:
            event.is_inserted = True

    def flush_queue(self) -> None:
        """Commit the queued events. Concurrent callers share one commit."""
        with self._flush_lock:
            while self._queue:
                queued = self._queue[:]
                collection = queued[0].collection
                # One collection's lock per transaction, which excludes a deadlock.
                with self._database.begin_append(APPEND_TIMEOUT_SECONDS) as connection:
                    events = (event for event in queued if event.collection == collection)
                    self.insert_events(connection, *events)
                self._queue[: len(queued)] = [e for e in queued if e.collection != collection]

    def close(self) -> None:
        try:
            self.flush_queue()
        except StorageUnavailable:
            log.error("%d audit events could not be stored, and are lost", len(self._queue))

    def list_events(
        self, collection: str, subject: str | None, after: str | None, limit: int
    ) -> AuditPage:
        if after and not re.fullmatch("[0-9]{1,18}", after):
            raise InvalidRequest("`after` must be an event's `id`, or `next` of a page.", "after")
        has_subject = (subjects.c.serial == audit_events.c.subject_serial) & IS_LIVE
        query = (
            sql.select(audit_events, subjects.c.subject)
            .select_from(audit_events.outerjoin(subjects, has_subject))
            .where(audit_events.c.id > int(after or 0))
            .order_by(audit_events.c.id)
            .limit(check_limit(limit) + 1)
        )
        check_name(collection)
        with suppress(StorageUnavailable):
            self.flush_queue()
        if subject is None:
            query = query.where(audit_events.c.collection == collection)
        else:
            # No subject has the serial 0.
            serial = self._find_subject_serial(collection, subject) or 0
            query = query.where(audit_events.c.subject_serial == serial)
        with self._database.connect() as connection:
            rows = connection.execute(query).all()
        events = [AuditEvent.model_validate(row._asdict()) for row in rows[:limit]]
        return AuditPage(events=events, next=events[-1].id if len(rows) > limit else None)

    def delete_events_before(self, cutoff: datetime) -> None:
        """In batches, so that no transaction blocks other writes for long."""
        times = sql.select(audit_events.c.time).where(audit_events.c.time < cutoff)
        batch = times.order_by(audit_events.c.time).limit(DELETE_BATCH_EVENTS).subquery()
        while True:
            with self._database.connect() as connection:
                last_time = connection.scalar(sql.select(sql.func.max(batch.c.time)))
            if last_time is None:
                return
            with self._database.begin_write() as connection:
                connection.execute(audit_events.delete().where(audit_events.c.time <= last_time))

    def _find_subject_serial(self, collection: str, subject: str) -> int | None:
        subject = normalise_subject_id(subject)
        with self._database.connect() as connection:
            return read_subject_serials(connection, collection, [subject]).get(subject)

    def _append_event(self, event: PendingEvent, subject: str | None) -> None:
        """Raises `StorageUnavailable` if the event can be neither stored nor queued."""
        if event.subject_serial is None and subject is not None:
            with suppress(LarkfaceError):
                event.subject_serial = self._find_subject_serial(event.collection, subject)
        if len(self._queue) >= MAX_QUEUED_EVENTS:
            self.flush_queue()
        self._queue.append(event)
        with suppress(StorageUnavailable):
            self.flush_queue()
