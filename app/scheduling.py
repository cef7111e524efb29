"""Orders expensive image work, and stops a job whose caller has disconnected.

A server job starts in one of the worker's compute slots. Before expensive work it gives up that
slot and waits in a lane, which admits one image at a time in order of arrival. The job never
takes a slot again, so it cannot wait for one while it holds a lock that a slot's owner needs.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

# After this long in a compute slot, a job's remaining images go through SLOW_LANE.
TIME_SLICE_SECONDS = 0.1
POLL_SECONDS = 0.05


class JobCancelled(BaseException):
    """Not an `Exception`, so that no handler takes it for a fault of the image."""


class Job:
    """One request's computation. `cancel` may be called from any thread."""

    def __init__(self, release_slot: Callable[[], None] = lambda: None) -> None:
        self._release_slot = release_slot
        self._slice_end = 0.0
        self._step_count = 0
        self.has_slot = True
        self.is_cancelled = False

    def cancel(self) -> None:
        self.is_cancelled = True

    def run[T](self, function: Callable[[], T]) -> T:
        self._slice_end = time.monotonic() + TIME_SLICE_SECONDS
        with _current_job.set(self):
            if self.is_cancelled:
                raise JobCancelled
            return function()

    def leave_slot(self) -> None:
        if self.has_slot:
            self._release_slot()
            self.has_slot = False

    def start_step(self) -> None:
        self._step_count += 1
        # Two images are one verification, however long a loaded machine takes over the first.
        if self._step_count > 2 and time.monotonic() > self._slice_end:
            self.leave_slot()


class Lane:
    """A first-in, first-out lock whose waiters can be cancelled."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._tickets: deque[object] = deque()

    def wait_until_held(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._tickets)

    @contextmanager
    def hold(self) -> Iterator[None]:
        ticket = object()
        try:
            with self._changed:
                self._tickets.append(ticket)
                self._changed.notify_all()
                while self._tickets[0] is not ticket:
                    self._changed.wait(POLL_SECONDS)
                    raise_if_cancelled()
            yield
        finally:
            with self._changed:
                self._tickets.remove(ticket)
                self._changed.notify_all()


SLOW_LANE = Lane()
"""For the images of a batch, and small images that need a decoder process."""
LARGE_LANE = Lane()
"""For images above `LARGE_DECODE_BYTES`, so that peak memory does not grow with thread count."""


class _StepScope(ExitStack):
    lane: Lane | None = None


_current_job: ContextVar[Job | None] = ContextVar("current_job", default=None)
_current_scope: ContextVar[_StepScope | None] = ContextVar("current_scope", default=None)


def get_current_job() -> Job | None:
    return _current_job.get()


def raise_if_cancelled() -> None:
    """Only inside `schedule_step`, so that a change to the gallery is never interrupted."""
    if (job := _current_job.get()) and job.is_cancelled and _current_scope.get() is not None:
        raise JobCancelled


@contextmanager
def schedule_step() -> Iterator[None]:
    """Delimit one step of a job, such as one image. A lane entered inside is held to the end."""
    with _StepScope() as scope, _current_scope.set(scope):
        raise_if_cancelled()
        if job := _current_job.get():
            job.start_step()
            if not job.has_slot:
                enter_lane(SLOW_LANE)
        yield


def enter_lane(lane: Lane) -> None:
    """Move the current step to `lane`, unless it is in LARGE_LANE or outside `schedule_step`."""
    scope = _current_scope.get()
    if scope is None or scope.lane in (lane, LARGE_LANE):
        return
    if job := _current_job.get():
        job.leave_slot()
    scope.close()
    scope.enter_context(lane.hold())
    scope.lane = lane
