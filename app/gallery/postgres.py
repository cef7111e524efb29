"""The PostgreSQL backend: connections, timeouts, and a circuit breaker for a silent server."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any, NoReturn, cast, override

import psycopg
import sqlalchemy as sql
from psycopg.abc import PQGen

from app.errors import ConfigurationError, IncompatibleDatabase

# The longest silence of the server, in any statement. Neither `statement_timeout` nor TCP
# keepalives end a wait on a frozen server, whose kernel still acknowledges packets.
RESPONSE_TIMEOUT_SECONDS = 5
# Shorter, so that a server that is only waiting for a lock answers first.
LOCK_TIMEOUT_SECONDS = 4
# A replica that freezes inside a transaction must not block the others' writes.
IDLE_TRANSACTION_TIMEOUT_SECONDS = 30
# A migration can copy a whole table in one statement.
MIGRATION_TIMEOUT_SECONDS = 600
PROBE_INTERVAL_SECONDS = 0.5
MIGRATION_LOCK_KEY = int.from_bytes(b"larkface")

_DEFAULT_OPTIONS = {"connect_timeout": "3", "tcp_user_timeout": "10000", "keepalives_idle": "10"}
# Local to the transaction, since PgBouncer can give the next one another server session.
_SET_TRANSACTION_OPTIONS = sql.text(f"""
    SELECT set_config('lock_timeout', '{LOCK_TIMEOUT_SECONDS}s', true),
        set_config(
            'idle_in_transaction_session_timeout', '{IDLE_TRANSACTION_TIMEOUT_SECONDS}s', true),
        CASE current_setting('synchronous_commit')
            WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END
""")
# SQL_ASCII stores the client's UTF-8 bytes unconverted.
_UNICODE_ENCODINGS = ("UTF8", "SQL_ASCII")


class _TimeoutConnection(psycopg.Connection[Any]):
    """Closes itself when the server is silent for `RESPONSE_TIMEOUT_SECONDS`."""

    on_timeout: Callable[[], None]
    is_migrating = False

    @override
    def wait[T](self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        timeout = MIGRATION_TIMEOUT_SECONDS if self.is_migrating else RESPONSE_TIMEOUT_SECONDS
        try:
            return super().wait(_limit_silence(gen, timeout), *args, **kwargs)
        except TimeoutError as error:
            self.pgconn.finish()
            self.on_timeout()
            raise psycopg.OperationalError(str(error)) from None


def _limit_silence[T](operation: PQGen[T], timeout_seconds: float) -> PQGen[T]:
    """psycopg resumes `operation` on each socket event, and with no event every 0.1 s."""
    last_event_time = time.monotonic()
    try:
        awaited_event = next(operation)
        while True:
            event = yield awaited_event
            if event:
                last_event_time = time.monotonic()
            elif time.monotonic() - last_event_time > timeout_seconds:
                raise TimeoutError(f"no response within {timeout_seconds} s")
            awaited_event = operation.send(event)
    except StopIteration as stop:
        result: T = stop.value
        return result


class PostgresBackend:
    """After a timeout, every call fails at once until a background probe gets an answer.

    Otherwise each queued request would wait out a timeout of its own, one after another.
    """

    def __init__(self, url: sql.URL) -> None:
        self.description = f"PostgreSQL database {url.database}"
        self._engine = sql.create_engine(
            url.update_query_dict({**_DEFAULT_OPTIONS, **url.query, "client_encoding": "utf8"}),
            # A writer must see what was committed while it waited for the lock on `head`.
            isolation_level="READ COMMITTED",
            pool_pre_ping=True,
            pool_timeout=RESPONSE_TIMEOUT_SECONDS,
            hide_parameters=True,
        )
        _, self._connect_options = self._engine.dialect.create_connect_args(self._engine.url)
        sql.event.listen(self._engine, "do_connect", lambda *_: self._open_pooled_connection())
        self._circuit_open = threading.Lock()
        self._closed = threading.Event()

    def close(self) -> None:
        self._closed.set()
        self._engine.dispose()

    def is_absent(self) -> bool:
        """Connecting never creates a PostgreSQL database."""
        return False

    @contextmanager
    def connect(self, snapshot: bool = False) -> Iterator[sql.Connection]:
        self._check_circuit()
        try:
            with self._engine.connect() as connection:
                if snapshot:
                    connection.execution_options(isolation_level="REPEATABLE READ")
                connection.execute(_SET_TRANSACTION_OPTIONS)
                yield connection
        except sql.exc.DataError as error:
            if not isinstance(error.orig, psycopg.errors.UntranslatableCharacter):
                raise
            raise ConfigurationError(
                "The subject id has a character that the database's encoding cannot store. "
                "Move the gallery to a UTF8 database with `larkface export` and `import`.",
                "subject",
            ) from error

    def read_rows_nowait(self, query: str, values: Mapping[str, str]) -> NoReturn:
        """Every statement waits for the server."""
        raise BlockingIOError

    def lock_writes(self, timeout_seconds: float = 0) -> AbstractContextManager[None]:
        """The row lock on `head` is enough."""
        return nullcontext()

    def lock_audit_log(self, connection: sql.Connection, collection: str) -> None:
        connection.execute(
            sql.select(sql.func.pg_advisory_xact_lock(sql.func.hashtext(collection)))
        )

    def check_new_database(self, connection: sql.Connection) -> None:
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar_one()
        if encoding not in _UNICODE_ENCODINGS:
            raise IncompatibleDatabase(
                f"{self.description} has the encoding {encoding}, which cannot store every "
                "subject id. Create a database with ENCODING 'UTF8'."
            )

    def configure_database(self, connection: sql.Connection) -> None:
        """Every option is set per transaction."""

    def lock_schema(self, connection: sql.Connection) -> None:
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK_KEY})")
        cast(_TimeoutConnection, connection.connection.driver_connection).is_migrating = True

    def erase_deleted_rows(self) -> None:
        """PostgreSQL has no way to overwrite deleted rows."""

    def _open_connection(self) -> _TimeoutConnection:
        # A prepared statement belongs to one server session, and PgBouncer swaps sessions.
        connection = _TimeoutConnection.connect(**self._connect_options, prepare_threshold=None)
        connection.on_timeout = self._open_circuit
        return connection

    def _open_pooled_connection(self) -> _TimeoutConnection:
        # The pool reconnects after a ping that timed out.
        self._check_circuit()
        try:
            return self._open_connection()
        except psycopg.errors.ConnectionTimeout:
            self._open_circuit()
            raise

    def _check_circuit(self) -> None:
        if self._circuit_open.locked():
            raise TimeoutError("the server has not responded since a timeout")

    def _open_circuit(self) -> None:
        if self._circuit_open.acquire(blocking=False):
            threading.Thread(target=self._probe_server, name="postgres-probe", daemon=True).start()

    def _probe_server(self) -> None:
        try:
            while not self._closed.wait(PROBE_INTERVAL_SECONDS):
                with suppress(psycopg.Error), self._open_connection() as connection:
                    # PgBouncer accepts connections even while its server is frozen.
                    connection.execute("SELECT 1")
                    return
        finally:
            self._circuit_open.release()
