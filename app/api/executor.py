"""Running a request's handler on the worker's thread pools."""

import time
from collections.abc import Callable
from functools import partial
from itertools import count

from fastapi import Request, Response
from starlette.requests import ClientDisconnect

from app.api.body import BodyParser
from app.api.metrics import Metrics
from app.api.pools import ComputePool, Pool
from app.api.upload import BodyReceiver
from app.scheduling import JobCancelled
from app.settings import Settings

# A client's connection pool opens at once, so one worker often accepts all of it while others idle.
# A worker with a backlog closes a connection after this many responses, to rebalance them.
REBALANCE_INTERVAL = 8
# For the log and the metrics only. The number is nginx's convention.
CLIENT_CLOSED_STATUS = 499
# A key lookup holds no body, and the other pools shed the load.
AUTHENTICATION_QUEUE_SIZE = 1000


class RequestExecutor:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self.compute = ComputePool(settings.threads, settings.queue_requests)
        # Separate, so that deletions and readiness checks do not queue behind images.
        self.storage = Pool("storage", 4, settings.queue_requests)
        # Separate, so that writes that wait for the database's lock do not delay authentication.
        self.authentication = Pool("authentication", 2, AUTHENTICATION_QUEUE_SIZE)
        self._receiver = BodyReceiver(settings)
        self._metrics = metrics
        self._busy_response_count = count(1)

    def close(self) -> None:
        self.compute.close()
        self.storage.close()
        self.authentication.close()

    async def execute_request(
        self, request: Request, max_bytes: int, handler: Callable[[BodyParser], Response]
    ) -> Response:
        """Receive the body, then call `handler` on the compute pool."""
        self._receiver.check_size(int(request.headers.get("content-length", 0)), max_bytes)
        self.compute.check_capacity()
        try:
            async with self._receiver.receive_body(request, max_bytes) as parser:
                task = partial(self._call_handler, handler, parser, time.perf_counter())
                response = await self.compute.run_job(task, partial(_wait_for_disconnect, request))
        except ClientDisconnect, JobCancelled:
            request.scope["problem_code"] = "client_disconnected"
            return Response(status_code=CLIENT_CLOSED_STATUS)
        if self.compute.is_busy and next(self._busy_response_count) % REBALANCE_INTERVAL == 0:
            response.headers["connection"] = "close"
        return response

    def _call_handler(
        self, handler: Callable[[BodyParser], Response], parser: BodyParser, enqueue_time: float
    ) -> Response:
        self._metrics.observe_stage("queue", time.perf_counter() - enqueue_time)
        return handler(parser)


async def _wait_for_disconnect(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
