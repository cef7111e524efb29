import random
import re
import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from app.errors import InvalidRequest, UnknownFace, UnknownSubject
from app.gallery.collection import StaleIdentityCheckError
from app.gallery.rows import MAX_FACES_PER_SUBJECT, FaceRecord


def test_faces_are_read_back_in_the_order_of_enrolment(replica):
    first, _ = replica.add_faces("ada", 1, 2)
    second, count = replica.add_faces("ada", 3)
    assert count == 3
    assert replica.collection.get_subject("ada").faces == first + second


def test_a_face_sent_again_adds_nothing(replica):
    (first, duplicate), count = replica.add_faces("ada", 1, 1)
    (again,), later_count = replica.add_faces("ada", 1)
    assert first == duplicate == again
    assert count == later_count == 1


def test_too_many_faces_add_none(replica):
    replica.add_faces("ada", *range(MAX_FACES_PER_SUBJECT - 1))
    with pytest.raises(InvalidRequest, match="Delete some"):
        replica.add_faces("ada", 1000, 1001)
    assert replica.collection.get_subject("ada").face_count == MAX_FACES_PER_SUBJECT - 1


def test_a_failure_late_in_an_enrolment_leaves_nothing(replica, monkeypatch):
    monkeypatch.setattr("app.gallery.collection.build_template_row", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        replica.add_faces("ada", 1, 2)
    assert replica.collection.list_subjects("", 10).total == 0


def test_a_subject_created_since_the_comparison_is_not_joined(replica):
    replica.add_faces("ada", 1, compared_serials=[])
    with pytest.raises(StaleIdentityCheckError):
        replica.add_faces("ada", 2, compared_serials=[])


def test_pages_list_each_subject_once_in_code_point_order(replica):
    names = ["b", "B", "a/b", "a b", "é", "%", "_", "日本"]
    for seed, name in enumerate(names):
        replica.add_faces(name, seed, 100 + seed)
    listed, after = [], ""
    while after is not None:
        page = replica.collection.list_subjects(after, 4)
        assert page.total == len(names) and page.subjects
        listed += [(each.subject, each.face_count) for each in page.subjects]
        after = page.next
    assert listed == [(name, 2) for name in sorted(names)]


def test_a_subject_ends_with_its_last_face(replica):
    (first, second), _ = replica.add_faces("ada", 1, 2)
    replica.collection.delete_faces("ada", first.id)
    assert replica.collection.get_subject("ada").faces == [second]
    replica.collection.delete_faces("ada", second.id)
    with pytest.raises(UnknownSubject):
        replica.collection.get_subject("ada")
    with pytest.raises(UnknownSubject):
        replica.collection.delete_faces("ada")


def test_a_face_is_deleted_only_through_its_own_subject(replica):
    (face,), _ = replica.add_faces("ada", 1)
    replica.add_faces("bob", 2)
    with pytest.raises(UnknownFace):
        replica.collection.delete_faces("bob", face.id)
    assert replica.collection.list_subjects("", 10).total == 2


def test_replicas_that_start_and_write_at_once_lose_nothing(open_replica, database_url):
    replicas = [open_replica(database_url) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: replicas[n % 4].add_faces("ada", n, 1000), range(40)))
    assert replicas[0].collection.get_subject("ada").face_count == 41


# With these seeds, `secure_delete` alone leaves a copy in pages of 4096 and of 1024 bytes.
@pytest.mark.parametrize("seed", [2, 122])
def test_deleting_leaves_no_bytes_in_any_sqlite_file(open_replica, sqlite_url, tmp_path, seed):
    """Rows of mixed sizes, deleted in random order, are when SQLite leaves stale copies."""
    replica, generator = open_replica(sqlite_url), random.Random(seed)
    # With another process connected, SQLite does not remove its log.
    open_replica(sqlite_url).search_faces(0)
    names = [f"{number:04}" for number in range(200)]
    for name in names:
        marked = f"<<{name}>>".encode() * generator.randint(12, 250)
        template = np.frombuffer(marked, np.float32)[None]
        metadata = {"note": marked[:800].decode()}
        replica.add_records([FaceRecord(name, marked, name)], template, metadata=metadata)
    generator.shuffle(names)
    for name in names[100:]:
        replica.collection.delete_faces(name)
    stored = b"".join(path.read_bytes() for path in (tmp_path / "data").iterdir())
    assert {name.decode() for name in re.findall(rb"<<(\d{4})>>", stored)} == set(names[:100])


def test_data_files_are_private_to_their_owner(open_replica, sqlite_url, tmp_path):
    open_replica(sqlite_url).add_faces("ada", 1)
    paths = [tmp_path / "data", *(tmp_path / "data").iterdir()]
    assert len(paths) == 5
    assert [stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths] == [0] * 5
