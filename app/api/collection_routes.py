"""The routes for collections and their audit logs."""

from typing import Annotated

from fastapi import APIRouter, Path, Query

from app.api.authorization import declare_role
from app.api.document import COMMON_ERRORS, describe_errors
from app.api.routing import AppService, Collection, CurrentCaller, StoragePool
from app.errors import UnknownCollection
from app.gallery.keys import Role
from app.results import AuditPage, CollectionList

router = APIRouter(tags=["gallery"], responses=describe_errors(*COMMON_ERRORS))


@router.get("/collections", openapi_extra=declare_role(Role.ENROLL))
async def list_collections(
    service: AppService, pool: StoragePool, caller: CurrentCaller
) -> CollectionList:
    """List the collections that the key may use, ordered by name."""
    return await pool.run_call(service.list_collections, caller.collection)


@router.delete(
    "/collections/{collection}",
    status_code=204,
    responses=describe_errors(UnknownCollection),
    openapi_extra=declare_role(Role.ADMIN),
)
async def delete_collection(
    service: AppService,
    pool: StoragePool,
    caller: CurrentCaller,
    collection: Annotated[str, Path(examples=["north-site"])],
) -> None:
    """Erase a collection with all its subjects."""
    await pool.run_call(service.delete_collection, caller.resolve_collection(collection))


@router.get("/audit", openapi_extra=declare_role(Role.ADMIN))
async def list_audit_events(
    service: AppService,
    pool: StoragePool,
    collection: Collection,
    subject: Annotated[str | None, Query(description="Only this subject's events.")] = None,
    after: Annotated[str | None, Query(description="`next` from the previous page.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> AuditPage:
    """List a collection's audit events."""
    return await pool.run_call(
        service.list_audit_events, subject=subject, after=after, limit=limit, collection=collection
    )
