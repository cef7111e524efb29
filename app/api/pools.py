"""Thread pools with bounded queues. Calls inherit context variables, such as the audit caller."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from functools import partial

from app.api.threads import WorkerThreads
from app.errors import Overloaded
from app.scheduling import Job, JobCancelled

# Most jobs end sooner, and a timer costs less than the task that waits for a disconnection.
DISCONNECT_WATCH_DELAY_SECONDS = 0.05


def make_overloaded_error() -> Overloaded:
    return Overloaded("The service's queue is full. Try again shortly.")


class Pool:
    """Threads with a bounded queue. Call it from the event loop only."""

    def __init__(
        self, name: str, thread_count: int, queue_size: int, extra_threads: int = 0
    ) -> None:
        self._threads = WorkerThreads(name, thread_count + extra_threads)
        self._thread_count = thread_count
        self._capacity = thread_count + queue_size
        self._job_count = 0

    @property
    def is_busy(self) -> bool:
        """Whether a new job would have to wait."""
        return self._job_count >= self._thread_count

    def check_capacity(self) -> None:
        if self._job_count >= self._capacity:
            raise make_overloaded_error()

    def close(self) -> None:
        self._threads.close()

    async def run_call[**P, T](
        self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        self.check_capacity()
        self._job_count += 1
        try:
            return await self._run_on_thread(partial(function, *args, **kwargs))
        finally:
            self._job_count -= 1

    async def _run_on_thread[T](self, function: Callable[[], T]) -> T:
        try:
            return await self._threads.submit_call(function)
        except MemoryError:
            raise Overloaded("The service is out of memory. Try again shortly.") from None


class ComputePool(Pool):
    """Runs `thread_count` jobs at once, apart from those that have moved to a lane.

    A job in a lane of `app.scheduling` keeps its thread but frees its slot and its entry in the
    queue. The lanes hold up to `queue_size` jobs of their own.
    """

    def __init__(self, thread_count: int, queue_size: int) -> None:
        super().__init__("compute", thread_count, queue_size, extra_threads=queue_size)
        self._slots = asyncio.Semaphore(thread_count)
        self._lane_entries = threading.Semaphore(queue_size)

    async def run_job[T](
        self,
        function: Callable[[], T],
        wait_for_disconnect: Callable[[], Coroutine[None, None, None]],
    ) -> T:
        """Raises JobCancelled if `function` stopped because `wait_for_disconnect` returned."""
        self.check_capacity()
        loop, is_rejected = asyncio.get_running_loop(), False
        watcher: asyncio.TimerHandle | asyncio.Task[None]

        def move_to_lane() -> None:
            nonlocal is_rejected
            if not self._lane_entries.acquire(blocking=False):
                # Not Overloaded: a batch would report that as an error of one image.
                is_rejected = True
                raise JobCancelled
            loop.call_soon_threadsafe(self._release_slot)

        def watch_connection() -> None:
            nonlocal watcher
            watcher = loop.create_task(wait_for_disconnect())
            watcher.add_done_callback(lambda _: job.cancel())

        job = Job(move_to_lane)
        watcher = loop.call_later(DISCONNECT_WATCH_DELAY_SECONDS, watch_connection)
        self._job_count += 1
        # Only a forced shutdown cancels this wait, and then the counts no longer matter.
        await self._slots.acquire()
        try:
            return await self._run_on_thread(partial(job.run, function))
        except JobCancelled:
            if is_rejected:
                raise make_overloaded_error() from None
            raise
        finally:
            watcher.cancel()
            if job.has_slot:
                self._release_slot()
            else:
                self._lane_entries.release()

    def _release_slot(self) -> None:
        self._job_count -= 1
        self._slots.release()
