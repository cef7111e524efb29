"""Add collections, subject rows, tombstones, API keys and the audit log."""

from typing import Any

import sqlalchemy as sql
from alembic import op

revision = "0002"
down_revision = "0001"

Serial = sql.BigInteger().with_variant(sql.Integer(), "sqlite")
Name = sql.Text().with_variant(sql.Text(collation="C"), "postgresql")


def _require_column(name: str, column_type: Any, *args: Any, **options: Any) -> sql.Column[Any]:
    return sql.Column(name, column_type, *args, nullable=False, autoincrement=False, **options)


def _create_subjects() -> None:
    op.create_table(
        "subjects",
        _require_column("serial", Serial, primary_key=True),
        _require_column("collection", Name),
        _require_column("subject", Name),
        sql.Column("expires_at", sql.BigInteger),
    )
    op.execute(
        "INSERT INTO subjects (serial, collection, subject) "
        "SELECT min(serial), 'default', subject FROM faces GROUP BY subject"
    )
    op.create_index("ix_subjects_id", "subjects", ["collection", "subject"], unique=True)
    has_expiry = sql.text("expires_at IS NOT NULL")
    op.create_index(
        "ix_subjects_expiry",
        "subjects",
        ["collection", "expires_at"],
        sqlite_where=has_expiry,
        postgresql_where=has_expiry,
    )
    subject_key = sql.ForeignKey("subjects.serial", ondelete="CASCADE")
    op.create_table(
        "subject_metadata",
        _require_column("subject_serial", Serial, subject_key, primary_key=True),
        _require_column("content", sql.LargeBinary),
    )


def _rebuild_faces() -> None:
    """Copy the table, since SQLite cannot drop the unique constraint on `id`.

    On SQLite the caller has disabled foreign keys, so the drop does not cascade.
    """
    op.create_table(
        "faces_0002",
        _require_column("serial", Serial, primary_key=True),
        _require_column("id", sql.Text),
        _require_column("collection", Name),
        _require_column("subject_serial", Serial, sql.ForeignKey("subjects.serial")),
        _require_column("enrolled_at", sql.Text),
        _require_column("upload_digest", sql.Text),
        _require_column("portrait_digest", sql.Text),
    )
    op.execute(
        "INSERT INTO faces_0002 SELECT faces.serial, id, collection, subjects.serial, "
        "enrolled_at, upload_digest, portrait_digest FROM faces JOIN subjects "
        "ON collection = 'default' AND subjects.subject = faces.subject"
    )
    if op.get_bind().dialect.name == "postgresql":
        for table in ("portraits", "templates"):
            name = f"{table}_face_fkey"
            op.drop_constraint(name, table)
            op.create_foreign_key(
                name, table, "faces_0002", ["face"], ["serial"], ondelete="CASCADE"
            )
    op.drop_table("faces")
    op.rename_table("faces_0002", "faces")
    op.create_index("ix_faces_subject_serial", "faces", ["subject_serial"])
    op.create_index("ix_faces_collection", "faces", ["collection", "serial"])
    op.create_index("ix_faces_id", "faces", ["collection", "id"], unique=True)


def upgrade() -> None:
    _create_subjects()
    _rebuild_faces()
    op.add_column("head", _require_column("erased_serial", Serial, server_default="0"))
    op.add_column("removals", _require_column("collection", Name, server_default="default"))
    op.create_index("ix_removals_collection", "removals", ["collection", "serial"])
    op.create_table(
        "tombstones",
        _require_column("collection", Name, primary_key=True),
        _require_column("digest", sql.Text, primary_key=True),
        _require_column("erased_at", sql.BigInteger),
    )
    op.create_table(
        "api_keys",
        _require_column("digest", sql.Text, primary_key=True),
        _require_column("name", Name),
        _require_column("role", sql.Text),
        sql.Column("collection", Name),
        _require_column("created_at", sql.BigInteger),
        sql.Column("revoked_at", sql.BigInteger),
    )
    op.create_table(
        "audit_events",
        _require_column("collection", Name, primary_key=True),
        _require_column("id", sql.BigInteger, primary_key=True),
        _require_column("time", sql.BigInteger, index=True),
        sql.Column("key", sql.Text),
        _require_column("action", sql.Text),
        sql.Column("subject_serial", Serial),
        _require_column("outcome", sql.Text),
        sql.Column("score", sql.Double),
        sql.Column("threshold", sql.Double),
        sql.Column("model", sql.Text),
        sql.Column("request_id", sql.Text),
    )
    op.create_index("ix_audit_events_subject", "audit_events", ["subject_serial", "id"])
