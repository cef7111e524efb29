"""The forms in which the Python interface takes an image, and their conversion to file bytes."""

import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from app.arrays import Pixels
from app.errors import UnsupportedImage
from app.imaging.files import UncompressedImage, read_photo
from app.imaging.limits import check_size
from app.imaging.pixels import convert_to_rgb, estimate_white_level
from app.imaging.refusals import translate_decoder_errors

type ImageSource = bytes | str | os.PathLike[str] | Image.Image | Pixels
"""The bytes or path of an image file, a Pillow image, or a (rows, columns, 3) uint8 RGB array."""

_BYTES_PER_PIXEL = 4


def read_image_source(source: ImageSource) -> bytes:
    """The bytes of an image file. Pixels are encoded losslessly, after any EXIF orientation."""
    match source:
        case bytes():
            return source
        case str() | os.PathLike():
            return read_photo(Path(source))
        case Image.Image():
            check_size(source.size, "PPM", _BYTES_PER_PIXEL)
            # An image from `Image.open` is decoded here, and its file can be damaged.
            with translate_decoder_errors():
                upright = ImageOps.exif_transpose(source)
                return _encode_pixels(convert_to_rgb(upright, estimate_white_level(upright)))
        case np.ndarray():
            return _encode_pixels(source)
    raise TypeError(
        f"An image must be bytes, a path, a Pillow image or an array, not {type(source).__name__}."
    )


def _encode_pixels(pixels: Pixels) -> bytes:
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or pixels.size == 0:
        raise UnsupportedImage(
            f"The array is {pixels.dtype} of shape {pixels.shape}. "
            "It must be uint8 of shape (rows, columns, 3), in RGB order, and not empty."
        )
    height, width = pixels.shape[:2]
    check_size((width, height), "PPM", _BYTES_PER_PIXEL)
    return UncompressedImage(
        b"P6 %d %d 255\n" % (width, height) + np.ascontiguousarray(pixels).data
    )
