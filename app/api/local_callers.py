"""Recognising a direct request from the service's own machine."""

import ipaddress
import re
from collections.abc import Mapping
from functools import lru_cache

from starlette.types import Scope

_PROXY_HEADERS = re.compile(rb"(x-)?(original-)?forwarded.*|via|.*-(real|client|connecting)-ip")
_HOST = re.compile(r"(?:\[(.*)\]|([^:]*))(?::\d+)?")


@lru_cache(maxsize=64)
def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def find_remote_reason(scope: Scope, headers: Mapping[bytes, bytes]) -> str | None:
    """Why the request is not a direct, local one. None if it is."""
    host = headers.get(b"host", b"").decode("latin-1")
    name = _HOST.fullmatch(host)
    own_origin = f"{scope['scheme']}://{host}".encode("latin-1")
    if not scope.get("client") or not _is_loopback(scope["client"][0]):
        return "comes from another machine"
    if any(map(_PROXY_HEADERS.fullmatch, headers)):
        return "came through a proxy"
    # DNS rebinding: another site can resolve its own name to a loopback address.
    if name is None or not _is_loopback(name[1] or name[2] or ""):
        return "is addressed to a host other than localhost"
    if headers.get(b"origin", own_origin) != own_origin:
        return "comes from another site's page"
    return None
