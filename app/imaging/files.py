"""Reading an image file. It imports no decoder, so that commands start quickly."""

from pathlib import Path

from app.errors import InvalidRequest
from app.imaging.limits import MAX_BYTES


class UncompressedImage(bytes):
    """A PPM file of pixels that the caller already holds in memory. MAX_BYTES does not apply."""


def read_photo(path: Path) -> bytes:
    """At most MAX_BYTES + 1 bytes of a file, so that a huge one is refused unread."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InvalidRequest(f"The file cannot be read: {error.strerror}.") from error
