"""Running the application under Uvicorn, in one process or several.

The supervising process loads no models, so nothing here imports NumPy.
"""

import logging
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import warnings
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import override

import uvicorn
from starlette.types import ASGIApp
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from app.allocator import configure_allocator
from app.api.logs import build_log_config
from app.errors import LarkfaceError
from app.garbage_collection import pause_collection
from app.settings import Settings

log = logging.getLogger(__name__)

SHUTDOWN_TIMEOUT_SECONDS = 25
# Requests run in parallel, so a library's thread pool would only compete with them.
_THREAD_COUNT_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
)
# Writing to a mapped file on a full disk kills the process, so metrics prefer tmpfs.
_MEMORY_DIR = Path("/dev/shm")


class _Supervisor(Multiprocess):
    @override
    def keep_subprocess_alive(self) -> None:
        # With this copy open, a ping to a worker that is exiting waits for the whole timeout.
        for worker in self.processes:
            worker.child_conn.close()
        super().keep_subprocess_alive()


def run_server(settings: Settings) -> None:
    """Serve until stopped. Each worker reads its settings from the environment."""
    os.environ.update(dict.fromkeys(_THREAD_COUNT_VARIABLES, "1"))
    with ExitStack() as stack:
        if settings.workers > 1:
            parent = _MEMORY_DIR if os.access(_MEMORY_DIR, os.W_OK) else None
            directory = tempfile.TemporaryDirectory(prefix="larkface-metrics-", dir=parent)
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(directory)
        config = uvicorn.Config(
            "app.server:create_worker_app",
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            log_config=build_log_config(settings.log_level),
            access_log=False,
            # Whether a caller is local must not depend on headers that it controls.
            proxy_headers=False,
            server_header=False,
            http="app.api.protocol:LimitedHttpProtocol",
            ws="none",
            lifespan="on",
            timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
            # A first start compiles the kernels, and a busy worker is not a dead one.
            timeout_worker_healthcheck=60,
        )
        if not _run_workers(config):
            sys.exit(STARTUP_FAILURE)


def _run_workers(config: uvicorn.Config) -> bool:
    """Whether the workers started. `uvicorn.run` reports that only where there is one."""
    if config.workers == 1:
        server = uvicorn.Server(config)
        with suppress(KeyboardInterrupt):
            server.run()
        return server.started
    supervisor = _Supervisor(config, [config.bind_socket()])
    supervisor.run()
    return all(worker.exitcode != STARTUP_FAILURE for worker in supervisor.processes)


def create_worker_app() -> ASGIApp:
    _stop_with_supervisor()
    configure_allocator()
    logging.captureWarnings(True)
    warnings.filterwarnings("ignore", module="PIL")
    try:
        with pause_collection():
            from app.jit import delegate_compilation

            delegate_compilation("app.warmup")
            from app.main import create_app

            return create_app()
    except (LarkfaceError, OSError) as error:
        log.error("Cannot start: %s", error)
    except Exception:  # With any other exit status, the supervisor would retry without end.
        log.exception("Cannot start")
    # Skip interpreter shutdown, during which a kill by the supervisor would replace this status.
    os._exit(STARTUP_FAILURE)


def _stop_with_supervisor() -> None:
    """A worker that outlived a killed supervisor would keep the port from the next start."""
    supervisor = multiprocessing.parent_process()
    if supervisor is not None:

        def wait_for_supervisor() -> None:
            supervisor.join()
            signal.raise_signal(signal.SIGTERM)

        threading.Thread(target=wait_for_supervisor, name="supervisor", daemon=True).start()
