"""Decode one file: `python -m app.imaging.decoder_process FORMAT MEMORY_BYTES < FILE`.

The output is a line of JSON, then the rows of pixels. The line holds a refusal instead if there is
one, or `retry` if the file needs more than MEMORY_BYTES and a larger allowance would be granted.
"""

import io
import json
import math
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import IO, NamedTuple

from PIL import ExifTags, Image, UnidentifiedImageError

from app.errors import LarkfaceError, TooLarge, UnsupportedImage
from app.imaging.limits import MAX_DECODE_BYTES, MAX_PIXELS, check_size, get_bytes_per_pixel
from app.imaging.orientation import UPRIGHT, read_image_orientation
from app.imaging.refusals import OUT_OF_MEMORY_MESSAGE, translate_decoder_errors

# The interpreter, the libraries and two copies of the file.
OVERHEAD_BYTES = 80_000_000
BAND_PIXELS = 250_000
_TIFF_FLOAT_FORMAT = 3


class _Output(NamedTuple):
    size: tuple[int, int]
    header: dict[str, object]
    read_rows: Callable[[int, int], bytes | memoryview]
    """The bytes from the first row up to the second."""


def _check_cost(size: tuple[int, int], format_name: str, mode: str, memory_bytes: int) -> None:
    bytes_per_pixel = get_bytes_per_pixel(format_name, mode, Image.getmodebands(mode))
    check_size(size, format_name, bytes_per_pixel)
    if math.prod(size) * bytes_per_pixel > memory_bytes:
        raise TooLarge(OUT_OF_MEMORY_MESSAGE)


def _decode_heic(data: bytes, memory_bytes: int) -> _Output:
    # Imported here alone: its wheels hold GPL code, which stays out of the server's process.
    import pillow_heif
    from pillow_heif import options

    options.DECODE_THREADS = 1
    options.THUMBNAILS = options.DEPTH_IMAGES = options.AUX_IMAGES = False
    image = pillow_heif.open_heif(data)
    _check_cost(image.size, "HEIC", image.mode, memory_bytes)
    try:
        pixels, stride = memoryview(image.data), image.stride
    except RuntimeError as error:
        raise MemoryError if "Memory allocation" in str(error) else error from None
    # libheif has applied the container's transforms, which override EXIF and XMP.
    header: dict[str, object] = {"mode": image.mode, "orientation": UPRIGHT}
    return _Output(image.size, header, lambda top, end: pixels[top * stride : end * stride])


def _decode_with_pillow(data: bytes, format_name: str, memory_bytes: int) -> _Output:
    try:
        image = Image.open(io.BytesIO(data), formats=[format_name])
    except UnidentifiedImageError:
        if format_name == "TIFF" and _has_float_samples(data):
            raise UnsupportedImage(
                "The TIFF has floating-point samples, which are supported only as one channel of "
                "32 bits. Export it with 8 or 16 bits a channel."
            ) from None
        raise
    _check_cost(image.size, format_name, image.mode, memory_bytes)
    # Pillow applies a TIFF's orientation while it loads the pixels.
    is_applied = format_name == "TIFF" and ExifTags.Base.Orientation in image.getexif()
    image.load()
    header: dict[str, object] = {
        "mode": image.mode,
        "orientation": UPRIGHT if is_applied else read_image_orientation(image),
    }
    if image.palette and image.mode in ("P", "PA"):
        palette_mode = "RGBA" if image.palette.mode == "RGBA" else "RGB"
        header |= {"palette": (image.getpalette(palette_mode), palette_mode)}
    if "transparency" in image.info:
        header |= {"transparency": image.info["transparency"]}
    return _Output(
        image.size, header, lambda top, end: image.crop((0, top, image.width, end)).tobytes()
    )


def _has_float_samples(data: bytes) -> bool:
    with suppress(Exception):
        tags = Image.Exif()
        tags.load(data)
        formats = tags[ExifTags.Base.SampleFormat]
        return _TIFF_FLOAT_FORMAT in (formats if isinstance(formats, tuple) else (formats,))
    return False


def write_decoded(data: bytes, format_name: str, memory_bytes: int, output: IO[bytes]) -> None:
    def write_header(header: dict[str, object]) -> None:
        output.write(json.dumps(header).encode() + b"\n")

    try:
        with translate_decoder_errors():
            if format_name == "HEIC":
                decoded = _decode_heic(data, memory_bytes)
            else:
                decoded = _decode_with_pillow(data, format_name, memory_bytes)
            width, height = decoded.size
            band_rows = max(1, BAND_PIXELS // width)
    except LarkfaceError as error:
        retry = error.detail == OUT_OF_MEMORY_MESSAGE and memory_bytes < MAX_DECODE_BYTES
        write_header({"code": error.code, "detail": error.detail, "retry": retry})
        return
    write_header(decoded.header | {"size": (width, height), "band_rows": band_rows})
    for top in range(0, height, band_rows):
        output.write(decoded.read_rows(top, min(top + band_rows, height)))


def main(format_name: str, memory_bytes: int) -> None:
    if sys.platform == "linux":
        import resource

        # A header can understate the cost. Only Linux counts mapped memory against this limit.
        with suppress(ValueError):  # The inherited limit is already lower.
            resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes + OVERHEAD_BYTES,) * 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Pillow limits an AVIF frame to half of this.
    Image.MAX_IMAGE_PIXELS = 2 * MAX_PIXELS
    if format_name == "AVIF":
        from PIL import AvifImagePlugin

        AvifImagePlugin.DEFAULT_MAX_THREADS = 1
    write_decoded(sys.stdin.buffer.read(), format_name, memory_bytes, sys.stdout.buffer)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
