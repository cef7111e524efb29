"""Reading and inserting the rows of subjects and faces, inside the caller's transaction."""

import hashlib
import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import sqlalchemy as sql

from app.gallery.database import allocate_serials
from app.gallery.names import DEFAULT_COLLECTION
from app.gallery.schema import IS_LIVE, face_crops, faces, subjects, template_keys

# Every method's calibration holds the default rate against this many.
MAX_FACES_PER_SUBJECT = 100
# Bounds the crops in memory, and the parameters of one statement to about 20,000.
BATCH_SUBJECTS = 200

type Row = sql.Row[*tuple[Any, ...]]

_SUBJECT_FACES = (
    sql.select(faces, subjects.c.subject, subjects.c.expires_at)
    .join(subjects)
    .where(subjects.c.collection == sql.bindparam("collection"))
    .where(subjects.c.subject.in_(sql.bindparam("names")), IS_LIVE)
)
_SUBJECT_SERIALS = sql.select(subjects.c.subject, subjects.c.serial).where(
    subjects.c.collection == sql.bindparam("collection"),
    subjects.c.subject.in_(sql.bindparam("names")),
    IS_LIVE,
)
_INSERT_SUBJECTS = subjects.insert()
_INSERT_FACES = faces.insert()
_INSERT_CROPS = face_crops.insert()


@dataclass(frozen=True)
class FaceRecord:
    subject: str
    crop: bytes
    upload_digest: str
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    enrolled_at: datetime = field(default_factory=lambda: datetime.now(UTC))

    @cached_property
    def portrait_digest(self) -> str:
        return hashlib.sha256(self.crop).hexdigest()


def read_faces(connection: sql.Connection, collection: str, *names: str) -> list[Row]:
    """The faces of the unexpired subjects among `names`, in the order of enrolment."""
    rows = connection.execute(_SUBJECT_FACES, {"collection": collection, "names": names})
    return sorted(rows, key=lambda row: row.serial)


def read_subject_serials(
    connection: sql.Connection, collection: str, names: Collection[str]
) -> dict[str, int]:
    rows = connection.execute(_SUBJECT_SERIALS, {"collection": collection, "names": list(names)})
    return {row.subject: row.serial for row in rows}


def read_template_keys(connection: sql.Connection) -> list[str]:
    query = sql.select(template_keys.c.key).order_by(template_keys.c.serial)
    return list(connection.scalars(query))


def insert_faces(
    connection: sql.Connection, records: Sequence[FaceRecord], collection: str = DEFAULT_COLLECTION
) -> range:
    """Insert `records`, and any subject that they lack. Returns the faces' serials."""
    if not records:
        return range(0)
    serials = allocate_serials(connection, len(records))
    subject_serials = read_subject_serials(connection, collection, {r.subject for r in records})
    subject_rows, face_rows = [], []
    for serial, record in zip(serials, records, strict=True):
        shared_columns = {"serial": serial, "collection": collection}
        if record.subject not in subject_serials:
            # A subject takes the serial of its first face.
            subject_serials[record.subject] = serial
            subject_rows.append(shared_columns | {"subject": record.subject})
        face_rows.append(
            shared_columns
            | {
                "id": record.id,
                "subject_serial": subject_serials[record.subject],
                "enrolled_at": record.enrolled_at.isoformat(),
                "upload_digest": record.upload_digest,
                "portrait_digest": record.portrait_digest,
                "face": serial,
                "image": record.crop,
            }
        )
    if subject_rows:
        connection.execute(_INSERT_SUBJECTS, subject_rows)
    connection.execute(_INSERT_FACES, face_rows)
    connection.execute(_INSERT_CROPS, face_rows)
    return serials
