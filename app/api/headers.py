"""The request id and the security headers of every response."""

import re
import secrets
from collections.abc import Mapping

_REQUEST_ID = re.compile(rb"[\w.:-]{1,128}")
_POLICY = (
    b"default-src 'self'; img-src 'self' data: blob:; media-src 'self' blob:; object-src 'none'; "
    b"base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
# Swagger UI needs an inline script and inline styles.
_DOCS_POLICY = _POLICY + b"; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"


def resolve_request_id(headers: Mapping[bytes, bytes]) -> str:
    """The caller's X-Request-ID if it is safe to log and echo, else a random id."""
    request_id = headers.get(b"x-request-id", b"")
    return request_id.decode() if _REQUEST_ID.fullmatch(request_id) else secrets.token_hex(8)


def build_response_headers(path: str, request_id: str) -> list[tuple[bytes, bytes]]:
    return [
        (b"x-request-id", request_id.encode()),
        (b"content-security-policy", _DOCS_POLICY if path == "/docs" else _POLICY),
        (b"x-content-type-options", b"nosniff"),
        (b"cache-control", b"no-store"),
    ]
