"""Returning a worker's unused memory to the system, on Linux with glibc."""

import ctypes
import sys
import threading
import time
from functools import cache

from app.scheduling import LARGE_LANE

TRIM_INTERVAL_SECONDS = 0.05
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


@cache
def _load_glibc() -> ctypes.CDLL | None:
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        return libc
    return None


def configure_allocator() -> None:
    """By default, glibc retains the memory of the largest image that each thread decoded."""
    if libc := _load_glibc():
        libc.mallopt(_M_MMAP_THRESHOLD, 8 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 32 << 20)
        # `malloc_trim` shrinks the top of the main arena only.
        libc.mallopt(_M_ARENA_MAX, 1)
        threading.Thread(target=_trim_during_large_images, name="trim", daemon=True).start()


def trim_heap() -> None:
    if libc := _load_glibc():
        libc.malloc_trim(0)


def _trim_during_large_images() -> None:
    """Freed request bodies leave resident holes, which would add to a large image's peak."""
    while True:
        LARGE_LANE.wait_until_held()
        trim_heap()
        time.sleep(TRIM_INTERVAL_SECONDS)
