"""Commands that need more than the base install."""

from collections.abc import Iterator
from contextlib import contextmanager

from app.errors import ConfigurationError


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Convert ModuleNotFoundError into an error that names `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ConfigurationError(
            f"This command needs {error.name}, from the {extra!r} extra. In a checkout, run it "
            f"with `uv run --extra {extra}`, or install it with `pip install '.[{extra}]'`."
        ) from error
