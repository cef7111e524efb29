"""Deleting faces and subjects, with tombstones that keep an import from restoring them."""

import hmac
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from itertools import batched

import sqlalchemy as sql

from app.gallery.audit import AuditLog, PendingEvent
from app.gallery.database import allocate_serials
from app.gallery.rows import BATCH_SUBJECTS, Row, read_template_keys
from app.gallery.schema import IS_EXPIRED, faces, head, removals, subjects, tombstones

_BATCH_TOMBSTONES = 10_000


def compute_subject_digest(template_key: str, subject: str) -> str:
    """Keyed, so no precomputed table reverses it. Backups carry the gallery's template keys."""
    return hmac.digest(f"tombstone {template_key}".encode(), subject.encode(), "sha256")[:16].hex()


def read_tombstones(
    connection: sql.Connection, collection: str, digests: Collection[str]
) -> dict[str, datetime]:
    query = tombstones.select().where(tombstones.c.collection == collection)
    return {
        row.digest: row.erased_at
        for batch in batched(digests, _BATCH_TOMBSTONES, strict=False)
        for row in connection.execute(query.where(tombstones.c.digest.in_(batch)))
    }


def write_tombstones(
    connection: sql.Connection, collection: str, erased_at: Mapping[str, datetime]
) -> None:
    """An existing tombstone keeps the later of its two times."""
    delete = tombstones.delete().where(tombstones.c.collection == collection)
    for batch in batched(erased_at, _BATCH_TOMBSTONES, strict=False):
        times = {digest: erased_at[digest] for digest in batch}
        if stored := read_tombstones(connection, collection, batch):
            times |= {digest: max(time, times[digest]) for digest, time in stored.items()}
            connection.execute(delete.where(tombstones.c.digest.in_(stored)))
        rows = [{"digest": digest, "erased_at": time} for digest, time in times.items()]
        connection.execute(tombstones.insert().values(collection=collection), rows)


def mark_id_removed(connection: sql.Connection) -> None:
    """Make the next `Database.erase_deleted_rows` overwrite stale copies of subject ids."""
    connection.execute(head.update().values(erased_serial=allocate_serials(connection, 1)[0]))


def erase_faces(connection: sql.Connection, collection: str, face_rows: Sequence[Row]) -> None:
    if not face_rows:
        return
    face_serials = [row.serial for row in face_rows]
    connection.execute(faces.delete().where(faces.c.serial.in_(face_serials)))
    pairs = zip(allocate_serials(connection, len(face_rows)), face_serials, strict=True)
    rows = [{"serial": serial, "face": face, "collection": collection} for serial, face in pairs]
    connection.execute(removals.insert(), rows)
    face_ids = (row.id for row in face_rows)
    write_tombstones(connection, collection, dict.fromkeys(face_ids, datetime.now(UTC)))


def erase_subjects(
    connection: sql.Connection,
    collection: str,
    *conditions: sql.ColumnElement[bool],
    limit: int | None = None,
) -> int:
    """Erase the subjects of `collection` that satisfy `conditions`. Returns their number."""
    query = subjects.select().where(subjects.c.collection == collection, *conditions)
    subject_rows = connection.execute(query.limit(limit)).all()
    for batch in batched(subject_rows, BATCH_SUBJECTS, strict=False):
        serials = [row.serial for row in batch]
        face_rows = connection.execute(faces.select().where(faces.c.subject_serial.in_(serials)))
        erase_faces(connection, collection, face_rows.all())
        connection.execute(subjects.delete().where(subjects.c.serial.in_(serials)))
        key = read_template_keys(connection)[0]
        digests = (compute_subject_digest(key, row.subject) for row in batch)
        write_tombstones(connection, collection, dict.fromkeys(digests, datetime.now(UTC)))
        mark_id_removed(connection)
    return len(subject_rows)


def erase_expired_subjects(
    connection: sql.Connection,
    audit: AuditLog,
    collection: str,
    *conditions: sql.ColumnElement[bool],
    limit: int | None = None,
) -> int:
    count = erase_subjects(connection, collection, IS_EXPIRED, *conditions, limit=limit)
    if count:
        audit.insert_events(connection, *(PendingEvent("expire", collection) for _ in range(count)))
    return count
