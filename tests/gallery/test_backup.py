import json
import random
import stat
import zipfile
from datetime import UTC, datetime

import pytest

from app.errors import InvalidRequest, UnknownCollection
from app.gallery.backup_export import export_gallery
from app.gallery.backup_import import ImportOptions, import_gallery
from app.gallery.rows import MAX_FACES_PER_SUBJECT, insert_faces
from app.gallery.schema import tombstones

NAMES = ["ada", "../../etc/passwd", "José (HR)/日本", "bob", "eve"]


def import_backup(replica, path, **options):
    """The counts of faces added, already enrolled and erased."""
    return tuple(dict(import_gallery(replica.gallery, path, ImportOptions(**options))).values())


def get_subjects(manifest):
    return manifest["collections"]["default"]["subjects"]


def edit_backup(path, edit):
    """Calls `edit` with the manifest and the portraits by member name, and saves both."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members.pop("gallery.json"))
    edit(manifest, members)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (members | {"gallery.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


def read_state(replica):
    return replica.collection.list_subjects("", 10), replica.gallery.list_template_keys()


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    for module in ("backup_export", "backup_import", "erasure"):
        monkeypatch.setattr(f"app.gallery.{module}.BATCH_SUBJECTS", 2)


@pytest.fixture
def source(open_replica, tmp_path):
    source = open_replica(f"sqlite:///{tmp_path}/source.sqlite")
    for seed, name in enumerate(NAMES):
        source.add_faces(name, seed, 100 + seed)
    return source


@pytest.fixture
def backup(source, tmp_path):
    assert export_gallery(source.gallery, tmp_path / "backup.zip") == 10
    return tmp_path / "backup.zip"


def test_a_gallery_moves_between_databases_and_back(
    source, backup, replica, open_replica, tmp_path
):
    assert import_backup(replica, backup) == (10, 0, 0)
    export_gallery(replica.gallery, backup, force=True)
    last = open_replica(f"sqlite:///{tmp_path}/last.sqlite")
    import_backup(last, backup)
    for copy in (replica, last):
        assert [copy.collection.get_subject(n) for n in NAMES] == [
            source.collection.get_subject(n) for n in NAMES
        ]
        assert copy.search_faces(102, limit=1) == ({NAMES[2]: pytest.approx(1)}, 10)
        assert set(source.gallery.list_template_keys()) < set(copy.gallery.list_template_keys())


def test_an_equal_id_with_other_faces_requires_merge(replica, backup):
    replica.add_faces("eve", 999)
    with pytest.raises(InvalidRequest, match=r"'eve'.*--merge"):
        import_backup(replica, backup)
    assert replica.collection.list_subjects("", 10).total == 1
    assert import_backup(replica, backup, merge=True) == (10, 0, 0)


@pytest.mark.parametrize("damage", ["truncated", "flipped"])
def test_a_damaged_backup_imports_nothing(replica, source, backup, damage):
    whole = backup.read_bytes()
    last_crop = source.make_vector(104).tobytes()
    flipped = whole.replace(last_crop, last_crop[::-1])
    backup.write_bytes(whole[:-30] if damage == "truncated" else flipped)
    with pytest.raises(InvalidRequest, match="damaged"):
        import_backup(replica, backup)
    assert replica.collection.list_subjects("", 10).total == 0


def test_a_backup_is_private_to_its_owner(backup):
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600


def replace_last_crop(edit):
    def edit_members(manifest, members):
        name = list(members)[-1]
        members[name] = edit(members[name])

    return edit_members


def copy_subject(name):
    return lambda manifest, members: get_subjects(manifest).update(
        {name: get_subjects(manifest)["ada"]}
    )


def rename_subject(name):
    return lambda manifest, members: get_subjects(manifest).update(
        {name: get_subjects(manifest).pop("ada")}
    )


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (replace_last_crop(lambda crop: b""), r"faces/.*empty"),
        (replace_last_crop(lambda crop: b"%PDF-1.7"), r"faces/.*PDF"),
        (replace_last_crop(lambda crop: crop[:200]), r"faces/.*truncated"),
        (replace_last_crop(lambda crop: crop.replace(b"face at", b"comment")), "not a stored face"),
        (replace_last_crop(lambda crop: crop + bytes(26_000_000)), "larger than"),
        (lambda manifest, members: members.popitem(), "faces/.*missing"),
        (copy_subject("zed"), "face id .* 2 times"),
        (rename_subject("Jose\u0301 (HR)/日本"), "subject id .* 2 times"),
        (
            lambda manifest, _: get_subjects(manifest)["ada"].update(metadata={"a": "x" * 5000}),
            "4096",
        ),
        (lambda manifest, _: manifest["collections"].update({"a/b": {}}), "gallery.json"),
        (rename_subject("a\nb"), "control characters"),
        (lambda manifest, members: manifest.update(template_keys=[""]), "gallery.json"),
        (lambda manifest, members: manifest.update(padding=" " * 200_000), "larger than"),
        (lambda manifest, members: manifest.update(format=3), "gallery.json"),
    ],
)
def test_an_invalid_backup_is_refused_before_a_gallery_is_created(
    open_replica, sqlite_url, backup, tmp_path, edit, cause
):
    edit_backup(backup, edit)
    with pytest.raises(InvalidRequest, match=cause):
        import_backup(open_replica(sqlite_url), backup)
    assert not (tmp_path / "data").exists()


def test_a_corrupted_byte_gives_the_whole_backup_or_a_refusal(source, backup):
    edit_backup(backup, lambda manifest, members: None)
    original, generator = backup.read_bytes(), random.Random(0)
    directory_start = original.index(b"PK\x01\x02")
    outcomes = set()
    for _ in range(60):
        corrupted = bytearray(original)
        start = generator.choice([0, directory_start])
        corrupted[generator.randrange(start, len(original))] ^= 1 << generator.randrange(8)
        backup.write_bytes(corrupted)
        try:
            outcomes.add(import_backup(source, backup))
        except InvalidRequest:
            outcomes.add("refused")
    assert outcomes == {(0, 10, 0), "refused"}


def test_a_failure_in_the_last_batch_imports_nothing(replica, backup, monkeypatch):
    def insert_until_last_batch(connection, records, collection):
        if records[0].subject == max(NAMES):
            raise KeyboardInterrupt
        return insert_faces(connection, records, collection)

    monkeypatch.setattr("app.gallery.backup_import.insert_faces", insert_until_last_batch)
    expected = read_state(replica)
    with pytest.raises(KeyboardInterrupt):
        import_backup(replica, backup)
    assert read_state(replica) == expected


def test_a_merge_cannot_exceed_the_face_limit_by_default(replica, backup):
    replica.add_faces("eve", *range(1000, 1000 + MAX_FACES_PER_SUBJECT - 1))
    expected = read_state(replica)
    with pytest.raises(InvalidRequest, match=f"'eve' would have {MAX_FACES_PER_SUBJECT + 1} faces"):
        import_backup(replica, backup, merge=True)
    assert read_state(replica) == expected
    assert import_backup(replica, backup, merge=True, allow_excess_faces=True) == (10, 0, 0)


def test_the_face_limit_applies_to_one_subject_of_a_backup(
    open_replica, sqlite_url, source, backup
):
    source.add_faces("ada", *range(1000, 998 + MAX_FACES_PER_SUBJECT))
    export_gallery(source.gallery, backup, force=True)
    at_limit = backup.read_bytes()
    edit_backup(
        backup,
        lambda manifest, _: get_subjects(manifest)["ada"]["faces"].extend(
            get_subjects(manifest).pop("bob")["faces"]
        ),
    )
    replica = open_replica(sqlite_url)
    with pytest.raises(InvalidRequest, match="'ada' would have"):
        import_backup(replica, backup)
    backup.write_bytes(at_limit)
    assert import_backup(replica, backup) == (MAX_FACES_PER_SUBJECT + 8, 0, 0)


def test_a_face_id_of_another_face_is_named(source, backup):
    edit_backup(backup, replace_last_crop(lambda crop: crop + b"edited"))
    with pytest.raises(InvalidRequest, match=r"face id .* 'eve'"):
        import_backup(source, backup)


def test_a_stored_id_with_an_invisible_character_stays_usable(replica, backup, tmp_path):
    subject = "ada\u200b"
    edit_backup(backup, rename_subject(subject))
    assert import_backup(replica, backup) == (10, 0, 0)
    assert replica.add_faces(subject, 999)[1] == 3
    replica.collection.delete_faces(subject)
    assert replica.collection.list_subjects("", 10).total == len(NAMES) - 1


def test_exporting_from_a_database_without_a_gallery_creates_none(replica, backup):
    expected = backup.read_bytes()
    for _ in range(2):
        with pytest.raises(InvalidRequest, match="There is no gallery"):
            export_gallery(replica.gallery, backup, force=True)
    assert backup.read_bytes() == expected


def test_only_its_own_gallery_replaces_a_backup_with_an_empty_one(
    open_replica, sqlite_url, source, backup
):
    other = open_replica(sqlite_url)
    other.database.get_latest_serial()
    expected = backup.read_bytes()
    with pytest.raises(InvalidRequest, match="another gallery"):
        export_gallery(other.gallery, backup, force=True)
    assert backup.read_bytes() == expected
    for name in NAMES:
        source.collection.delete_faces(name)
    assert export_gallery(source.gallery, backup, force=True) == 0


def test_an_import_skips_erased_subjects_and_faces_unless_asked(source, backup):
    source.collection.delete_faces("ada")
    source.collection.delete_faces("bob", source.collection.get_subject("bob").faces[0].id)
    source.expire_subject("eve")
    assert import_backup(source, backup) == (0, 5, 5)
    assert source.count_faces() == {NAMES[1]: 2, NAMES[2]: 2, "bob": 1}
    assert import_backup(source, backup, restore_erased=True) == (5, 5, 0)
    assert len(source.gallery.list_template_keys()) == 1
    source.collection.delete_subjects()
    assert import_backup(source, backup) == (0, 0, 10)


def test_erasure_lasts_through_a_rename(replica, backup):
    import_backup(replica, backup)
    face_id = replica.update_subject("ada", "zed").faces[0].id
    replica.update_subject("bob", "eve", merge=True)
    expected = replica.count_faces()
    assert import_backup(replica, backup) == (0, 10, 0)
    assert replica.count_faces() == expected
    replica.collection.delete_faces("zed")
    assert import_backup(replica, backup) == (0, 8, 2)
    # A face that was deleted before the upgrade to revision 0002 has no tombstone.
    with replica.database.begin_write() as connection:
        connection.execute(tombstones.delete().where(tombstones.c.digest == face_id))
    assert import_backup(replica, backup) == (0, 8, 2)


def test_an_erased_id_is_skipped_only_where_it_was_enrolled_before(replica, source, backup):
    for seed, name in enumerate(("ada", "zed"), 1000):
        replica.add_faces(name, seed)
        replica.collection.delete_faces(name)
    source.add_faces("zed", 2000)
    export_gallery(source.gallery, backup, force=True)
    assert import_backup(replica, backup) == (9, 0, 2)
    assert "ada" not in replica.count_faces()


def test_a_backup_carries_tombstones_but_no_erased_id(replica, source, backup, tmp_path):
    source.collection.delete_faces("eve")
    source.add_faces("eve", 4)
    source.collection.delete_faces("bob")
    export_gallery(source.gallery, later := tmp_path / "later.zip")
    assert b"bob" not in zipfile.ZipFile(later).read("gallery.json").replace(
        source.gallery.list_template_keys()[0].encode(), b""
    )
    assert import_backup(replica, later) == (7, 0, 0)
    assert import_backup(replica, backup) == (0, 7, 3)
    assert replica.count_faces() == source.count_faces()


def test_a_backup_of_only_tombstones_imports(open_replica, sqlite_url, source, backup, tmp_path):
    source.add_faces("ada", *range(1000, 1090))
    source.add_faces("bob", *range(1000, 1090))
    source.collection.delete_subjects()
    assert export_gallery(source.gallery, tmp_path / "empty.zip") == 0
    replica = open_replica(sqlite_url)
    import_backup(replica, tmp_path / "empty.zip")
    assert import_backup(replica, backup) == (0, 0, 10)


def test_metadata_and_expiry_are_restored(replica, source, backup):
    expires_at = datetime(2999, 1, 1, tzinfo=UTC)
    expected = source.update_subject("ada", metadata={"é": [1.5, None]}, expires_at=expires_at)
    source.expire_subject("bob")
    assert export_gallery(source.gallery, backup, force=True) == 8
    edit_backup(
        backup,
        lambda manifest, _: get_subjects(manifest)["eve"].update(expires_at="2001-01-01T00:00Z"),
    )
    assert import_backup(replica, backup, restore_erased=True) == (6, 0, 2)
    assert replica.collection.get_subject("ada") == expected


def test_collections_are_exported_and_imported_separately(open_collection, backup, tmp_path):
    first, second = open_collection(collection="first"), open_collection(collection="second")
    for replica in (first, second):
        assert import_backup(replica, backup, collection=replica.collection.name) == (10, 0, 0)
    first.collection.delete_faces("ada")
    assert export_gallery(first.gallery, tmp_path / "one.zip", collection="first") == 8
    both = tmp_path / "both.zip"
    assert export_gallery(first.gallery, both) == 18
    with pytest.raises(UnknownCollection):
        export_gallery(first.gallery, tmp_path / "none.zip", collection="frist")
    with pytest.raises(InvalidRequest, match="none is named"):
        import_backup(first, both, collection="third")
    assert import_backup(first, both, collection="second") == (0, 10, 0)
    assert import_backup(first, both) == (0, 18, 0)
    assert [event.action for event in second.list_events()] == ["import", "export", *["import"] * 2]


def test_an_export_reads_one_snapshot(open_collection, backup, monkeypatch):
    replica, other = open_collection(), open_collection()
    import_backup(replica, backup)

    def merge_during_export(content):
        if "eve" in other.count_faces():
            other.update_subject("eve", NAMES[1], merge=True)
        return {}

    monkeypatch.setattr("app.gallery.backup_export.decode_metadata", merge_during_export)
    assert export_gallery(replica.gallery, backup, force=True) == 10
