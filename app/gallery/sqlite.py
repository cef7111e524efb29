"""The SQLite backend: connections, the interprocess write lock, and erasure of deleted rows."""

import logging
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from app.gallery.schema import SQLITE_PAGE_BYTES

log = logging.getLogger(__name__)

LOCK_SUFFIX = "-lock"
AUXILIARY_FILE_SUFFIXES = ("-wal", "-shm", "-journal", LOCK_SUFFIX)
LOCK_TIMEOUT_SECONDS = 10
# Longer than this service's own reads. Another program's read can stay open indefinitely.
CHECKPOINT_TIMEOUT_SECONDS = 0.25
CHECKPOINT_RETRY_SECONDS = 1.0
# Rewriting `subjects` takes time proportional to its row count, so a larger table is rewritten once
# for all the deletions of `DEFERRED_ERASURE_SECONDS`.
MAX_INLINE_REWRITE_ROWS = 5000
DEFERRED_ERASURE_SECONDS = 30.0

_PRAGMAS = f"""
    PRAGMA page_size = {SQLITE_PAGE_BYTES};
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
"""
# Rebalancing a B-tree leaves copies of its cells in unused page space, where `secure_delete` does
# not reach. Emptying the table frees, and so zeroes, every page of it and of its indexes.
# `user_version` records the last `erased_serial` that a rewrite has covered.
_REWRITE_SUBJECTS = """
    PRAGMA foreign_keys = OFF;
    PRAGMA cache_size = -50000;
    BEGIN IMMEDIATE;
    CREATE TEMPORARY TABLE subjects_copy AS SELECT * FROM subjects;
    DELETE FROM subjects;
    INSERT INTO subjects SELECT * FROM subjects_copy;
    PRAGMA user_version = {erased_serial};
    COMMIT;
"""
_SELECT_REWRITE_STATE = f"""
    SELECT (SELECT erased_serial % {2**31} FROM head), user_version
    FROM pragma_user_version
"""


class SqliteBackend:
    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        self.description = f"sqlite:///{path}"
        self._engine = sql.create_engine(
            "sqlite://",
            creator=self._open_connection,
            poolclass=sql.QueuePool,
            hide_parameters=True,
        )
        self._write_lock = threading.Lock()
        self._timers_lock = threading.Lock()
        self._timers: dict[float, threading.Timer] = {}
        self._is_closed = False
        # Outside the pool, whose checkout can block.
        self._nonblocking_connection: sqlite3.Connection | None = None

    def close(self) -> None:
        with self._timers_lock:
            self._is_closed = True
            pending = list(self._timers.values())
        for timer in pending:
            timer.cancel()
            timer.join()
        if pending:
            self._run_deferred_erasure(DEFERRED_ERASURE_SECONDS)
        if self._nonblocking_connection is not None:
            self._nonblocking_connection.close()
            self._nonblocking_connection = None
        self._engine.dispose()

    def is_absent(self) -> bool:
        return not self._path.exists()

    @contextmanager
    def connect(self, snapshot: bool = False) -> Iterator[sql.Connection]:
        with self._engine.connect() as connection:
            if snapshot:
                connection.exec_driver_sql("BEGIN")
            yield connection

    def read_rows_nowait(self, query: str, values: Mapping[str, str]) -> Sequence[Sequence[Any]]:
        """In WAL mode, neither a writer nor a checkpoint blocks a reader."""
        try:
            if self._nonblocking_connection is None:
                self._nonblocking_connection = self._open_connection(timeout_seconds=0)
            return self._nonblocking_connection.execute(query, values).fetchall()
        except (sqlite3.Error, OSError) as error:
            raise BlockingIOError from error

    @contextmanager
    def lock_writes(self, timeout_seconds: float = LOCK_TIMEOUT_SECONDS) -> Iterator[None]:
        """Serialise commits and checkpoints across threads and processes.

        SQLite before 3.51.3 can corrupt a database when one connection resets the WAL while
        another starts a checkpoint (sqlite.org/wal.html, "The WAL-Reset Bug"). Its own write lock
        does not cover checkpoints, so this one is a transaction on a second, empty database.
        """
        lock_path = self._path.with_name(self._path.name + LOCK_SUFFIX)
        with suppress(FileExistsError):
            status = self._path.stat()
            lock_path.touch(mode=status.st_mode, exist_ok=False)
            if lock_path.stat().st_uid == 0 != status.st_uid:
                # As SQLite does for its WAL: a command run by root must not lock the service out.
                os.chown(lock_path, status.st_uid, status.st_gid)
        deadline = time.monotonic() + timeout_seconds
        # SQLite polls a busy lock with growing sleeps, so this process's threads queue here first.
        if not self._write_lock.acquire(timeout=timeout_seconds):
            raise sqlite3.OperationalError("database is locked")
        try:
            with closing(sqlite3.connect(lock_path, timeout=deadline - time.monotonic())) as lock:
                lock.executescript("PRAGMA journal_mode = OFF; BEGIN IMMEDIATE")
                yield
        finally:
            self._write_lock.release()

    def lock_audit_log(self, connection: sql.Connection, collection: str) -> None:
        """`lock_writes` already excludes every other writer."""

    def check_new_database(self, connection: sql.Connection) -> None:
        """Any SQLite database can store a gallery."""

    def configure_database(self, connection: sql.Connection) -> None:
        if connection.exec_driver_sql("PRAGMA journal_mode").scalar() != "wal":
            with self.lock_writes():
                connection.exec_driver_sql("PRAGMA journal_mode = WAL").scalar()

    def lock_schema(self, connection: sql.Connection) -> None:
        # Otherwise replacing a table would cascade to the rows that reference it.
        connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def erase_deleted_rows(self) -> None:
        """Overwrite what is left of deleted rows, deferring any step that would be slow."""
        self._erase(MAX_INLINE_REWRITE_ROWS, CHECKPOINT_TIMEOUT_SECONDS)

    def _open_connection(self, timeout_seconds: float = LOCK_TIMEOUT_SECONDS) -> sqlite3.Connection:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            # SQLite gives the WAL the permissions of this file.
            self._path.touch(mode=0o600, exist_ok=False)
        connection = sqlite3.connect(self._path, timeout=timeout_seconds, check_same_thread=False)
        try:
            connection.executescript(_PRAGMAS)
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _erase(self, max_rewrite_rows: float, checkpoint_timeout_seconds: float) -> None:
        # Not a pooled connection, since its pragmas are changed.
        with closing(self._open_connection()) as connection, self.lock_writes():
            [(erased_serial, rewritten_serial)] = connection.execute(_SELECT_REWRITE_STATE)
            if erased_serial != rewritten_serial:
                [(row_count,)] = connection.execute("SELECT count(*) FROM subjects")
                if row_count <= max_rewrite_rows:
                    connection.executescript(_REWRITE_SUBJECTS.format(erased_serial=erased_serial))
                else:
                    self._defer_erasure(DEFERRED_ERASURE_SECONDS)
            connection.execute(f"PRAGMA busy_timeout = {1000 * checkpoint_timeout_seconds:.0f}")
            [(is_busy, _, _)] = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            if is_busy:
                self._defer_erasure(CHECKPOINT_RETRY_SECONDS)

    def _defer_erasure(self, delay_seconds: float) -> None:
        with self._timers_lock:
            if not self._is_closed and delay_seconds not in self._timers:
                timer = threading.Timer(delay_seconds, self._run_deferred_erasure, [delay_seconds])
                timer.daemon = True
                self._timers[delay_seconds] = timer
                timer.start()

    def _run_deferred_erasure(self, delay_seconds: float) -> None:
        with self._timers_lock:
            self._timers.pop(delay_seconds, None)
        is_rewrite_due = delay_seconds == DEFERRED_ERASURE_SECONDS
        try:
            self._erase(float("inf") if is_rewrite_due else 0, checkpoint_timeout_seconds=0)
        except (sqlite3.Error, OSError) as error:
            log.error("Erasing deleted rows failed: %s", error)
            self._defer_erasure(DEFERRED_ERASURE_SECONDS)
