"""Create the gallery."""

import secrets

import sqlalchemy as sql
from alembic import op

revision = "0001"
down_revision = None

Serial = sql.BigInteger().with_variant(sql.Integer(), "sqlite")
SubjectId = sql.Text().with_variant(sql.Text(collation="C"), "postgresql")


def _serial() -> sql.Column[int]:
    return sql.Column("serial", Serial, primary_key=True, autoincrement=False)


def _face() -> sql.Column[int]:
    face = sql.ForeignKey("faces.serial", ondelete="CASCADE")
    return sql.Column("face", Serial, face, primary_key=True, autoincrement=False)


def _text(name: str) -> sql.Column[str]:
    return sql.Column(name, sql.Text, nullable=False)


def upgrade() -> None:
    head = op.create_table("head", sql.Column("serial", Serial, nullable=False))
    op.create_table(
        "faces",
        _serial(),
        sql.Column("id", sql.Text, nullable=False, unique=True),
        sql.Column("subject", SubjectId, nullable=False, index=True),
        _text("enrolled_at"),
        _text("upload_digest"),
        _text("portrait_digest"),
    )
    op.create_table("portraits", _face(), sql.Column("image", sql.LargeBinary, nullable=False))
    op.create_table(
        "templates",
        _face(),
        sql.Column("method", sql.Text, primary_key=True),
        _text("model"),
        sql.Column("vector", sql.LargeBinary, nullable=False),
    )
    op.create_table("removals", _serial(), sql.Column("face", Serial, nullable=False))
    keys = op.create_table("template_keys", _serial(), _text("key"))
    op.bulk_insert(head, [{"serial": 0}])
    op.bulk_insert(keys, [{"serial": 0, "key": secrets.token_urlsafe(32)}])
