"""When SQLite rewrites the table that held a deleted id: inline, deferred, or after a failure."""

import sqlite3
import threading
from contextlib import closing

import pytest

from app.gallery import sqlite
from tests.serving import wait_until


@pytest.fixture
def replica(open_replica, sqlite_url):
    replica = open_replica(sqlite_url)
    for seed, subject in enumerate(("ada", "bob", "eve")):
        replica.add_faces(subject, seed)
    return replica


@pytest.fixture
def other_connection(replica, sqlite_url):
    with closing(sqlite3.connect(sqlite_url.removeprefix("sqlite:///"))) as connection:
        yield connection


@pytest.fixture
def list_timers():
    """A function that lists the timers which are running and were started in this test."""
    earlier = set(threading.enumerate())
    return lambda: [t for t in set(threading.enumerate()) - earlier if type(t) is threading.Timer]


def is_rewritten(connection):
    [(result,)] = connection.execute(
        "SELECT erased_serial = user_version FROM head, pragma_user_version"
    )
    return result


def make_rewrites_fail(connection):
    connection.executescript(
        "CREATE TRIGGER fault BEFORE INSERT ON subjects BEGIN SELECT RAISE(ABORT, 'disk full'); END"
    )


def begin_read(connection):
    """An open read keeps a checkpoint from completing."""
    connection.execute("BEGIN")
    connection.execute("SELECT * FROM faces").fetchall()


def test_a_table_at_the_limit_is_rewritten_inline_and_only_once(
    replica, other_connection, monkeypatch
):
    monkeypatch.setattr(sqlite, "MAX_INLINE_REWRITE_ROWS", 2)
    replica.collection.delete_faces("ada")
    assert is_rewritten(other_connection)
    make_rewrites_fail(other_connection)
    replica.database.erase_deleted_rows()


def test_deletions_share_one_timer_that_does_not_delay_exit(replica, list_timers, monkeypatch):
    monkeypatch.setattr(sqlite, "MAX_INLINE_REWRITE_ROWS", 0)
    for subject in ("ada", "bob"):
        replica.collection.delete_faces(subject)
    assert [(timer.interval, timer.daemon) for timer in list_timers()] == [
        (sqlite.DEFERRED_ERASURE_SECONDS, True)
    ]


def test_each_later_deletion_gets_a_new_timer(replica, other_connection, monkeypatch):
    monkeypatch.setattr(sqlite, "MAX_INLINE_REWRITE_ROWS", 0)
    monkeypatch.setattr(sqlite, "DEFERRED_ERASURE_SECONDS", 0.01)
    for subject in ("ada", "bob"):
        replica.collection.delete_faces(subject)
        wait_until(lambda: is_rewritten(other_connection), 10)


def test_a_checkpoint_retry_does_not_rewrite_a_large_table(
    replica, other_connection, list_timers, monkeypatch
):
    monkeypatch.setattr(sqlite, "MAX_INLINE_REWRITE_ROWS", 0)
    monkeypatch.setattr(sqlite, "CHECKPOINT_RETRY_SECONDS", 0.01)
    begin_read(other_connection)
    for subject in ("ada", "bob"):
        replica.collection.delete_faces(subject)
    other_connection.rollback()
    wait_until(lambda: len(list_timers()) == 1, 10)
    assert not is_rewritten(other_connection)


def test_closing_leaves_no_timer_even_if_the_checkpoint_is_blocked(
    replica, other_connection, list_timers, monkeypatch
):
    monkeypatch.setattr(sqlite, "MAX_INLINE_REWRITE_ROWS", 0)
    replica.collection.delete_faces("ada")
    begin_read(other_connection)
    assert list_timers()
    replica.close()
    assert not list_timers()


def test_closing_cancels_a_checkpoint_retry(replica, other_connection, list_timers):
    begin_read(other_connection)
    replica.collection.delete_faces("ada")
    assert list_timers()
    replica.close()
    wait_until(lambda: not list_timers(), 10)


def test_a_failed_rewrite_is_logged_and_retried(replica, other_connection, monkeypatch, caplog):
    monkeypatch.setattr(sqlite, "MAX_INLINE_REWRITE_ROWS", 0)
    monkeypatch.setattr(sqlite, "DEFERRED_ERASURE_SECONDS", 0.05)
    make_rewrites_fail(other_connection)
    replica.collection.delete_faces("ada")
    wait_until(lambda: "Erasing deleted rows failed: disk full" in caplog.text, 10)
    assert replica.count_faces() == {"bob": 1, "eve": 1}
    other_connection.executescript("DROP TRIGGER fault")
    wait_until(lambda: is_rewritten(other_connection), 10)


def test_maintenance_commits_each_batch_and_then_rewrites(replica, other_connection, monkeypatch):
    monkeypatch.setattr("app.gallery.store.BATCH_SUBJECTS", 2)
    for subject in ("ada", "bob", "eve"):
        replica.expire_subject(subject)
    begin_write, counts = replica.database.begin_write, []

    def count_subjects_and_begin():
        counts.extend(other_connection.execute("SELECT count(*) FROM subjects").fetchone())
        return begin_write()

    monkeypatch.setattr(replica.database, "begin_write", count_subjects_and_begin)
    replica.gallery.erase_expired_subjects()
    assert counts == [3, 1]
    assert is_rewritten(other_connection)


def test_temporary_tables_are_never_written_to_a_file(replica):
    """A rewrite copies every id to a temporary table, whose file no deletion would overwrite."""
    with replica.database.connect() as connection:
        assert connection.exec_driver_sql("PRAGMA temp_store").scalar() == 2  # MEMORY
