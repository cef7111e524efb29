"""Limits on an image file, and the memory that decoding it takes, estimated from its header."""

import math

from app.errors import TooLarge

MAX_BYTES = 25_000_000
MAX_PIXELS = 110_000_000
MAX_SIDE = 65_535
MAX_DECODE_BYTES = 460_000_000
# Above either of these, an image is decoded in LARGE_LANE.
LARGE_DECODE_BYTES = 64_000_000
LARGE_FILE_BYTES = 12_000_000

# Peak bytes per pixel by the number of channels, from 1 to 4, measured and rounded up. For a
# decoder process this includes the time at which both processes hold the pixels.
_BYTES_PER_PIXEL = {
    "AVIF": (9, 14, 9, 14),
    "GIF": (4, 4, 8, 8),
    "HEIC": (7, 10, 7, 10),
    "JPEG2000": (9, 14, 20, 25),
    "TIFF": (9, 9, 9, 9),
    "WEBP": (16, 16, 16, 16),
}
_BYTES_BY_MODE = {"1": 1, "L": 1, "P": 1, "I;16": 2}


def get_stored_bytes(mode: str) -> int:
    """The bytes per pixel of a Pillow image in `mode`."""
    return _BYTES_BY_MODE.get(mode, 4)


def get_bytes_per_pixel(format_name: str, mode: str, channel_count: int) -> int:
    if format_name == "TIFF" and get_stored_bytes(mode) == 1:
        return 3
    if format_name in _BYTES_PER_PIXEL:
        return _BYTES_PER_PIXEL[format_name][channel_count - 1]
    return get_stored_bytes(mode)


def check_size(size: tuple[int, int], format_name: str, bytes_per_pixel: float) -> None:
    """Raise TooLarge if `size` exceeds the general limits, or MAX_DECODE_BYTES when decoded."""
    description = f"{size[0]} x {size[1]}"
    if math.prod(size) > MAX_PIXELS or max(size) > MAX_SIDE:
        raise make_pixel_limit_error(description)
    megapixel_limit = int(MAX_DECODE_BYTES / bytes_per_pixel / 10**6)
    if math.prod(size) > megapixel_limit * 10**6:
        raise TooLarge(
            f"The image has {description} pixels. The limit for this kind of {format_name} file is "
            f"{megapixel_limit} megapixels. Scale it down, or send it as a baseline JPEG."
        )


def make_pixel_limit_error(pixel_count: str) -> TooLarge:
    return TooLarge(
        f"The image has {pixel_count} pixels. The limits are {MAX_PIXELS // 10**6} megapixels "
        f"and {MAX_SIDE:,} pixels a side."
    )
