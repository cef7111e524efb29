"""What an authenticated caller may do: each route's role, and the collection of a scoped key."""

from dataclasses import dataclass
from typing import Any

from fastapi import Request

from app.errors import Forbidden
from app.gallery.keys import Role
from app.gallery.names import DEFAULT_COLLECTION

ROLE_EXTENSION = "x-role"
"""The key of an OpenAPI operation that names its lowest role."""


@dataclass(frozen=True)
class Caller:
    name: str | None
    """The key's name in the audit log. None for a local caller of a service without keys."""
    role: Role
    collection: str | None = None
    """The only collection that the caller may use, or None for all."""

    def require_role(self, role: Role, field: str | None = None) -> None:
        if not self.role.includes_role(role):
            operation = f"`{field}`" if field else "This endpoint"
            detail = f"{operation} needs the role `{role}`. This key has the role `{self.role}`."
            raise Forbidden(detail, field)

    def resolve_collection(self, requested: str | None) -> str:
        """Reads nothing, so the error is the same whether or not `requested` exists."""
        if requested is None:
            return self.collection or DEFAULT_COLLECTION
        if self.collection not in (None, requested):
            detail = f"This key is limited to the collection {self.collection!r}."
            raise Forbidden(detail, "collection")
        return requested


def declare_role(role: Role) -> dict[str, Any]:
    """The `openapi_extra` argument that opens a route to `role` and the roles above it."""
    return {ROLE_EXTENSION: role.value}


async def authorize_request(request: Request) -> None:
    """A dependency of every route. A route that declares no role is refused to every caller."""
    route, caller = request.scope["route"], request.scope["caller"]
    extra = route.openapi_extra or {}
    if caller is None:
        # Authentication admits such a request only to a health check or a page.
        if extra.get("security") == [] or not route.include_in_schema:
            return
    elif ROLE_EXTENSION in extra:
        caller.require_role(Role(extra[ROLE_EXTENSION]))
        return
    raise Forbidden("This endpoint declares no role, so no caller may use it.")
