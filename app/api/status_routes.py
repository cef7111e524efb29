"""The routes for methods, health checks and metrics, and the page."""

from pathlib import Path
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel

from app.api.authorization import declare_role
from app.api.document import COMMON_ERRORS, describe_errors
from app.api.routing import AppService, CurrentCaller, StoragePool
from app.errors import Forbidden, Overloaded, StorageUnavailable
from app.gallery.keys import Role
from app.results import MethodList

WEB_DIR = Path(__file__).parent.parent / "web"

router = APIRouter(tags=["service"])


class Health(BaseModel):
    status: Literal["ok"]


@router.get(
    "/methods", responses=describe_errors(*COMMON_ERRORS), openapi_extra=declare_role(Role.VERIFY)
)
async def list_methods(service: AppService) -> MethodList:
    """List the methods, with their thresholds and measured error rates."""
    return service.methods()


@router.get("/healthz", name="health", openapi_extra={"security": []})
async def check_health() -> Health:
    """The process responds. Needs no key."""
    return Health(status="ok")


@router.get(
    "/readyz",
    name="readiness",
    responses=describe_errors(Overloaded, StorageUnavailable),
    openapi_extra={"security": []},
)
async def check_readiness(service: AppService, pool: StoragePool) -> Health:
    """The models are loaded and the database responds. Needs no key."""
    await pool.run_call(service.gallery.database.get_latest_serial)
    return Health(status="ok")


# Not async: with several workers it reads files, so FastAPI must run it in a thread.
@router.get(
    "/metrics",
    response_class=PlainTextResponse,
    responses=describe_errors(*COMMON_ERRORS),
    openapi_extra=declare_role(Role.VERIFY),
)
def read_metrics(request: Request, caller: CurrentCaller) -> Response:
    """Prometheus metrics, summed over the workers."""
    if caller.collection is not None:
        raise Forbidden("The metrics cover all collections, and this key is limited to one.")
    return Response(request.app.state.metrics.render_text(), media_type=CONTENT_TYPE_LATEST)


@router.get("/", include_in_schema=False)
async def get_page() -> Response:
    return FileResponse(WEB_DIR / "index.html")


@router.get("/docs", include_in_schema=False)
async def get_swagger_page() -> Response:
    return FileResponse(Path(__file__).with_name("swagger.html"))
