import pytest

from app.errors import UnknownSubject
from app.gallery.templates import stack_vectors


def test_templates_are_made_once_per_model(open_replica, database_url):
    old, new = open_replica(database_url), open_replica(database_url, model="new")
    old.add_faces("ada", 1, 2)
    for replica in (old, new, new):
        vectors = stack_vectors(
            replica.cache.load_subject_entries("default", "ada", replica.method), replica.method
        )
        assert sorted(vectors @ old.make_vector(2))[-1] == pytest.approx(1)
    assert (old.embed_count, new.embed_count) == (0, 2)


def test_a_rebuild_makes_what_requests_have_not(open_replica, database_url):
    old, new = open_replica(database_url), open_replica(database_url, model="new")
    old.add_faces("ada", *range(40))
    old.add_faces("bob", 100)
    new.cache.load_subject_entries("default", "bob", new.method)
    assert sum(new.cache.rebuild_templates(new.method)) == 40
    assert sum(new.cache.rebuild_templates(new.method)) == 0
    assert new.embed_count == 41


def test_a_face_that_a_new_model_cannot_use_is_kept_but_not_compared(open_replica, database_url):
    old, new = open_replica(database_url), open_replica(database_url, model="new")
    old.add_faces("ada", 1, 2)
    new.unusable.add(old.make_vector(1).tobytes())
    assert (
        len(stack_vectors(new.cache.load_subject_entries("default", "ada", new.method), new.method))
        == 1
    )
    assert new.search_faces(1)[1] == 1
    assert new.collection.get_subject("ada").face_count == 2


def test_a_rebuild_does_not_bring_back_a_deleted_face(open_replica, database_url):
    old, new = open_replica(database_url), open_replica(database_url, model="new")
    old.add_faces("ada", 1)
    new.cache._embed = lambda *_: (old.collection.delete_faces("ada"), old.make_vector(1))[1]
    list(new.cache.rebuild_templates(new.method))
    with pytest.raises(UnknownSubject):
        new.cache.load_subject_entries("default", "ada", new.method)
    with new.database.connect() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM templates").scalar() == 0
