"""From a decoder's exception to a refusal that names the cause."""

from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image

from app.errors import LarkfaceError, TooLarge, UnsupportedImage
from app.imaging.limits import make_pixel_limit_error

DAMAGED_MESSAGE = "The image is truncated or damaged. Copy or export the whole file again."
OUT_OF_MEMORY_MESSAGE = "The image is too large to decode in the memory that is free."


@contextmanager
def translate_decoder_errors() -> Iterator[None]:
    try:
        yield
    except LarkfaceError:
        raise
    except Image.DecompressionBombError as error:
        raise make_pixel_limit_error("too many") from error
    except MemoryError as error:
        raise TooLarge(OUT_OF_MEMORY_MESSAGE) from error
    except Exception as error:  # Decoders raise a dozen kinds of error on damaged files.
        raise UnsupportedImage(DAMAGED_MESSAGE) from error
