"""Prometheus metrics. With several workers, each writes files in a shared directory."""

import os
from collections import deque
from contextlib import suppress
from functools import cache, partial

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

SHARED_DIRECTORY_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
BUCKET_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
MAX_PENDING_STAGES = 100


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        registry = None if SHARED_DIRECTORY_VARIABLE in os.environ else self._registry
        if registry is None:
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
        requests = Counter(
            "larkface_requests",
            "Completed requests.",
            ["route", "status", "code"],
            registry=registry,
        )
        histogram = partial(Histogram, buckets=BUCKET_SECONDS, registry=registry)
        request_seconds = histogram("larkface_request_seconds", "Request latency.", ["route"])
        stage_seconds = histogram("larkface_stage_seconds", "Stage latency.", ["stage"])
        self._get_request_counter = cache(requests.labels)
        self._get_request_histogram = cache(request_seconds.labels)
        self._get_stage_histogram = cache(stage_seconds.labels)
        self._pending_stages: deque[tuple[str, float]] = deque()

    def observe_request(self, route: str, status: int, code: str, seconds: float) -> None:
        self._get_request_counter(route, status, code).inc()
        self._get_request_histogram(route).observe(seconds)
        self._flush_stages()

    def observe_stage(self, stage: str, seconds: float) -> None:
        """Buffered until a response has been sent, so that it adds nothing to the latency."""
        self._pending_stages.append((stage, seconds))
        if len(self._pending_stages) > MAX_PENDING_STAGES:
            self._flush_stages()

    def render_text(self) -> bytes:
        self._flush_stages()
        return generate_latest(self._registry)

    def _flush_stages(self) -> None:
        # Another thread can take the last entry between the test and `popleft`.
        with suppress(IndexError):
            while self._pending_stages:
                stage, seconds = self._pending_stages.popleft()
                self._get_stage_histogram(stage).observe(seconds)
