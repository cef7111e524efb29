"""What the decoders share: their result, and metered reading inside the server's process."""

import io
from typing import NamedTuple

from PIL import Image

from app.errors import TooLarge
from app.imaging.limits import LARGE_DECODE_BYTES
from app.imaging.orientation import UPRIGHT
from app.scheduling import LARGE_LANE, enter_lane, raise_if_cancelled

# Pillow parses segments and padding in Python, which holds the interpreter lock: 25 MB of them
# would take many seconds. A PNG of 25 MB in chunks of 1 KB takes fewer reads than this.
MAX_READ_COUNT = 100_000
_PIXEL_READ_BYTES = 1024


class DecodedImage(NamedTuple):
    image: Image.Image
    """In its stored orientation and mode."""
    step: int
    """Stored pixels per pixel of `image`, along each side."""
    size: tuple[int, int]
    """The stored width and height."""
    orientation: int = UPRIGHT
    """The EXIF orientation that has yet to be applied."""


def choose_decode_step(pixel_count: int, min_pixels: int, max_step: int) -> int:
    """The largest power-of-two step, up to `max_step`, that leaves `min_pixels`."""
    step = 1
    while 2 * step <= max_step and pixel_count >= min_pixels * (2 * step) ** 2:
        step *= 2
    return step


def make_segment_limit_error() -> TooLarge:
    return TooLarge("The file has too many segments or too much padding. Save it again.")


class MeteredReader(io.BytesIO):
    """Limits the number of reads, and stops a decoding whose job has been cancelled."""

    _read_count = 0

    def read(self, size: int | None = -1, /) -> bytes:
        self._read_count += 1
        if self._read_count > MAX_READ_COUNT:
            raise make_segment_limit_error()
        if size and size >= _PIXEL_READ_BYTES:
            raise_if_cancelled()
        return super().read(size)


def load_pixels(image: Image.Image, memory_bytes: float) -> None:
    """Decode `image`, in LARGE_LANE if `memory_bytes` exceeds LARGE_DECODE_BYTES."""
    if memory_bytes > LARGE_DECODE_BYTES:
        enter_lane(LARGE_LANE)
    try:
        image.load()
    except BaseException:
        # The traceback would keep the pixels in memory after the lane is released.
        image.close()
        raise
