"""From the bytes of an image file to its pixels, or to a refusal that names the cause."""

import math
import warnings

import numpy as np
from PIL import Image, ImageFile

from app.errors import TooLarge, UnsupportedImage
from app.imaging.files import UncompressedImage
from app.imaging.formats import identify_format
from app.imaging.isolation import decode_in_subprocess
from app.imaging.jpeg import decode_jpeg
from app.imaging.limits import (
    LARGE_DECODE_BYTES,
    LARGE_FILE_BYTES,
    MAX_BYTES,
    MAX_PIXELS,
    check_size,
    get_bytes_per_pixel,
)
from app.imaging.loading import DecodedImage, MeteredReader, load_pixels
from app.imaging.orientation import read_image_orientation
from app.imaging.png import strip_png_metadata
from app.imaging.raster import ArrayRaster
from app.imaging.refusals import translate_decoder_errors
from app.scheduling import LARGE_LANE, enter_lane

# These allocate by more than their declared size, some already while the header is parsed.
_SUBPROCESS_FORMATS = ("AVIF", "GIF", "HEIC", "JPEG2000", "TIFF")
# Pillow's decoders that are written in Python.
_SUBPROCESS_DECODERS = ("bmp_rle", "ppm_plain")

# Pillow warns from 89 megapixels, which phones exceed. MAX_PIXELS is the limit here.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def decode_image(
    data: bytes, min_pixels: int = MAX_PIXELS, max_step: int = 8
) -> DecodedImage | ArrayRaster:
    """Decode the first image in a file, after checking the limits against its header.

    A JPEG is decoded at a half, a quarter or an eighth of its size, which is much faster, while
    the step is at most `max_step` and `min_pixels` remain.
    """
    if not isinstance(data, bytes):
        raise TypeError(f"data must be the bytes of an image file, not {type(data).__name__}.")
    if not data:
        raise UnsupportedImage("The file is empty.")
    if len(data) > MAX_BYTES and not isinstance(data, UncompressedImage):
        raise TooLarge(f"The file is larger than the limit of {MAX_BYTES // 10**6} MB.")
    format_name = identify_format(data)
    if len(data) > LARGE_FILE_BYTES:
        enter_lane(LARGE_LANE)
    with translate_decoder_errors():
        if format_name == "JPEG":
            return decode_jpeg(data, min_pixels, max_step)
        if format_name in _SUBPROCESS_FORMATS:
            return decode_in_subprocess(data, format_name)
        if format_name == "PNG":
            stripped, orientation = strip_png_metadata(data)
            return _decode_full_size(stripped, format_name, orientation)
        return _decode_full_size(data, format_name)


def decode_jpeg_again(data: bytes, max_step: int) -> DecodedImage:
    """Decode a JPEG that `decode_image` has accepted, at a finer step."""
    with translate_decoder_errors():
        return decode_jpeg(data, 0, max_step)


def _decode_full_size(
    data: bytes, format_name: str, orientation: int | None = None
) -> DecodedImage | ArrayRaster:
    header = Image.open(MeteredReader(data), formats=[format_name])
    bytes_per_pixel = get_bytes_per_pixel(format_name, header.mode, len(header.getbands()))
    check_size(header.size, format_name, bytes_per_pixel)
    memory_bytes = bytes_per_pixel * math.prod(header.size)
    decoder_name = header.tile[0].codec_name if header.tile else None
    # The WebP decoder is one call that cannot be cancelled.
    is_large_webp = format_name == "WEBP" and memory_bytes > LARGE_DECODE_BYTES
    if is_large_webp or decoder_name in _SUBPROCESS_DECODERS:
        del header
        return decode_in_subprocess(data, format_name)
    if decoder_name == "ppm":
        return DecodedImage(_decode_scaled_netpbm(header, data), 1, header.size)
    if isinstance(data, UncompressedImage):
        shape = header.height, header.width, 3
        return ArrayRaster(np.ndarray(shape, np.uint8, data, header.tile[0].offset))
    load_pixels(header, memory_bytes)
    return DecodedImage(header, 1, header.size, orientation or read_image_orientation(header))


def _decode_scaled_netpbm(header: ImageFile.ImageFile, data: bytes) -> Image.Image:
    """Binary PGM or PPM with a maximum other than 255, which Pillow decodes in a Python loop."""
    tile = header.tile[0]
    assert isinstance(tile.args, tuple)
    max_value = int(tile.args[-1])
    shape = (header.height, header.width, len(header.getbands()))
    samples = np.ndarray(shape, ">u2" if max_value > 255 else "u1", data, tile.offset)
    table = (np.arange(1 << 16) * (255 / max_value)).round().clip(max=255).astype(np.uint8)
    pixels = table[samples]
    return Image.fromarray(pixels[..., 0] if shape[2] == 1 else pixels)
