"""The steps around every request, in order. One ASGI layer costs less than one per step."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass

from fastapi import Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.authentication import HEALTH_CHECK_PATHS, Authenticator
from app.api.headers import build_response_headers, resolve_request_id
from app.api.metrics import Metrics
from app.api.prefix import get_route_path
from app.api.problems import Problem
from app.api.routing import ComputeRoute
from app.errors import LarkfaceError
from app.service import Service

log = logging.getLogger(__name__)


@dataclass
class RequestMiddleware:
    app: ASGIApp
    authenticator: Authenticator
    service: Service
    metrics: Metrics
    prefix: str
    compute_routes: Mapping[str, ComputeRoute]
    """By path. They need nothing from FastAPI's router and inner layers, which take 0.15 ms."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        start_time, status = time.perf_counter(), 0
        headers = dict(scope["headers"])
        request_id = resolve_request_id(headers)
        path = get_route_path(scope, self.prefix)
        scope["root_path"], scope["path"] = self.prefix, self.prefix + path

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = message["headers"] + build_response_headers(path, request_id)
            await send(message)

        try:
            caller = await self.authenticator.authenticate_request(path or "/", scope, headers)
            scope["caller"] = caller
            with self.service.audit_as(key=caller.name if caller else None, request_id=request_id):
                app = self.app
                if scope["method"] == "POST" and path in self.compute_routes:
                    scope["route"] = route = self.compute_routes[path]
                    app = await route.endpoint(Request(scope, receive))
                elif not path:
                    # The page uses relative URLs, so its own URL must end with a slash.
                    app = RedirectResponse(f"{self.prefix}/")
                await app(scope, receive, send_with_headers)
        except Exception as error:
            problem = _report_error(error, request_id)
            scope["problem_code"] = problem.code
            if not status:
                await problem.to_response()(scope, receive, send_with_headers)
        return self._record_request(scope, request_id, status, time.perf_counter() - start_time)

    def _record_request(self, scope: Scope, request_id: str, status: int, seconds: float) -> None:
        # The path template, since the path can contain a subject id.
        route = getattr(scope.get("route"), "path_format", "other")
        code = scope.get("problem_code", "")
        self.metrics.observe_request(route, status, code, seconds)
        fields = {
            "request_id": request_id,
            "client": (scope.get("client") or ("",))[0],
            "method": scope["method"],
            "route": route,
            "status": status,
            "code": code or None,
            "ms": round(1000 * seconds, 2),
        }
        level = logging.DEBUG if route in HEALTH_CHECK_PATHS and status == 200 else logging.INFO
        log.log(level, "request", extra={"fields": fields})


def _report_error(error: Exception, request_id: str) -> Problem:
    if isinstance(error, LarkfaceError):
        return Problem.from_error(error.release_frames())
    log.exception("failed", extra={"fields": {"request_id": request_id}})
    detail = "Internal error. The log has the cause, under this response's X-Request-ID."
    return Problem.from_status(500, "internal_error", detail)
