"""A deletion erases what it names and nothing else, and its tombstones persist."""

import hmac
from datetime import UTC, datetime

import pytest

from app.errors import UnknownCollection, UnknownFace, UnknownSubject
from app.gallery.erasure import (
    compute_subject_digest,
    erase_expired_subjects,
    read_tombstones,
    write_tombstones,
)


def list_stored_subjects(replica):
    """Includes expired subjects, which the public listing hides."""
    with replica.database.connect() as connection:
        return set(connection.exec_driver_sql("SELECT subject FROM subjects").scalars())


@pytest.mark.parametrize("delete", ["subject", "collection"])
def test_a_deletion_spares_the_same_id_in_another_collection(open_collection, delete):
    first, second = open_collection(collection="first"), open_collection(collection="second")
    for replica in (first, second):
        replica.add_faces("ada", 1)
    if delete == "subject":
        first.collection.delete_faces("ada")
    else:
        first.collection.delete_subjects()
    assert (first.count_faces(), second.count_faces()) == ({}, {"ada": 1})


def test_a_deleted_face_leaves_a_loaded_index_of_a_named_collection(open_collection):
    writer, reader = (open_collection(collection="staff") for _ in range(2))
    for seed, subject in enumerate(("ada", "bob")):
        writer.add_faces(subject, seed)
    assert reader.search_faces(0)[1] == 2
    writer.collection.delete_faces("ada")
    scores, face_count = reader.search_faces(0)
    assert (set(scores), face_count) == ({"bob"}, 1)


def test_expired_subjects_are_erased_only_as_selected(replica):
    for seed, subject in enumerate(("ada", "bob", "eve")):
        replica.add_faces(subject, seed)
        replica.expire_subject(subject)
    with pytest.raises(UnknownSubject, match="ada"):
        replica.collection.delete_faces("ada")
    assert list_stored_subjects(replica) == {"bob", "eve"}
    with replica.database.begin_write() as connection:
        assert erase_expired_subjects(connection, replica.gallery.audit, "default", limit=1) == 1
    assert len(list_stored_subjects(replica)) == 1


def test_deleting_what_does_not_exist_names_it_and_erases_nothing(open_collection):
    replica = open_collection()
    replica.add_faces("ada", 1)
    with pytest.raises(UnknownFace, match="ada") as error:
        replica.collection.delete_faces("ada", "0" * 32)
    assert error.value.field == "id"
    with pytest.raises(UnknownCollection, match="other"):
        open_collection(collection="other").collection.delete_subjects()
    assert replica.count_faces() == {"ada": 1}


def test_a_tombstone_keeps_its_later_time_beside_new_ones(replica):
    early, late = (datetime(year, 1, 1, tzinfo=UTC) for year in (2020, 2021))
    with replica.database.begin_write() as connection:
        write_tombstones(connection, "other", {"a": early})
        write_tombstones(connection, "default", {"a": early, "b": late})
        write_tombstones(connection, "default", {"a": late, "b": early, "c": early})
        assert read_tombstones(connection, "default", "abc") == {"a": late, "b": late, "c": early}
        assert read_tombstones(connection, "other", "abc") == {"a": early}


def test_the_subject_digest_that_backups_store_is_stable():
    expected = hmac.new(b"tombstone key", "José".encode(), "sha256").hexdigest()[:32]
    assert compute_subject_digest("key", "José") == expected


def test_each_deletion_is_audited_under_its_own_action(replica):
    (face, _), _ = replica.add_faces("ada", 1, 2)
    replica.collection.delete_faces("ada", face.id)
    assert [event.action for event in replica.list_events("ada")] == ["enroll", "delete_face"]
    with pytest.raises(UnknownFace):
        replica.collection.delete_faces("ada", face.id)
    assert replica.list_events("ada")[-1].outcome == "unknown_face"
    replica.add_faces("bob", 3)
    replica.collection.delete_faces("ada")
    replica.collection.delete_subjects()
    assert [event.action for event in replica.list_events()][-2:] == ["delete", "delete_collection"]
