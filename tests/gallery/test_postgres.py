"""PostgreSQL servers that are frozen, pooled or configured unlike the default."""

import os
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import psycopg
import pytest
import sqlalchemy as sql

from app.errors import ConfigurationError, StorageUnavailable
from app.main import create_app
from app.settings import Settings
from benchmarks.server.harness import enroll_subject, make_photo, verify_subject
from tests.serving import parse_problem, wait_until

UNAVAILABLE = (503, "storage_unavailable", None)


def set_database_default(url, assignment):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"ALTER DATABASE {connection.info.dbname} SET {assignment}")


def recreate_database(url, encoding):
    name = sql.make_url(url).database
    with psycopg.connect(os.environ["LARKFACE_TEST_POSTGRES"], autocommit=True) as admin:
        admin.execute(f"DROP DATABASE {name}")
        admin.execute(f"CREATE DATABASE {name} ENCODING {encoding} LOCALE 'C' TEMPLATE template0")


@pytest.fixture
def freeze_postgres(postgres_url):
    """A context manager that suspends every process of the test server."""
    if not os.environ.get("LARKFACE_TEST_PG_CTL"):
        pytest.skip("needs a local server that the tests may stop: set LARKFACE_TEST_PG_CTL")
    with psycopg.connect(postgres_url) as connection:
        postmaster = psutil.Process(connection.info.backend_pid).parent()
    assert postmaster.name() == "postgres"

    @contextmanager
    def freeze():
        postmaster.suspend()
        try:
            for child in postmaster.children():
                with suppress(psutil.NoSuchProcess):
                    child.suspend()
            yield
        finally:
            for process in [*postmaster.children(), postmaster]:
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    return freeze


@pytest.fixture
def short_timeout(monkeypatch):
    monkeypatch.setattr("app.gallery.postgres.RESPONSE_TIMEOUT_SECONDS", 0.5)


@pytest.fixture
def pgbouncer_url(postgres_url, tmp_path):
    """Transaction pooling, with the server sessions taken in rotation."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if not program:
        pytest.skip("needs pgbouncer")
    url = sql.make_url(postgres_url)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    password = f"password={url.password}" if url.password else ""
    (tmp_path / "pgbouncer.ini").write_text(
        f"[databases]\n* = host={url.host} port={url.port or 5432} user={url.username} {password}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
    )
    user_option = ["--user=nobody"] if os.geteuid() == 0 else []

    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([program, *user_option, tmp_path / "pgbouncer.ini"]) as process:
        try:
            wait_until(is_listening)
            yield url.set(host="127.0.0.1", port=port).render_as_string(hide_password=False)
        finally:
            process.kill()


def test_a_frozen_server_gives_503_within_10_seconds_then_recovers(
    open_client, postgres_url, freeze_postgres
):
    client, image = open_client(database_url=postgres_url, api_keys="secret"), make_photo()
    client.headers["authorization"] = "Bearer secret"
    enroll_subject(client, "before", image).raise_for_status()
    requests = [
        lambda: client.get("/readyz"),
        lambda: client.get("/subjects"),
        lambda: client.delete("/subjects/before"),
        lambda: enroll_subject(client, "during", image),
        lambda: verify_subject(client, "before", image),
        lambda: client.post("/identify", files={"image": image}),
    ]
    # More requests than the service has threads, so most of them wait in its queues.
    with ThreadPoolExecutor(30) as pool, freeze_postgres():
        responses = list(pool.map(lambda send: send(), requests * 5, timeout=10))
        assert {parse_problem(response) for response in responses} == {UNAVAILABLE}
        assert client.post("/verify", files={"image": image, "reference": image}).is_success
    wait_until(lambda: client.get("/readyz").is_success)
    assert verify_subject(client, "before", image).json()["match"]
    assert [each["subject"] for each in client.get("/subjects").json()["subjects"]] == ["before"]


def test_after_a_connection_timeout_no_call_waits_for_another(
    open_replica, postgres_url, freeze_postgres
):
    database = open_replica(f"{postgres_url}?connect_timeout=2").database
    with ThreadPoolExecutor(1) as pool, freeze_postgres():
        calls = [pool.submit(database.get_latest_serial) for _ in range(20)]
        assert isinstance(calls[-1].exception(timeout=10), StorageUnavailable)


def test_a_freeze_during_a_write_stores_nothing(
    open_replica, postgres_url, freeze_postgres, short_timeout
):
    replica = open_replica(postgres_url)
    with pytest.raises(StorageUnavailable), replica.database.begin_write() as connection:
        connection.exec_driver_sql("UPDATE head SET serial = 1000")
        with freeze_postgres():
            connection.execute(sql.text("UPDATE head SET serial = :n"), [{"n": 1001}, {"n": 1002}])
    assert open_replica(postgres_url).add_faces("ada", 1)[1] == 1
    assert open_replica(postgres_url).database.get_latest_serial() == 1


def test_a_long_response_is_no_timeout(open_replica, postgres_url, short_timeout):
    query = "SELECT repeat('x', 20000), pg_sleep(0.1) FROM generate_series(1, 10)"
    with open_replica(postgres_url).database.connect() as connection:
        assert len(connection.exec_driver_sql(query).all()) == 10


def test_a_locked_table_fails_a_read_and_leaves_no_session_waiting(open_replica, postgres_url):
    replica = open_replica(postgres_url)
    replica.add_faces("ada", 1)
    with ThreadPoolExecutor(1) as pool, psycopg.connect(postgres_url) as other_program:
        other_program.execute("LOCK TABLE subjects")
        with pytest.raises(StorageUnavailable):
            pool.submit(replica.collection.get_subject, "ada").result(timeout=10)
        assert other_program.execute("SELECT * FROM pg_locks WHERE NOT granted").fetchall() == []
    assert replica.collection.get_subject("ada").face_count == 1


def test_a_stricter_default_isolation_level_fails_no_write(open_replica, postgres_url):
    set_database_default(postgres_url, "default_transaction_isolation = 'repeatable read'")
    first, second = open_replica(postgres_url), open_replica(postgres_url)
    second.add_faces("ada", 1)
    with ThreadPoolExecutor(1) as pool:
        with first.database.begin_write():
            waiting_write = pool.submit(second.add_faces, "ada", 2)
            time.sleep(0.2)
        assert waiting_write.result()[1] == 2


@pytest.mark.parametrize(("default", "expected"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_a_commit_waits_for_the_disk(open_replica, postgres_url, default, expected):
    set_database_default(postgres_url, f"synchronous_commit = {default}")
    with open_replica(postgres_url).database.begin_write() as connection:
        assert connection.exec_driver_sql("SHOW synchronous_commit").scalar() == expected


def test_pgbouncer_in_transaction_mode(open_replica, pgbouncer_url):
    replicas = [open_replica(pgbouncer_url) for _ in range(2)]
    for seed in range(20):
        replicas[seed % 2].add_faces("ada", seed)
    assert replicas[0].search_faces(7, limit=1) == ({"ada": pytest.approx(1)}, 20)


def test_a_latin1_database_is_refused_at_start(postgres_url, models):
    recreate_database(postgres_url, "LATIN1")
    with pytest.raises(StorageUnavailable, match=r"LATIN1.*UTF8"):
        create_app(Settings(database_url=postgres_url), models)


def test_an_existing_latin1_gallery_still_opens(open_replica, postgres_url, monkeypatch):
    recreate_database(postgres_url, "LATIN1")
    with monkeypatch.context() as patch:
        patch.setattr("app.gallery.postgres._UNICODE_ENCODINGS", ["LATIN1"])
        open_replica(postgres_url).add_faces("José", 1)
    replica = open_replica(postgres_url)
    assert replica.add_faces("José", 2)[1] == 2
    with pytest.raises(ConfigurationError, match="encoding"):
        replica.add_faces("日本", 3)


def test_a_sql_ascii_database_stores_any_id(open_replica, postgres_url):
    recreate_database(postgres_url, "SQL_ASCII")
    replica = open_replica(postgres_url)
    replica.add_faces("José 日本", 1)
    assert [each.subject for each in replica.collection.list_subjects("", 10).subjects] == [
        "José 日本"
    ]
