from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from app.errors import InvalidRequest, LarkfaceError, StorageUnavailable
from app.gallery.audit import audit_as


def list_outcomes(replica, **options):
    return [(e.action, e.subject, e.outcome) for e in replica.list_events(**options)]


def test_operations_and_refusals_are_logged_with_their_caller(replica):
    with audit_as(key="door", request_id="é\0"):
        replica.add_faces("ada", 1)
    replica.count_faces()
    for call in (
        lambda: replica.collection.delete_faces("ada", "no-such-face"),
        lambda: replica.collection.get_subject("nobody"),
        lambda: replica.collection.get_subject("\0"),
    ):
        with pytest.raises(LarkfaceError):
            call()
    assert list_outcomes(replica) == [
        ("enroll", "ada", "ok"),
        ("list_subjects", None, "ok"),
        ("delete_face", "ada", "unknown_face"),
        ("get_subject", None, "unknown_subject"),
        ("get_subject", None, "invalid_request"),
    ]
    callers = [(event.key, event.request_id) for event in replica.list_events(limit=2)]
    assert callers == [("door", r"\xe9\x00"), (None, None)]


def test_events_follow_a_rename_and_lose_an_erased_id(replica):
    replica.add_faces("ada", 1)
    replica.update_subject("ada", "zed")
    assert [event.subject for event in replica.list_events("zed")] == ["zed", "zed"]
    replica.collection.delete_faces("zed")
    replica.add_faces("zed", 2)
    assert [event.subject for event in replica.list_events()] == [None, None, None, "zed"]


@pytest.mark.parametrize(
    "change",
    [
        lambda replica: replica.add_faces("ada", 2),
        lambda replica: replica.update_subject("ada", "zed"),
        lambda replica: replica.collection.delete_faces("ada"),
        lambda replica: replica.collection.delete_subjects(),
    ],
)
def test_a_change_whose_event_fails_is_rolled_back(replica, monkeypatch, change):
    replica.add_faces("ada", 1)
    with monkeypatch.context() as patch, pytest.raises(StorageUnavailable):
        patch.setattr(replica.database, "lock_audit_log", lambda c, _: c.exec_driver_sql("FAIL"))
        change(replica)
    assert replica.count_faces() == {"ada": 1}
    assert [event.outcome for event in replica.list_events()] == ["ok", "storage_unavailable", "ok"]


def test_reads_continue_while_another_process_writes(open_collection, monkeypatch):
    monkeypatch.setattr("app.gallery.audit.APPEND_TIMEOUT_SECONDS", 0.01)
    reader, writer = open_collection(), open_collection()
    reader.add_faces("ada", 1)
    with writer.database.begin_write():
        assert reader.collection.get_subject("ada").face_count == 1
    reader.close()
    assert list_outcomes(writer)[-1] == ("get_subject", "ada", "ok")


def test_a_full_queue_fails_the_read(open_replica, sqlite_url, monkeypatch):
    monkeypatch.setattr("app.gallery.audit.APPEND_TIMEOUT_SECONDS", 0.01)
    monkeypatch.setattr("app.gallery.audit.MAX_QUEUED_EVENTS", 2)
    replica = open_replica(sqlite_url)
    with replica.database.begin_write():
        for name in ("first", "second"):
            replica.gallery.get_collection(name).list_subjects(None, 1)
        with pytest.raises(StorageUnavailable):
            replica.count_faces()
    pages = [replica.gallery.audit.list_events(name, None, None, 9) for name in ("first", "second")]
    assert [len(page.events) for page in pages] == [1, 1]


def test_a_reader_that_follows_the_log_sees_each_concurrent_event_once(open_collection):
    replicas, seen = [open_collection() for _ in range(3)], []

    def list_as(number):
        with audit_as(request_id=str(number)):
            replicas[number % 2].count_faces()

    def read_new_events():
        seen.extend(replicas[2].list_events(after=seen[-1].id if seen else None))

    with ThreadPoolExecutor(4) as pool:
        for _ in pool.map(list_as, range(40)):
            read_new_events()
    for replica in replicas:
        replica.gallery.audit.flush_queue()
    read_new_events()
    assert sorted(int(event.request_id) for event in seen) == list(range(40))


def test_pages_and_retention(replica, monkeypatch):
    monkeypatch.setattr("app.gallery.audit.DELETE_BATCH_EVENTS", 2)
    for _ in range(5):
        with suppress(LarkfaceError):
            replica.collection.get_subject("nobody")
    audit, events = replica.gallery.audit, replica.list_events()
    first = audit.list_events("default", None, None, 3)
    second = audit.list_events("default", None, first.next, 2)
    assert (first.events + second.events, second.next) == (events, None)
    with pytest.raises(InvalidRequest, match="`after`"):
        replica.list_events(after="9" * 30)
    audit.delete_events_before(events[3].time)
    assert replica.list_events() == events[3:]
