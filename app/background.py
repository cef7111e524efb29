"""The periodic tasks of a server's worker."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from typing import Self, override

from app.allocator import trim_heap
from app.errors import StorageUnavailable
from app.service import Service

log = logging.getLogger(__name__)

INTERVAL_SECONDS = 30


class PeriodicTask(ABC):
    """Inside `with`, calls `run_once` in its own thread: at once, then every INTERVAL_SECONDS."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._stopping = threading.Event()
        self._thread = threading.Thread(
            target=self._run_loop, name=type(self).__name__, daemon=True
        )

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        self._thread.join()

    @abstractmethod
    def run_once(self) -> None: ...

    def _run_loop(self) -> None:
        while not self._stopping.is_set():
            try:
                self.run_once()
            except StorageUnavailable:
                pass  # The database layer has logged the cause.
            except Exception:
                log.exception("%s failed, and will be retried", self._thread.name)
            self._stopping.wait(INTERVAL_SECONDS)


class MaintenanceTask(PeriodicTask):
    """Releases free memory, and erases expired subjects and audit events.

    It has its own thread, since a rebuild can take hours.
    """

    @override
    def run_once(self) -> None:
        trim_heap()
        self._service.run_maintenance()


class TemplateRebuildTask(PeriodicTask):
    """Computes missing templates for the default method's current model.

    An import, or a replica that still runs the previous model, can add faces at any time.
    """

    _checked_serial: int | None = None

    @override
    def run_once(self) -> None:
        service, database = self._service, self._service.gallery.database
        if self._checked_serial is None:
            # A crash may have occurred between a deletion and its erasure.
            database.erase_deleted_rows()
        latest_serial = database.get_latest_serial()
        method, template_count, start_time = service.models.get_method(), 0, time.monotonic()
        for count in service.templates.rebuild_templates(method, self._checked_serial or 0):
            template_count += count
            if self._stopping.is_set():
                break
        if template_count:
            log.info(
                "Rebuilt %d templates in %.1f s", template_count, time.monotonic() - start_time
            )
        self._checked_serial = latest_serial
