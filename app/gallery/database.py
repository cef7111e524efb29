"""Transactions on the gallery's database, the same for SQLite and PostgreSQL."""

import logging
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Protocol

import sqlalchemy as sql

from app.errors import ConfigurationError, IncompatibleDatabase, MissingGallery, StorageUnavailable
from app.gallery.migrate import read_revisions, upgrade_schema
from app.gallery.schema import REVISION, head
from app.gallery.sqlite import SqliteBackend

log = logging.getLogger(__name__)

# Here and elsewhere, frequent statements are constants: building one costs more than running it.
LATEST_SERIAL = sql.select(head.c.serial)
_LOCK_HEAD = head.update().values(serial=head.c.serial)
_ADVANCE_HEAD = (
    head.update().values(serial=head.c.serial + sql.bindparam("count")).returning(head.c.serial)
)


class Backend(Protocol):
    """What differs between the two databases."""

    description: str

    def close(self) -> None: ...

    def is_absent(self) -> bool:
        """Whether connecting would create the database."""

    def connect(self, snapshot: bool = False) -> AbstractContextManager[sql.Connection]: ...

    def read_rows_nowait(self, query: str, values: Mapping[str, str]) -> Sequence[Sequence[Any]]:
        """Raise `BlockingIOError` unless the rows can be read at once."""

    def lock_writes(self, timeout_seconds: float = ...) -> AbstractContextManager[None]:
        """Held from before a write transaction until after its commit."""

    def lock_audit_log(self, connection: sql.Connection, collection: str) -> None:
        """Exclude other writers of the events of `collection` until the transaction ends."""

    def check_new_database(self, connection: sql.Connection) -> None:
        """Raise `IncompatibleDatabase` if no gallery should be created in it."""

    def configure_database(self, connection: sql.Connection) -> None:
        """Set the options that are stored in the database."""

    def lock_schema(self, connection: sql.Connection) -> None:
        """Exclude other migrations until the transaction ends. `connection` is not reused."""

    def erase_deleted_rows(self) -> None: ...


def _create_backend(url: str) -> Backend:
    scheme, _, rest = url.partition("://")
    if scheme == "sqlite" and rest[1:] not in ("", ":memory:"):
        return SqliteBackend(Path(rest[1:]))
    try:
        if scheme not in ("postgres", "postgresql", "postgresql+psycopg"):
            raise ValueError(scheme)
        from app.gallery.postgres import PostgresBackend

        return PostgresBackend(sql.make_url(f"postgresql+psycopg://{rest}"))
    except ValueError, sql.exc.ArgumentError:
        raise ConfigurationError(
            "LARKFACE_DATABASE_URL must be sqlite:///PATH or postgresql://USER:PASSWORD@HOST/NAME."
        ) from None
    except ImportError:
        raise ConfigurationError(
            "PostgreSQL needs the extra: `uv sync --extra postgres`."
        ) from None


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except (sql.exc.DBAPIError, sql.exc.TimeoutError, sqlite3.Error, OSError) as error:
        # PostgreSQL's further lines can quote the row.
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        log.error("The gallery's database failed: %s", cause)
        raise StorageUnavailable("The gallery's database cannot be used now.") from error


class Database:
    """Connects and migrates on first use, so the service can start during an outage."""

    def __init__(self, url: str) -> None:
        self._backend = _create_backend(url)
        self.description = self._backend.description
        self._migration_lock = threading.Lock()
        self._is_migrated = False

    def close(self) -> None:
        self._backend.close()

    def require_gallery(self) -> None:
        """Raise `MissingGallery` where any other call would create an empty gallery."""
        with _translate_errors():
            if not self._backend.is_absent():
                with self._backend.connect() as connection:
                    if read_revisions(connection, self.description):
                        return
        raise MissingGallery(
            f"There is no gallery in {self.description}. "
            "Check LARKFACE_DATA_DIR and LARKFACE_DATABASE_URL."
        )

    def check_compatibility(self) -> None:
        """Raise `IncompatibleDatabase`, which is permanent. An outage raises nothing."""
        try:
            self.get_latest_serial()
        except StorageUnavailable as error:
            if isinstance(error, IncompatibleDatabase):
                raise

    @contextmanager
    def connect(self, snapshot: bool = False) -> Iterator[sql.Connection]:
        """A statement sees what was committed before it, or with `snapshot` before the first."""
        with _translate_errors():
            self._ensure_migrated()
            with self._backend.connect(snapshot) as connection:
                yield connection

    def read_rows(
        self, query: str, values: Mapping[str, str], blocking: bool = True
    ) -> Sequence[Sequence[Any]]:
        """The committed rows of `query`, whose parameters are written as `:name`.

        With `blocking=False`, which is for one thread only, it raises `BlockingIOError` instead of
        waiting for a lock, a connection, a migration or the network.
        """
        if blocking:
            with self.connect() as connection:
                return connection.execute(sql.text(query), values).all()
        if not self._is_migrated:
            raise BlockingIOError
        return self._backend.read_rows_nowait(query, values)

    @contextmanager
    def begin_write(self) -> Iterator[sql.Connection]:
        """A write transaction, exclusive across all replicas. It is durable on exit."""
        with _translate_errors():
            self._ensure_migrated()
            with self._backend.lock_writes(), self._backend.connect() as connection:
                connection.execute(_LOCK_HEAD)
                yield connection
                connection.commit()

    @contextmanager
    def begin_append(self, timeout_seconds: float) -> Iterator[sql.Connection]:
        """A durable transaction for audit events. On PostgreSQL it does not wait for `head`."""
        with _translate_errors():
            self._ensure_migrated()
            with self._backend.lock_writes(timeout_seconds), self._backend.connect() as connection:
                yield connection
                connection.commit()

    def lock_audit_log(self, connection: sql.Connection, collection: str) -> None:
        self._backend.lock_audit_log(connection, collection)

    def get_latest_serial(self) -> int:
        """The serial number of the latest addition or removal."""
        with self.connect() as connection:
            return int(connection.execute(LATEST_SERIAL).scalar_one())

    def erase_deleted_rows(self) -> None:
        """Overwrite the bytes of deleted rows in the database's files, where it can be done."""
        with _translate_errors():
            self._ensure_migrated()
            self._backend.erase_deleted_rows()

    def _ensure_migrated(self) -> None:
        with self._migration_lock:
            if not self._is_migrated:
                with self._backend.connect() as connection:
                    self._migrate(connection)
                self._is_migrated = True

    def _migrate(self, connection: sql.Connection) -> None:
        revisions = read_revisions(connection, self.description)
        if not revisions:
            self._backend.check_new_database(connection)
        self._backend.configure_database(connection)
        if REVISION not in revisions:
            with self._backend.lock_writes():
                try:
                    self._backend.lock_schema(connection)
                    upgrade_schema(connection)
                    connection.commit()
                finally:
                    connection.invalidate()


def allocate_serials(connection: sql.Connection, count: int) -> range:
    """Serial numbers for changes made in this write transaction."""
    last: int = connection.execute(_ADVANCE_HEAD, {"count": count}).scalar_one()
    return range(last - count + 1, last + 1)
