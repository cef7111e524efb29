"""Serving under a path prefix, whether or not the proxy removes it."""

from collections.abc import Iterable

from starlette.types import Scope

from app.errors import ConfigurationError


def check_prefix(prefix: str, route_paths: Iterable[str]) -> None:
    """Reject a `prefix` that makes prefixed and unprefixed paths ambiguous."""
    if prefix.split("/")[1] in {path.split("/")[1] for path in route_paths}:
        raise ConfigurationError(
            f"LARKFACE_ROOT_PATH: {prefix} begins like the path of an endpoint."
        )


def get_route_path(scope: Scope, prefix: str) -> str:
    """The request's path without `prefix`. It is empty if the path is the prefix alone."""
    path: str = scope["path"]
    # %2F is part of a subject id, so routes match before decoding.
    if "/subjects/" in path:
        path = scope["raw_path"].decode("latin-1")
    return path.removeprefix(prefix) if f"{path}/".startswith(f"{prefix}/") else path
