"""Renaming, merging, metadata, expiry, search by id, and isolation between collections."""

import math
from datetime import UTC, datetime, timedelta, timezone
from functools import partial, reduce

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app import errors
from app.gallery.attributes import decode_metadata, encode_metadata
from app.gallery.identity_check import require_mergeable
from app.gallery.rows import MAX_FACES_PER_SUBJECT

FUTURE = datetime(2999, 1, 1, 12, tzinfo=timezone(timedelta(hours=2)))


@pytest.fixture
def merge_subjects(replica, models):
    """Merges with the identity check, at the default method's thresholds."""
    method = replica.method
    object.__setattr__(method, "calibration", models.get_method().calibration)
    check = partial(require_mergeable, replica.cache, "default", method)
    return partial(replica.update_subject, merge=True, check=check)


def test_a_rename_keeps_faces_and_attributes(replica):
    replica.add_faces("ada", 1, 2, metadata={"badge": 7}, expires_at=FUTURE)
    before = replica.collection.get_subject("ada")
    assert (before.metadata, before.expires_at) == ({"badge": 7}, FUTURE)
    assert replica.update_subject("ada", "zed") == before.model_copy(update={"subject": "zed"})
    assert replica.count_faces() == {"zed": 2}
    for invalid_id in ("zed\u200b", " zed"):
        with pytest.raises(errors.InvalidRequest):
            replica.update_subject("zed", invalid_id)


def test_a_rename_to_an_existing_id_requires_merge(replica):
    replica.add_faces("ada", 1)
    replica.add_faces("bob", 2)
    with pytest.raises(errors.SubjectExists):
        replica.update_subject("ada", "bob", metadata={"badge": 7})
    assert replica.update_subject("ada", "ada", merge=True).metadata == {}
    assert replica.count_faces() == {"ada": 1, "bob": 1}


def test_a_merge_keeps_one_copy_of_each_photo_and_the_targets_attributes(replica):
    replica.add_faces("visitor", 1, 2, metadata={"badge": 0}, expires_at=FUTURE)
    replica.add_faces("ada", 2, 3, metadata={"badge": 7})
    merged = replica.update_subject("visitor", "ada", merge=True)
    assert (merged.face_count, merged.metadata, merged.expires_at) == (3, {"badge": 7}, None)
    assert [event.action for event in replica.list_events("ada")] == ["enroll", "enroll", "merge"]
    assert replica.count_faces() == {"ada": 3}


def test_a_merge_cannot_exceed_the_face_limit(replica):
    replica.add_faces("ada", *range(MAX_FACES_PER_SUBJECT))
    replica.add_faces("bob", 1000)
    with pytest.raises(errors.InvalidRequest, match="would have 101"):
        replica.update_subject("bob", "ada", merge=True)


def test_every_merged_face_passes_the_identity_check(replica, merge_subjects):
    replica.add_faces("ada", 1)
    replica.add_faces("ada-and-impostor", 1, 2)
    with pytest.raises(errors.DifferentPerson):
        merge_subjects("ada-and-impostor", "ada")
    replica.add_faces("ada-again", 1)
    assert merge_subjects("ada-again", "ada").face_count == 1


def test_a_face_with_no_template_is_not_merged(replica, merge_subjects):
    replica.add_faces("ada", 1)
    replica.add_faces("bob", 1, 2)
    replica.unusable.add(replica.make_vector(2).tobytes())
    object.__setattr__(replica.method, "model", "new")
    with pytest.raises(errors.DifferentPerson):
        merge_subjects("bob", "ada")


def test_a_face_added_after_the_identity_check_is_checked_too(replica, merge_subjects):
    replica.add_faces("ada", 1)
    replica.add_faces("bob", 1)

    def check_then_add_impostor(source, target):
        serials = merge_subjects.keywords["check"](source, target)
        replica.add_faces("bob", 2)
        return serials

    with pytest.raises(errors.DifferentPerson):
        merge_subjects("bob", "ada", check=check_then_add_impostor)


def test_an_update_changes_only_what_it_names(replica):
    replica.add_faces("ada", 1, metadata={"badge": 7}, expires_at=FUTURE)
    updated = replica.update_subject("ada", metadata={"floor": 2})
    assert (updated.metadata, updated.expires_at) == ({"floor": 2}, FUTURE)
    updated = replica.update_subject("ada", expires_at=None)
    assert (updated.metadata, updated.expires_at) == ({"floor": 2}, None)
    assert replica.update_subject("ada", metadata=None).metadata == {}


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("metadata", {"a": "é" * 2045}),
        ("metadata", {"a": math.nan}),
        ("metadata", {"a": "\ud800"}),
        ("metadata", {"a": b"bytes"}),
        ("metadata", [("a", 1)]),
        ("metadata", {"a": reduce(lambda inner, _: [inner], range(32), 0)}),
        ("expires_at", datetime(2001, 1, 1, tzinfo=UTC)),
        ("expires_at", datetime(2999, 1, 1)),
        ("expires_at", datetime.max.replace(tzinfo=timezone(-timedelta(hours=5)))),
    ],
)
def test_an_invalid_attribute_is_refused(open_replica, sqlite_url, field, value):
    replica = open_replica(sqlite_url)
    replica.add_faces("ada", 1)
    with pytest.raises(errors.InvalidRequest) as refusal:
        replica.update_subject("ada", **{field: value})
    assert refusal.value.field == field


@settings(derandomize=True, max_examples=50)
@given(st.dictionaries(st.text(max_size=9), st.text(max_size=9) | st.integers(), max_size=9))
def test_metadata_round_trips(metadata):
    assert decode_metadata(encode_metadata(metadata)) == metadata


def test_an_expired_subject_is_absent_before_it_is_erased(replica):
    (face,), _ = replica.add_faces("ada", 1)
    replica.add_faces("bob", 2)
    replica.search_faces(1)
    replica.expire_subject("ada")
    best, face_count = replica.search_faces(1)
    assert (list(best), face_count, replica.count_faces()) == (["bob"], 1, {"bob": 1})
    # A subject can also expire between the scan of the index and the rescoring.
    assert [e.subject for e in replica.cache.load_entries([1, 2], replica.method)] == ["bob"]
    assert replica.gallery.list_collections().collections[0].face_count == 1
    assert "ada" not in {event.subject for event in replica.list_events()}
    for call in (
        lambda: replica.cache.load_subject_entries("default", "ada", replica.method),
        lambda: replica.collection.get_face_image("ada", face.id),
        lambda: replica.update_subject("ada", expires_at=None),
        lambda: replica.collection.delete_faces("ada"),
    ):
        with pytest.raises(errors.UnknownSubject):
            call()


def test_an_expired_id_is_reused_without_its_faces(replica):
    replica.add_faces("ada", 1, metadata={"badge": 7})
    replica.expire_subject("ada")
    assert replica.add_faces("ada", 2, compared_serials=[])[1] == 1
    assert replica.collection.get_subject("ada").metadata == {}
    replica.expire_subject("ada")
    replica.add_faces("bob", 3)
    assert replica.update_subject("bob", "ada").face_count == 1


def test_maintenance_erases_expired_subjects_in_every_collection(open_collection, monkeypatch):
    monkeypatch.setattr("app.gallery.store.BATCH_SUBJECTS", 1)
    first, second = open_collection(collection="first"), open_collection(collection="second")
    for replica in (first, second):
        for seed, name in enumerate(("ada", "bob", "eve")):
            replica.add_faces(name, seed, expires_at=FUTURE)
    first.expire_subject("ada")
    first.expire_subject("bob")
    first.gallery.erase_expired_subjects()
    with first.database.connect() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM portraits").scalar() == 2
    assert [event.action for event in second.list_events()][3:] == ["expire", "expire"]


def test_search_by_id_ignores_case_and_accents_and_has_no_wildcards(replica):
    for seed, name in enumerate(["JOSÉ", "Josephine", "Łukasz Strauß", "100%", "a_b"]):
        replica.add_faces(name, seed)
    expected = {
        "jose": ["JOSÉ", "Josephine"],
        "sé": ["JOSÉ", "Josephine"],
        "lukasz strauss": ["Łukasz Strauß"],
        "%": ["100%"],
        "_": ["a_b"],
        "\0": [],
    }
    assert {text: list(replica.count_faces(search=text)) for text in expected} == expected
    first = replica.collection.list_subjects(None, 1, "jose")
    second = replica.collection.list_subjects(first.next, 1, "jose")
    assert (first.total, second.subjects[0].subject, second.next) == (2, "Josephine", None)


def test_collections_share_nothing(open_collection):
    first, second = open_collection(collection="first"), open_collection(collection="second")
    (face,), _ = first.add_faces("ada", 1, metadata={"badge": 7})
    first.add_faces("bob", 2)
    assert (second.search_faces(1), second.list_events()) == (({}, 0), [])
    assert second.collection.list_subjects(None, 10).total == 0
    for call in (
        second.collection.get_subject,
        second.collection.delete_faces,
        second.update_subject,
    ):
        with pytest.raises(errors.UnknownSubject):
            call("ada")
    assert second.list_events("ada") == []
    assert second.add_faces("ada", 1)[0] != [face]
    with pytest.raises(errors.UnknownFace):
        second.collection.get_face_image("ada", face.id)
    assert second.update_subject("ada", "bob").metadata == {}
    listed = first.gallery.list_collections().collections
    assert [tuple(dict(each).values()) for each in listed] == [("first", 2, 2), ("second", 1, 1)]
    assert first.gallery.list_collections("second").collections == listed[1:]
    second.collection.delete_subjects()
    with pytest.raises(errors.UnknownCollection):
        second.collection.delete_subjects()
    assert (first.count_faces(), first.search_faces(1)[1]) == ({"ada": 1, "bob": 1}, 2)


@pytest.mark.parametrize("name", ["", "..", "a/b", "a\n", "é", "x" * 65])
def test_an_invalid_collection_name_is_refused(open_replica, sqlite_url, name):
    with pytest.raises(errors.InvalidRequest) as refusal:
        open_replica(sqlite_url, collection=name)
    assert refusal.value.field == "collection"
