"""Keeping Python's cycle collector out of start-up."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def pause_collection() -> Iterator[None]:
    """Imports make many objects and no garbage. Frozen, they slow no later collection or exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
