"""Authentication by API key or, until a key has existed, by loopback address."""

import hashlib
import os
import re
import secrets
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from starlette.types import Scope

from app.api.authorization import Caller
from app.api.local_callers import find_remote_reason
from app.api.pools import Pool
from app.errors import ConfigurationError, Unauthorized
from app.gallery.keys import KeyStore, Role
from app.settings import Settings

HEALTH_CHECK_PATHS = frozenset({"/healthz", "/readyz"})
# These contain no data, and a browser sends no Authorization header when it navigates.
PUBLIC_PAGES = re.compile(r"/(docs|openapi\.json|static/.*|docs-static/.*)?")
LOCAL_CALLER = Caller(None, Role.ADMIN)


def load_or_create_key_file(path: Path) -> str:
    """Read the key at `path`, first writing a random one if the file does not exist."""
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A hard link is atomic, so replicas that start concurrently read the same key.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as temporary_file:
            print(secrets.token_urlsafe(32), file=temporary_file, flush=True)
            os.fsync(temporary_file.fileno())
            with suppress(FileExistsError):
                path.hardlink_to(temporary_file.name)
    key = path.read_text(encoding="utf-8-sig").strip()
    if not key:
        raise ConfigurationError(f"{path} contains no key. Delete it to generate one.")
    return key


def _hash_key(key: str) -> bytes:
    """The timing of a lookup by digest reveals nothing about a key."""
    return hashlib.sha256(key.encode(errors="surrogateescape")).digest()


def _load_configured_keys(settings: Settings) -> dict[bytes, Caller]:
    callers = {}
    if settings.api_key_file is not None:
        digest = _hash_key(load_or_create_key_file(settings.api_key_file))
        callers[digest] = Caller("LARKFACE_API_KEY_FILE", Role.ADMIN)
    # In this order, so that a key in both settings gets the lower role.
    for variable, keys, role in (
        ("LARKFACE_API_KEYS", settings.api_keys, Role.ADMIN),
        ("LARKFACE_VERIFY_KEYS", settings.verify_keys, Role.VERIFY),
    ):
        for index, key in enumerate(keys):
            callers[_hash_key(key.get_secret_value())] = Caller(f"{variable}[{index}]", role)
    return callers


class Authenticator:
    """Reads the key store on every request that depends on it, so no worker has a stale view.

    If the database is unavailable, that request fails with StorageUnavailable.
    """

    def __init__(self, settings: Settings, key_store: KeyStore, pool: Pool) -> None:
        self._configured_keys = _load_configured_keys(settings)
        self._key_store = key_store
        self._pool = pool
        self._is_key_required = bool(self._configured_keys)

    async def authenticate_request(
        self, path: str, scope: Scope, headers: Mapping[bytes, bytes]
    ) -> Caller | None:
        """None for a health check or a page. `path` excludes `Settings.root_path`."""
        if path in HEALTH_CHECK_PATHS:
            return None
        if PUBLIC_PAGES.fullmatch(path):
            if (reason := find_remote_reason(scope, headers)) and not await self.is_key_required():
                raise _make_remote_error(reason)
            return None
        if await self.is_key_required():
            return await self._authenticate_key(headers.get(b"authorization", b""))
        if reason := find_remote_reason(scope, headers):
            raise _make_remote_error(reason)
        return LOCAL_CALLER

    async def is_key_required(self) -> bool:
        # Never assigns False: a slower, concurrent lookup must not reopen the service.
        if not self._is_key_required and await self._run_lookup(self._key_store.has_ever_had_key):
            self._is_key_required = True
        return self._is_key_required

    async def _authenticate_key(self, authorization: bytes) -> Caller:
        scheme, _, credentials = authorization.partition(b" ")
        if scheme.lower() != b"bearer":
            raise Unauthorized("Send an API key in the header `Authorization: Bearer KEY`.")
        secret = credentials.strip().decode(errors="surrogateescape")
        if caller := self._configured_keys.get(_hash_key(secret)):
            return caller
        if key := await self._run_lookup(self._key_store.find_key, secret):
            return Caller(key.name, key.role, key.collection)
        raise Unauthorized("The API key is unknown or revoked.")

    async def _run_lookup[T](self, lookup: Callable[..., T], *arguments: str) -> T:
        """On the event loop where possible, since the switch to a thread costs more than SQLite."""
        try:
            return lookup(*arguments, blocking=False)
        except BlockingIOError:
            return await self._pool.run_call(lookup, *arguments)


def _make_remote_error(reason: str) -> Unauthorized:
    return Unauthorized(
        f"The request {reason}. Until `larkface keys create` is run or LARKFACE_API_KEYS is set, "
        "the service answers only direct callers on its own machine."
    )
