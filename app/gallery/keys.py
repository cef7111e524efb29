"""API keys, each with a role and an optional collection."""

import hashlib
import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum

from app.errors import InvalidRequest
from app.gallery.database import Database
from app.gallery.names import check_name
from app.gallery.rows import Row
from app.gallery.schema import api_keys

_IS_ACTIVE = api_keys.c.revoked_at.is_(None)
_ACTIVE_KEYS = api_keys.select().where(_IS_ACTIVE)
_KEY_BY_DIGEST = (
    "SELECT name, role, collection FROM api_keys WHERE digest = :digest AND revoked_at IS NULL"
)
_ANY_KEY = "SELECT 1 FROM api_keys LIMIT 1"


class Role(StrEnum):
    """Each role includes those before it."""

    VERIFY = "verify"
    IDENTIFY = "identify"
    ENROLL = "enroll"
    ADMIN = "admin"

    def includes_role(self, other: Role) -> bool:
        return _ROLES.index(self) >= _ROLES.index(other)


_ROLES = tuple(Role)


@dataclass(frozen=True)
class ApiKey:
    name: str
    role: Role
    collection: str | None
    """None for a key that is valid in every collection."""
    created_at: datetime | None = field(default=None, compare=False)

    @classmethod
    def from_row(cls, row: Row) -> ApiKey:
        return cls(row.name, Role(row.role), row.collection, row.created_at)


def _hash_secret(secret: str) -> str:
    """A secret has 256 random bits, so it needs neither a salt nor a slow hash."""
    return hashlib.sha256(secret.encode(errors="surrogatepass")).hexdigest()


class KeyStore:
    """Every lookup reads the database, so a revocation applies at once on all replicas.

    `blocking` is that of `Database.read_rows`.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def create_key(self, name: str, role: Role = Role.VERIFY, collection: str | None = None) -> str:
        """Returns the secret. Only its hash is stored."""
        if role not in Role:
            raise InvalidRequest(f"`role` must be one of: {', '.join(Role)}.", "role")
        secret = f"lf_{secrets.token_urlsafe(32)}"
        row = {
            "digest": _hash_secret(secret),
            "name": check_name(name, "name"),
            "role": str(role),
            "collection": None if collection is None else check_name(collection),
            "created_at": datetime.now(UTC),
        }
        with self._database.begin_write() as connection:
            if connection.execute(_ACTIVE_KEYS.where(api_keys.c.name == name)).first():
                raise InvalidRequest(f"A key named {name!r} exists. Choose another name.", "name")
            connection.execute(api_keys.insert(), row)
        return secret

    def list_keys(self) -> list[ApiKey]:
        """The keys that are not revoked, by name."""
        with self._database.connect() as connection:
            rows = connection.execute(_ACTIVE_KEYS.order_by(api_keys.c.name))
            return [ApiKey.from_row(row) for row in rows]

    def revoke_key(self, name: str) -> None:
        update = api_keys.update().where(api_keys.c.name == check_name(name, "name"), _IS_ACTIVE)
        with self._database.begin_write() as connection:
            if not connection.execute(update.values(revoked_at=datetime.now(UTC))).rowcount:
                raise InvalidRequest(f"No active key is named {name!r}.", "name")

    def find_key(self, secret: str, blocking: bool = True) -> ApiKey | None:
        rows = self._database.read_rows(_KEY_BY_DIGEST, {"digest": _hash_secret(secret)}, blocking)
        for name, role, collection in rows:
            return ApiKey(name, Role(role), collection)
        return None

    def has_ever_had_key(self, blocking: bool = True) -> bool:
        return bool(self._database.read_rows(_ANY_KEY, {}, blocking))
