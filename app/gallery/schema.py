"""The tables. A change here needs a migration, and a new `REVISION`.

Every subject has a face, and a collection exists while it has a subject.
"""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sql

REVISION = "0002"
SQLITE_PAGE_BYTES = 1024
_EPOCH = datetime.fromtimestamp(0, UTC)


class ErasableBytes(sql.TypeDecorator[bytes]):
    """Bytes of which SQLite keeps no stray copy.

    SQLite moves the start of a row between pages as its B-tree rebalances, and even
    `secure_delete` leaves old copies in the pages' unused space. The rest of a long row is in
    overflow pages, which never move and are zeroed when freed. A page of padding puts the value
    there.
    """

    impl = sql.LargeBinary
    cache_ok = True

    @staticmethod
    def _get_padding_size(dialect: sql.Dialect) -> int:
        return SQLITE_PAGE_BYTES if dialect.name == "sqlite" else 0

    def process_bind_param(self, value: bytes | None, dialect: sql.Dialect) -> bytes | None:
        return None if value is None else bytes(self._get_padding_size(dialect)) + value

    def process_result_value(self, value: bytes | None, dialect: sql.Dialect) -> bytes | None:
        return None if value is None else value[self._get_padding_size(dialect) :]


class Timestamp(sql.TypeDecorator[datetime]):
    """An aware datetime as microseconds since the epoch, which both databases compare alike."""

    impl = sql.BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sql.Dialect) -> int | None:
        return None if value is None else (value - _EPOCH) // timedelta(microseconds=1)

    def process_result_value(self, value: int | None, dialect: sql.Dialect) -> datetime | None:
        return None if value is None else _EPOCH + timedelta(microseconds=value)


# SQLite aliases a primary key to the rowid only when its declared type is INTEGER.
Serial = sql.BigInteger().with_variant(sql.Integer(), "sqlite")
# Both databases then sort names by code point.
Name = sql.Text().with_variant(sql.Text(collation="C"), "postgresql")

metadata = sql.MetaData()


def _create_key(name: str, *foreign_keys: str) -> sql.Column[int]:
    constraints = (sql.ForeignKey(target, ondelete="CASCADE") for target in foreign_keys)
    return sql.Column(name, Serial, *constraints, primary_key=True, autoincrement=False)


# One row. Every writer locks it first, so serials are committed in order, and a reader can query
# the changes after the last serial that it saw.
head = sql.Table(
    "head",
    metadata,
    sql.Column("serial", Serial, nullable=False),
    # The serial of the latest change that removed a subject id.
    sql.Column("erased_serial", Serial, nullable=False, server_default="0"),
)

# The only table that holds subject ids, so a rename or an erasure changes one row.
subjects = sql.Table(
    "subjects",
    metadata,
    _create_key("serial"),
    sql.Column("collection", Name, nullable=False),
    sql.Column("subject", Name, nullable=False),
    sql.Column("expires_at", Timestamp),
    sql.Index("ix_subjects_id", "collection", "subject", unique=True),
    sql.Index(
        "ix_subjects_expiry",
        "collection",
        "expires_at",
        sqlite_where=sql.text("expires_at IS NOT NULL"),
        postgresql_where=sql.text("expires_at IS NOT NULL"),
    ),
)
IS_EXPIRED = subjects.c.expires_at <= sql.bindparam(
    "now", callable_=lambda: datetime.now(UTC), type_=Timestamp
)
IS_LIVE = subjects.c.expires_at.is_(None) | ~IS_EXPIRED

# JSON. A subject with no metadata has no row.
subject_metadata = sql.Table(
    "subject_metadata",
    metadata,
    _create_key("subject_serial", "subjects.serial"),
    sql.Column("content", ErasableBytes, nullable=False),
)

faces = sql.Table(
    "faces",
    metadata,
    _create_key("serial"),
    sql.Column("id", sql.Text, nullable=False),
    # A copy of the subject's, so that a search index can page through one collection.
    sql.Column("collection", Name, nullable=False),
    sql.Column(
        "subject_serial", Serial, sql.ForeignKey("subjects.serial"), nullable=False, index=True
    ),
    sql.Column("enrolled_at", sql.Text, nullable=False),
    # The first identifies a repeated upload across model changes, the second across EXIF changes.
    sql.Column("upload_digest", sql.Text, nullable=False),
    sql.Column("portrait_digest", sql.Text, nullable=False),
    sql.Index("ix_faces_collection", "collection", "serial"),
    sql.Index("ix_faces_id", "collection", "id", unique=True),
)

face_crops = sql.Table(
    "portraits",
    metadata,
    _create_key("face", "faces.serial"),
    sql.Column("image", ErasableBytes, nullable=False),
)

# A cache. The vector is empty where the model cannot use the crop.
templates = sql.Table(
    "templates",
    metadata,
    _create_key("face", "faces.serial"),
    sql.Column("method", sql.Text, primary_key=True),
    sql.Column("model", sql.Text, nullable=False),
    sql.Column("vector", ErasableBytes, nullable=False),
)

removals = sql.Table(
    "removals",
    metadata,
    _create_key("serial"),
    sql.Column("face", Serial, nullable=False),
    sql.Column("collection", Name, nullable=False, server_default="default"),
    sql.Index("ix_removals_collection", "collection", "serial"),
)

# `digest` is an erased face's id, or `compute_subject_digest` of an erased subject's id.
tombstones = sql.Table(
    "tombstones",
    metadata,
    sql.Column("collection", Name, primary_key=True),
    sql.Column("digest", sql.Text, primary_key=True),
    sql.Column("erased_at", Timestamp, nullable=False),
)

# The first signs templates. The others came with imported galleries.
template_keys = sql.Table(
    "template_keys", metadata, _create_key("serial"), sql.Column("key", sql.Text, nullable=False)
)

# A revoked key keeps its row, so that revoking the last key does not disable authentication.
api_keys = sql.Table(
    "api_keys",
    metadata,
    sql.Column("digest", sql.Text, primary_key=True),
    sql.Column("name", Name, nullable=False),
    sql.Column("role", sql.Text, nullable=False),
    sql.Column("collection", Name),
    sql.Column("created_at", Timestamp, nullable=False),
    sql.Column("revoked_at", Timestamp),
)

audit_events = sql.Table(
    "audit_events",
    metadata,
    sql.Column("collection", Name, primary_key=True),
    sql.Column("id", sql.BigInteger, primary_key=True, autoincrement=False),
    sql.Column("time", Timestamp, nullable=False, index=True),
    sql.Column("key", sql.Text),
    sql.Column("action", sql.Text, nullable=False),
    # No foreign key: serials are never reused, so after an erasure this refers to nothing.
    sql.Column("subject_serial", Serial),
    sql.Column("outcome", sql.Text, nullable=False),
    sql.Column("score", sql.Double),
    sql.Column("threshold", sql.Double),
    sql.Column("model", sql.Text),
    sql.Column("request_id", sql.Text),
    sql.Index("ix_audit_events_subject", "subject_serial", "id"),
)
