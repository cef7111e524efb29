"""Calling functions on worker threads from the event loop.

`run_in_executor` chains two futures and locks conditions that are written in Python, which adds
about 0.1 ms to each request.
"""

import asyncio
import threading
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any


class WorkerThreads:
    """Starts up to `max_thread_count` threads on demand. Call it from the event loop only."""

    def __init__(self, name: str, max_thread_count: int) -> None:
        self._name = name
        self._max_thread_count = max_thread_count
        self._threads: list[threading.Thread] = []
        self._calls: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._pending_count = 0

    def submit_call[T](self, function: Callable[[], T]) -> asyncio.Future[T]:
        """`function` inherits the caller's context variables."""
        if len(self._threads) < min(self._pending_count + 1, self._max_thread_count):
            self._start_thread()
        self._pending_count += 1
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._calls.put(partial(copy_context().run, self._run_call, function, future))
        return future

    def close(self) -> None:
        """Wait for the submitted calls."""
        for _ in self._threads:
            self._calls.put(None)
        while self._threads:
            self._threads.pop().join()

    def _start_thread(self) -> None:
        thread = threading.Thread(target=self._run_calls, name=self._name, daemon=True)
        thread.start()
        self._threads.append(thread)

    def _run_calls(self) -> None:
        while call := self._calls.get():
            call()
            # An idle thread must not keep the last request's body alive.
            del call

    def _run_call(self, function: Callable[[], Any], future: asyncio.Future[Any]) -> None:
        try:
            outcome = future.set_result, function()
        except BaseException as error:
            outcome = future.set_exception, error
        future.get_loop().call_soon_threadsafe(self._finish_call, future, *outcome)
        # An error's traceback refers to this frame, so these would form a reference cycle.
        del future, outcome

    def _finish_call(
        self, future: asyncio.Future[Any], resolve: Callable[[Any], None], value: object
    ) -> None:
        self._pending_count -= 1
        if not future.cancelled():
            resolve(value)
