"""Rejecting input that a route would otherwise ignore."""

from collections.abc import Iterator

from fastapi import Request
from fastapi.dependencies.models import Dependant

from app.api.problems import MAX_FIELD_NAME_LENGTH
from app.errors import InvalidRequest

# Some clients send an empty JSON object with every request.
_EMPTY_BODY_BYTES = len("{}")


def _list_query_names(dependant: Dependant) -> Iterator[str]:
    yield from (parameter.alias for parameter in dependant.query_params)
    for dependency in dependant.dependencies:
        yield from _list_query_names(dependency)


async def reject_unknown_fields(request: Request) -> None:
    """A dependency of every route: `DELETE /subjects/ada?face_id=1` must not erase the subject."""
    route = request.scope["route"]
    # Links to the pages collect tracking parameters, and a page changes nothing.
    if not route.include_in_schema:
        return
    known_names = sorted(_list_query_names(route.dependant))
    for name in request.query_params:
        field = name[:MAX_FIELD_NAME_LENGTH]
        if name not in known_names:
            known = ", ".join(known_names) or "none"
            detail = f"There is no query field `{field}`. This endpoint takes {known}."
            raise InvalidRequest(detail, field)
        if (count := len(request.query_params.getlist(name))) > 1:
            raise InvalidRequest(f"`{field}` was sent {count} times. Send it once.", field)
    if request.method == "DELETE" and (
        int(request.headers.get("content-length", 0)) > _EMPTY_BODY_BYTES
        or "transfer-encoding" in request.headers
    ):
        raise InvalidRequest("DELETE takes no body. The path alone names what is deleted.")
