"""Every error as an RFC 9457 problem document."""

from collections.abc import Iterable, Mapping, Sequence
from http import HTTPStatus
from operator import is_none
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema
from starlette.exceptions import HTTPException

from app.errors import FaceLocation, InvalidRequest, LarkfaceError, MultipleFaces
from app.results import FaceBox

MEDIA_TYPE = "application/problem+json"
RETRY_AFTER_SECONDS = 1
MAX_FIELD_NAME_LENGTH = 60
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": str(RETRY_AFTER_SECONDS)}}


class IndexedBox(BaseModel):
    index: int = Field(description="Send it as `face_index`.")
    box: FaceBox

    @classmethod
    def from_location(cls, face: FaceLocation) -> IndexedBox:
        sides = {name: round(getattr(face, name), 1) for name in FaceBox.model_fields}
        return cls(index=face.index, box=FaceBox(**sides))


class Problem(BaseModel):
    type: str
    title: str
    status: int
    code: str = Field(description="Stable. Branch on this, not on the wording.")
    detail: str = Field(description="What went wrong and what to do, in plain words.")
    field: str | SkipJsonSchema[None] = Field(
        default=None, exclude_if=is_none, description="The field at fault."
    )
    reasons: list[str] | SkipJsonSchema[None] = Field(
        default=None, exclude_if=is_none, description="With `low_quality`: the failed checks."
    )

    faces: list[IndexedBox] | SkipJsonSchema[None] = Field(
        default=None, exclude_if=is_none, description="With `multiple_faces`: as in /detect."
    )

    @classmethod
    def from_status(cls, status: int, code: str, detail: str) -> Problem:
        title = HTTPStatus(status).phrase
        return cls(type="about:blank", title=title, status=status, code=code, detail=detail)

    @classmethod
    def from_error(cls, error: LarkfaceError) -> Problem:
        problem = cls.from_status(error.status, error.code, error.detail)
        problem.field, problem.reasons = error.field, list(error.reasons) or None
        if isinstance(error, MultipleFaces):
            problem.faces = [IndexedBox.from_location(face) for face in error.faces]
        return problem

    @classmethod
    def replace_error[T](cls, result: T | LarkfaceError) -> T | Problem:
        return cls.from_error(result) if isinstance(result, LarkfaceError) else result

    def to_response(self, headers: Mapping[str, str] | None = None) -> Response:
        headers = headers or _HEADERS.get(self.status)
        return Response(self.model_dump_json(), self.status, headers, MEDIA_TYPE)


def convert_validation_errors(
    errors: Sequence[Mapping[str, Any]], field_names: Iterable[str] = ()
) -> InvalidRequest:
    """Report one error, preferring an unknown field: a misspelt name also causes `missing`."""
    error = min(errors, key=lambda error: error["type"] != "extra_forbidden")
    if not error["loc"]:
        return InvalidRequest("The body must be a JSON object.")
    field = str(error["loc"][0])[:MAX_FIELD_NAME_LENGTH]
    if error["type"] == "extra_forbidden":
        detail = f"There is no field `{field}`. The fields are: {', '.join(sorted(field_names))}."
    elif error["type"] == "missing":
        detail = f"`{field}` is missing."
    elif error["type"] == "bytes_type":
        detail = f"`{field}` must be a file or a base64 string."
    else:
        detail = f"`{field}`: {error['msg']}."
    return InvalidRequest(detail, field)


async def _handle_service_error(request: Request, error: LarkfaceError) -> Response:
    request.scope["problem_code"] = error.code
    return Problem.from_error(error.release_frames()).to_response()


async def _handle_validation_error(request: Request, error: RequestValidationError) -> Response:
    errors = [{**entry, "loc": entry["loc"][1:]} for entry in error.errors()]
    return await _handle_service_error(request, convert_validation_errors(errors))


async def _handle_routing_error(request: Request, error: HTTPException) -> Response:
    status = HTTPStatus(error.status_code)
    detail = f"{status.description}. /docs lists the endpoints and their methods."
    return Problem.from_status(status, status.name.lower(), detail).to_response(error.headers)


EXCEPTION_HANDLERS: dict[Any, Any] = {
    LarkfaceError: _handle_service_error,
    RequestValidationError: _handle_validation_error,
    HTTPException: _handle_routing_error,
}
