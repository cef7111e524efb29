"""The routes that list, read, update and delete subjects."""

from functools import partial
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import AfterValidator

from app.api.authorization import declare_role
from app.api.document import COMMON_ERRORS, FILE_SCHEMA, describe_errors, describe_request_body
from app.api.requests import UpdateSubjectRequest
from app.api.routing import AppService, Collection, StoragePool, execute_handler
from app.errors import DifferentPerson, SubjectExists, UnknownFace, UnknownSubject
from app.gallery.keys import Role
from app.results import Subject, SubjectPage

SUBJECT_PATH = "/subjects/{subject:path}"
_SUBJECT_ERRORS = describe_errors(UnknownSubject)
_FACE_ERRORS = describe_errors(UnknownSubject, UnknownFace)

router = APIRouter(tags=["gallery"], responses=describe_errors(*COMMON_ERRORS))
# `get_route_path` leaves these paths encoded. Invalid UTF-8 gives an id that the service rejects.
SubjectId = Annotated[
    str,
    Path(description="Percent-encoded, slashes included.", examples=["Grace Hopper"]),
    AfterValidator(partial(unquote, errors="surrogateescape")),
]


@router.get("/subjects", openapi_extra=declare_role(Role.ENROLL))
async def list_subjects(
    service: AppService,
    pool: StoragePool,
    collection: Collection,
    search: Annotated[str, Query(description="Part of the id, ignoring case and accents.")] = "",
    after: Annotated[str, Query(description="`next` from the previous page.")] = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> SubjectPage:
    """List subjects, ordered by id."""
    return await pool.run_call(service.subjects, after, limit, search=search, collection=collection)


@router.get(
    f"{SUBJECT_PATH}/faces/{{id}}/image",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {"schema": FILE_SCHEMA}}}, **_FACE_ERRORS},
    openapi_extra=declare_role(Role.ADMIN),
)
async def read_face_image(
    service: AppService, pool: StoragePool, collection: Collection, subject: SubjectId, id: str
) -> Response:
    """The stored crop of one face."""
    image = await pool.run_call(service.get_face_image, subject, id, collection=collection)
    return Response(image, media_type="image/jpeg")


@router.delete(
    f"{SUBJECT_PATH}/faces/{{id}}",
    status_code=204,
    responses=_FACE_ERRORS,
    openapi_extra=declare_role(Role.ADMIN),
)
async def delete_face(
    service: AppService, pool: StoragePool, collection: Collection, subject: SubjectId, id: str
) -> None:
    """Erase one face. Erasing the last face erases the subject."""
    await pool.run_call(service.delete, subject, id, collection=collection)


@router.get(SUBJECT_PATH, responses=_SUBJECT_ERRORS, openapi_extra=declare_role(Role.ENROLL))
async def read_subject(
    service: AppService, pool: StoragePool, collection: Collection, subject: SubjectId
) -> Subject:
    """A subject's faces, metadata and expiry."""
    return await pool.run_call(service.subject, subject, collection=collection)


@router.patch(
    SUBJECT_PATH,
    response_model=Subject,
    **describe_request_body(
        UpdateSubjectRequest, Role.ADMIN, UnknownSubject, SubjectExists, DifferentPerson
    ),
)
async def update_subject(
    request: Request, service: AppService, collection: Collection, subject: SubjectId
) -> Any:
    """Rename a subject, merge it into another, or set its metadata or expiry."""

    def apply_changes(body: UpdateSubjectRequest) -> Subject:
        changes = body.model_dump(exclude={"subject"}, exclude_unset=True)
        return service.update_subject(
            subject, new_subject=body.subject, collection=collection, **changes
        )

    return await execute_handler(request, UpdateSubjectRequest, apply_changes)


@router.delete(
    SUBJECT_PATH, status_code=204, responses=_SUBJECT_ERRORS, openapi_extra=declare_role(Role.ADMIN)
)
async def delete_subject(
    service: AppService, pool: StoragePool, collection: Collection, subject: SubjectId
) -> None:
    """Erase a subject with all its faces and templates."""
    await pool.run_call(service.delete, subject, collection=collection)
