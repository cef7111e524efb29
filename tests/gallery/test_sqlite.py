"""Erasure of deleted rows, and the write lock that keeps SQLite's WAL-reset race from occurring."""

import os
import random
import re
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import pytest

from app.errors import StorageUnavailable
from app.gallery.rows import FaceRecord, insert_faces
from tests.serving import wait_until

SUBJECT_ID = rb"<<(\d{4})-x*>>"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data" / "gallery.sqlite"


@pytest.fixture
def replica(open_replica, sqlite_url):
    return open_replica(sqlite_url)


def find_stored_ids(path):
    """Reads in a child process, since closing a file drops this process's POSIX locks on it."""
    script = "import sys\nfor p in sys.argv[1:]: sys.stdout.buffer.write(open(p, 'rb').read())"
    content = subprocess.check_output([sys.executable, "-Sc", script, *path.parent.iterdir()])
    return {match[0].decode() for match in re.finditer(SUBJECT_ID, content)}


def add_subjects(replica, count, seed):
    """Ids of mixed lengths, in random order, make SQLite move cells between pages."""
    generator = random.Random(seed)
    subjects = [f"<<{number:04}-{'x' * generator.randrange(40)}>>" for number in range(count)]
    generator.shuffle(subjects)
    with replica.database.begin_write() as connection:
        insert_faces(connection, [FaceRecord(subject, b"portrait", "") for subject in subjects])
    generator.shuffle(subjects)
    return subjects


def count_crops(replica):
    with replica.database.connect() as connection:
        assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
        return connection.exec_driver_sql("SELECT count(*) FROM portraits").scalar()


# With these seeds, `secure_delete` alone leaves a copy of a deleted id.
@pytest.mark.parametrize("seed", [6, 348])
def test_a_deleted_id_is_in_no_file(replica, path, seed):
    subjects = add_subjects(replica, 100, seed)
    for subject in subjects[:50]:
        replica.collection.delete_faces(subject)
    assert find_stored_ids(path) == set(subjects[50:])
    assert count_crops(replica) == 50


def test_a_renamed_or_merged_id_is_in_no_file(replica, path):
    subjects = add_subjects(replica, 100, seed=348)
    for subject in subjects[:50]:
        replica.update_subject(subject, subjects[-1], merge=True)
    replica.update_subject(subjects[50], "renamed")
    assert find_stored_ids(path) == set(subjects[51:])


@pytest.mark.parametrize("trigger", ["timer", "close", "restart"])
def test_a_large_gallery_erases_ids_later(
    replica, open_replica, sqlite_url, path, monkeypatch, trigger
):
    subjects = add_subjects(replica, 100, seed=348)
    with monkeypatch.context() as patch:
        patch.setattr("app.gallery.sqlite.MAX_INLINE_REWRITE_ROWS", 10)
        if trigger == "timer":
            monkeypatch.setattr("app.gallery.sqlite.DEFERRED_ERASURE_SECONDS", 0.2)
        for subject in subjects[:50]:
            replica.collection.delete_faces(subject)
    if trigger != "timer":
        assert find_stored_ids(path) > set(subjects[50:])
    if trigger == "close":
        replica.close()
    elif trigger == "restart":
        open_replica(sqlite_url).database.erase_deleted_rows()
    wait_until(lambda: find_stored_ids(path) == set(subjects[50:]), 10)


def test_an_open_read_delays_erasure_but_not_deletion(replica, path):
    deleted, kept = add_subjects(replica, 2, seed=0)
    with closing(sqlite3.connect(path)) as other_program:
        other_program.execute("BEGIN")
        other_program.execute("SELECT * FROM faces").fetchall()
        replica.collection.delete_faces(deleted)
        replica.add_faces("ada", 1)
        listed = replica.collection.list_subjects("", 10).subjects
        assert [each.subject for each in listed] == [kept, "ada"]
        assert find_stored_ids(path) == {deleted, kept}
        other_program.rollback()
        wait_until(lambda: find_stored_ids(path) == {kept}, 10)


def test_no_write_commits_while_a_checkpoint_starts(open_replica, sqlite_url, monkeypatch):
    """The WAL-reset race needs a commit on one connection just as another starts a checkpoint."""
    writer, deleter = open_replica(sqlite_url), open_replica(sqlite_url)
    writes, committed_during_checkpoint = [], []
    connect = sqlite3.connect

    def write_during_checkpoint(statement):
        if "wal_checkpoint" in statement and not writes:
            writes.append(pool.submit(writer.add_faces, "bob", 2))
            committed_during_checkpoint.extend(wait(writes, timeout=0.3).done)

    def connect_with_trace(*args, **kwargs):
        connection = connect(*args, **kwargs)
        connection.set_trace_callback(write_during_checkpoint)
        return connection

    monkeypatch.setattr(sqlite3, "connect", connect_with_trace)
    writer.add_faces("ada", 1)
    with ThreadPoolExecutor(1) as pool:
        deleter.collection.delete_faces("ada")
    assert committed_during_checkpoint == []
    assert writes[0].result()[1] == 1


@pytest.mark.skipif(not hasattr(os, "chown") or os.geteuid() != 0, reason="needs root")
def test_a_command_run_by_root_leaves_the_lock_file_to_the_owner(open_replica, sqlite_url, path):
    path.parent.mkdir()
    path.touch(mode=0o600)
    os.chown(path, 10001, 10001)
    open_replica(sqlite_url).add_faces("ada", 1)
    assert {each.stat().st_uid for each in path.parent.iterdir()} == {10001}


def test_a_write_times_out_while_this_process_holds_the_lock(open_replica, sqlite_url):
    database = open_replica(sqlite_url).database
    with database.begin_write(), pytest.raises(StorageUnavailable), database.begin_append(0.01):
        pass
    with database.begin_append(0.01):
        pass
