"""Validation and storage of a subject's metadata and expiry time."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from types import EllipsisType
from typing import Any

import sqlalchemy as sql

from app.errors import InvalidRequest
from app.gallery.schema import subject_metadata, subjects

MAX_METADATA_BYTES = 4096
# JSON serialisers limit recursion, so deeper metadata could make every listing and backup fail.
MAX_METADATA_DEPTH = 32
_MAX_EXPIRY = datetime.max.replace(tzinfo=UTC)
_METADATA = subject_metadata.select().where(
    subject_metadata.c.subject_serial.in_(sql.bindparam("serials"))
)


def _check_depth(value: object, remaining_depth: int) -> None:
    if isinstance(value, dict | list | tuple):
        if remaining_depth == 0:
            raise ValueError("too deep")
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, remaining_depth - 1)


def encode_metadata(metadata: Mapping[str, Any]) -> bytes:
    try:
        if not isinstance(metadata, Mapping):
            raise TypeError(type(metadata))
        _check_depth(dict(metadata), MAX_METADATA_DEPTH)
        content = json.dumps(
            dict(metadata), ensure_ascii=False, allow_nan=False, separators=(",", ":")
        ).encode()
    except TypeError, ValueError:
        raise InvalidRequest(
            "`metadata` must be a JSON object with finite numbers and valid Unicode, nested at "
            f"most {MAX_METADATA_DEPTH} levels deep.",
            "metadata",
        ) from None
    if len(content) > MAX_METADATA_BYTES:
        raise InvalidRequest(
            f"`metadata` is {len(content)} bytes of JSON, and the limit is {MAX_METADATA_BYTES}.",
            "metadata",
        )
    return content


def decode_metadata(content: bytes | None) -> dict[str, Any]:
    return json.loads(content) if content else {}


def read_metadata(
    connection: sql.Connection, subject_serials: Collection[int]
) -> dict[int, dict[str, Any]]:
    rows = connection.execute(_METADATA, {"serials": list(subject_serials)})
    stored = {row.subject_serial: row.content for row in rows}
    return {serial: decode_metadata(stored.get(serial)) for serial in subject_serials}


@dataclass(frozen=True)
class SubjectAttributes:
    """New values for a subject. `...` keeps the stored value, and None clears it."""

    metadata: Mapping[str, Any] | EllipsisType | None = ...
    expires_at: datetime | EllipsisType | None = ...

    def validate_values(self) -> None:
        if self.metadata is not ... and self.metadata is not None:
            encode_metadata(self.metadata)
        # A mistyped year must not erase the subject.
        if self.expires_at is not ... and self.expires_at is not None:
            is_aware = self.expires_at.utcoffset() is not None
            if not (is_aware and datetime.now(UTC) < self.expires_at <= _MAX_EXPIRY):
                raise InvalidRequest(
                    "`expires_at` must be in the future and have a time zone, as in "
                    "2099-12-31T23:00:00Z.",
                    "expires_at",
                )

    def check_expiry_not_earlier(self, stored: datetime | None) -> None:
        """Otherwise a caller who may only enrol could erase a subject, and then take its id."""
        if isinstance(self.expires_at, datetime) and (stored is None or self.expires_at < stored):
            raise InvalidRequest(
                "An enrolment cannot make an existing subject expire earlier. Omit `expires_at`, "
                "and update the subject instead.",
                "expires_at",
            )

    def write_values(self, connection: sql.Connection, serial: int) -> None:
        if self.expires_at is not ...:
            update = subjects.update().where(subjects.c.serial == serial)
            connection.execute(update.values(expires_at=self.expires_at))
        if self.metadata is not ...:
            is_own_row = subject_metadata.c.subject_serial == serial
            connection.execute(subject_metadata.delete().where(is_own_row))
            if self.metadata:
                row = {"subject_serial": serial, "content": encode_metadata(self.metadata)}
                connection.execute(subject_metadata.insert(), row)
