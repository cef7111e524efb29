"""The memory that a worker's request bodies share."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from app.api.pools import make_overloaded_error

# Bodies above SMALL_BODY_BYTES leave RESERVED_FRACTION of the budget to those below it.
SMALL_BODY_BYTES = 10_000_000
RESERVED_FRACTION = 0.2
# A large body cannot evict a small one that has received a chunk within this time.
STALL_SECONDS = 2


@dataclass(eq=False)
class Upload:
    abort: Callable[[], None]
    """Interrupts the wait for the next chunk."""
    byte_count: int = 0
    is_evicted: bool = False
    start_time: float = field(default_factory=time.monotonic)
    last_chunk_time: float = 0

    @property
    def is_small(self) -> bool:
        return self.byte_count <= SMALL_BODY_BYTES

    @property
    def is_stalled(self) -> bool:
        return time.monotonic() - self.last_chunk_time > STALL_SECONDS


class BodyBudget:
    """Call it from the event loop only.

    When it is exhausted, it evicts the unfinished upload with the largest product of size and age.
    Stalled and slow uploads therefore lose their memory to those that make progress.
    """

    def __init__(self, capacity_bytes: int, max_body_bytes: int) -> None:
        self._capacity_bytes = max(capacity_bytes, max_body_bytes)
        self._large_capacity_bytes = max((1 - RESERVED_FRACTION) * capacity_bytes, max_body_bytes)
        self._used_bytes = self._large_bytes = 0
        self._unfinished: set[Upload] = set()

    def reserve_bytes(self, upload: Upload, byte_count: int) -> None:
        """Count more of `upload`'s bytes. Raises Overloaded if it is evicted itself."""
        if not upload.is_evicted:
            self._unfinished.add(upload)
            self._resize_upload(upload, upload.byte_count + byte_count)
            upload.last_chunk_time = time.monotonic()
        while not upload.is_evicted and self._large_bytes > self._large_capacity_bytes:
            self._evict_upload(other for other in self._unfinished if not other.is_small)
        while not upload.is_evicted and self._used_bytes > self._capacity_bytes:
            self._evict_upload(
                other
                for other in self._unfinished
                if upload.is_small or not other.is_small or other.is_stalled
            )
        if upload.is_evicted:
            raise make_overloaded_error()

    def finish_upload(self, upload: Upload) -> None:
        """The whole body has arrived, so it can no longer be evicted."""
        self._unfinished.discard(upload)

    def release_upload(self, upload: Upload) -> None:
        self._unfinished.discard(upload)
        self._resize_upload(upload, 0)

    def _resize_upload(self, upload: Upload, byte_count: int) -> None:
        self._used_bytes += byte_count - upload.byte_count
        self._large_bytes -= 0 if upload.is_small else upload.byte_count
        upload.byte_count = byte_count
        self._large_bytes += 0 if upload.is_small else byte_count

    def _evict_upload(self, candidates: Iterable[Upload]) -> None:
        now = time.monotonic()
        upload = max(candidates, key=lambda other: other.byte_count * (now - other.start_time))
        self.release_upload(upload)
        upload.is_evicted = True
        upload.abort()
