"""Exporting a gallery to a backup file, which suits any database and any model."""

import os
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import batched
from pathlib import Path

import sqlalchemy as sql

from app.errors import InvalidRequest, UnknownCollection
from app.gallery.attributes import decode_metadata
from app.gallery.backup_file import (
    MANIFEST_NAME,
    BackupReader,
    CollectionEntry,
    FaceEntry,
    Manifest,
    SubjectEntry,
)
from app.gallery.database import Database
from app.gallery.names import check_name
from app.gallery.rows import BATCH_SUBJECTS, Row
from app.gallery.schema import IS_LIVE, face_crops, faces, subject_metadata, subjects, tombstones
from app.gallery.sqlite import AUXILIARY_FILE_SUFFIXES
from app.gallery.store import Gallery


def export_gallery(
    gallery: Gallery, path: Path, force: bool = False, collection: str | None = None
) -> int:
    """Back up `collection`, or else all collections. Returns the number of faces.

    The file appears at `path` only when it is complete. `force` replaces a file there, but only
    if it is a backup or is empty.
    """
    if path.exists() and not force:
        raise InvalidRequest(f"{path} exists. Choose another name, or add --force.")
    previous, database = _read_replaced_manifest(path), gallery.database
    database.require_gallery()
    # An emptied collection still has tombstones.
    query = sql.union(sql.select(subjects.c.collection), sql.select(tombstones.c.collection))
    with database.connect() as connection:
        names = sorted(connection.scalars(query))
    if collection is not None:
        if check_name(collection) not in names:
            raise UnknownCollection.from_name(collection)
        names = [collection]
    manifest = Manifest(
        format=2,
        template_keys=gallery.list_template_keys(),
        collections={name: CollectionEntry() for name in names},
    )
    with (
        gallery.audit.record_operations("export", names),
        tempfile.TemporaryDirectory(prefix="larkface-export-", dir=path.parent) as directory,
    ):
        temporary_path = Path(directory, path.name)
        _write_backup(database, manifest, temporary_path)
        if previous and previous.face_count and not manifest.face_count:
            _require_same_gallery(previous, manifest, database, path)
        temporary_path.replace(path)
    return manifest.face_count


def _read_replaced_manifest(path: Path) -> Manifest | None:
    """None where `path` has no content to lose."""
    if not path.parent.is_dir():
        raise InvalidRequest(f"Cannot write {path}: {path.parent} is not a directory.")
    refusal = InvalidRequest(f"{path} is not a backup, so it is not replaced. Choose another name.")
    # These can be empty or absent while their database is in use.
    if path.name.endswith(AUXILIARY_FILE_SUFFIXES):
        raise refusal
    if not path.exists():
        return None
    if not path.is_file():
        raise refusal
    if path.stat().st_size == 0:
        return None
    try:
        with closing(BackupReader(path)) as backup:
            return backup.manifest
    except InvalidRequest as error:
        raise refusal from error


def _require_same_gallery(
    previous: Manifest, current: Manifest, database: Database, path: Path
) -> None:
    """A gallery's first template key is random, so it identifies the gallery."""
    if previous.template_keys[:1] != current.template_keys[:1]:
        raise InvalidRequest(
            f"{database.description} has no faces, and {path} has {previous.face_count} from "
            "another gallery, so it is not replaced. Check LARKFACE_DATA_DIR and "
            "LARKFACE_DATABASE_URL."
        )


def _write_backup(database: Database, manifest: Manifest, path: Path) -> None:
    """Adds each face to `manifest` as it is written."""
    path.touch(mode=0o600)
    # One snapshot, so that a concurrent rename or merge neither drops nor repeats a face.
    with path.open("wb") as file, database.connect(snapshot=True) as connection:
        with zipfile.ZipFile(file, "w") as archive:
            for name, entry in manifest.collections.items():
                query = tombstones.select().where(tombstones.c.collection == name)
                entry.tombstones = {row.digest: row.erased_at for row in connection.execute(query)}
                for row in _read_face_rows(connection, name):
                    face = FaceEntry.model_validate(row, from_attributes=True)
                    subject = SubjectEntry(
                        faces=[], metadata=decode_metadata(row.content), expires_at=row.expires_at
                    )
                    entry.subjects.setdefault(row.subject, subject).faces.append(face)
                    archive.writestr(manifest.get_member_name(name, face), row.image)
            archive.writestr(MANIFEST_NAME, manifest.model_dump_json(), zipfile.ZIP_DEFLATED)
        file.flush()
        os.fsync(file.fileno())


def _read_face_rows(connection: sql.Connection, collection: str) -> Iterator[Row]:
    names = sql.select(subjects.c.serial).where(subjects.c.collection == collection, IS_LIVE)
    serials = connection.scalars(names.order_by(subjects.c.subject)).all()
    query = (
        sql.select(faces, subjects.c.subject, subjects.c.expires_at)
        .add_columns(subject_metadata.c.content, face_crops.c.image)
        .select_from(subjects.join(faces).join(face_crops).outerjoin(subject_metadata))
        .order_by(subjects.c.subject, faces.c.serial)
    )
    for batch in batched(serials, BATCH_SUBJECTS, strict=False):
        yield from connection.execute(query.where(subjects.c.serial.in_(batch))).all()
