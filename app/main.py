"""The HTTP application."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from app.allocator import trim_heap
from app.api import collection_routes, face_routes, status_routes, subject_routes
from app.api.authentication import Authenticator
from app.api.authorization import authorize_request
from app.api.document import complete_document, describe_errors
from app.api.executor import RequestExecutor
from app.api.metrics import Metrics
from app.api.middleware import RequestMiddleware
from app.api.prefix import check_prefix
from app.api.problems import EXCEPTION_HANDLERS
from app.api.query import reject_unknown_fields
from app.api.routing import ComputeRoute
from app.background import MaintenanceTask, TemplateRebuildTask
from app.errors import InvalidRequest, StorageUnavailable
from app.model_store.loading import Models
from app.service import Service
from app.settings import Settings
from app.warmup import warm_up_models

log = logging.getLogger(__name__)


def create_app(settings: Settings | None = None, models: Models | None = None) -> FastAPI:
    settings = settings or Settings()
    metrics = Metrics()
    service = Service(settings, models, metrics.observe_stage)
    service.gallery.database.check_compatibility()
    executor = RequestExecutor(settings, metrics)
    authenticator = Authenticator(settings, service.keys, executor.authentication)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        # Connections are accepted only after this.
        warm_up_models(service.models, [service.models.get_method()])
        trim_heap()
        log.info(
            "Methods: %s. Gallery: %s.",
            ", ".join(service.models.methods),
            service.gallery.database.description,
        )
        with suppress(StorageUnavailable):
            if not await authenticator.is_key_required():
                log.info("There is no API key, so only callers on this machine are served.")
        with TemplateRebuildTask(service), MaintenanceTask(service):
            yield
        executor.close()
        service.close()

    app = FastAPIOffline(
        title="larkface",
        summary="Face verification on a plain CPU, with a calibrated false-match rate.",
        version=version("larkface"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        static_url="/docs-static",
        dependencies=[Depends(authorize_request), Depends(reject_unknown_fields)],
        responses=describe_errors(InvalidRequest),
        exception_handlers=EXCEPTION_HANDLERS,
        redirect_slashes=False,
        # A span would contain the path, and so a subject id.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service, app.state.executor, app.state.metrics = service, executor, metrics
    for module in (face_routes, subject_routes, collection_routes, status_routes):
        app.include_router(module.router)
    app.mount("/static", StaticFiles(directory=status_routes.WEB_DIR, check_dir=False))
    complete_document(app)
    if settings.root_path:
        page_paths = ("/docs", "/docs-static", "/openapi.json", "/static")
        check_prefix(settings.root_path, (*app.openapi()["paths"], *page_paths))
    app.add_middleware(
        RequestMiddleware,
        authenticator=authenticator,
        service=service,
        metrics=metrics,
        prefix=settings.root_path,
        compute_routes={
            route.path: route
            for route in face_routes.router.routes
            if isinstance(route, ComputeRoute)
        },
    )
    return app
