"""Connecting handlers to the service and the thread pools in `app.state`."""

from collections.abc import Callable, Coroutine
from functools import partial
from typing import Annotated, Any, get_type_hints

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel
from pydantic_core import to_json

from app.api.authorization import Caller, authorize_request
from app.api.body import BodyParser
from app.api.document import ErrorType, describe_request_body
from app.api.pools import Pool
from app.api.requests import COLLECTION_DESCRIPTION, Absent, RequestBody
from app.errors import InvalidRequest
from app.gallery.keys import Role
from app.service import Service


async def _get_service(request: Request) -> Any:
    return request.app.state.service


async def _get_storage_pool(request: Request) -> Any:
    return request.app.state.executor.storage


async def _get_caller(request: Request) -> Any:
    return request.scope["caller"]


async def _resolve_collection(
    request: Request,
    collection: Annotated[str | Absent, Query(description=COLLECTION_DESCRIPTION)] = None,
) -> Any:
    return request.scope["caller"].resolve_collection(collection)


CurrentCaller = Annotated[Caller, Depends(_get_caller)]
Collection = Annotated[str, Depends(_resolve_collection)]
AppService = Annotated[Service, Depends(_get_service)]
StoragePool = Annotated[Pool, Depends(_get_storage_pool)]


class ComputeRoute(APIRoute):
    """Calls its endpoint with the request, without FastAPI's body parsing and dependencies."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


async def execute_handler[B: RequestBody](
    request: Request, body_type: type[B], handler: Callable[[B], BaseModel], status: int = 200
) -> Any:
    """Validate and authorize the body, call `handler` and serialise, in one job of the pool."""

    def build_response(parser: BodyParser) -> Response:
        body = parser.parse_fields(body_type)
        body.authorize_fields(request.scope["caller"])
        return Response(to_json(handler(body)), status, media_type="application/json")

    executor = request.app.state.executor
    return await executor.execute_request(request, body_type.max_bytes, build_response)


def add_compute_route(
    router: APIRouter,
    path: str,
    role: Role,
    *errors: ErrorType,
    status: int = 200,
    tag: str = "faces",
) -> Callable[[Callable[[Service, Any], BaseModel]], None]:
    """Serve `handler(service, body)` at POST `path`. Its annotations give the two schemas."""

    def register_handler(handler: Callable[[Service, Any], BaseModel]) -> None:
        hints = get_type_hints(handler)

        async def handle_request(request: Request) -> Any:
            await authorize_request(request)
            if request.scope["query_string"]:
                raise InvalidRequest("Fields go in the body, not in the URL: `curl -F name=value`.")
            bound_handler = partial(handler, request.app.state.service)
            return await execute_handler(request, hints["body"], bound_handler, status)

        router.add_api_route(
            path,
            handle_request,
            methods=["POST"],
            name=handler.__name__,
            description=handler.__doc__,
            status_code=status,
            response_model=hints["return"],
            tags=[tag],
            route_class_override=ComputeRoute,
            **describe_request_body(hints["body"], role, *errors),
        )

    return register_handler
