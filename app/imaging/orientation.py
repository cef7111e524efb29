"""The orientation that a file's metadata gives, as an EXIF value from 1 to 8."""

import re
from contextlib import suppress

from PIL import ExifTags, Image

UPRIGHT = 1
# The tag is in the first directory. Truncating bounds the values that a forged tag can declare.
MAX_EXIF_BYTES = 1 << 17
_XMP_ORIENTATION = re.compile(rb"""tiff:Orientation\s*(?:=\s*["']|>)\s*([1-8])""")


def read_orientation(exif: bytes | None, xmp: bytes | None) -> int:
    """The EXIF tag, else the XMP property, else UPRIGHT."""
    if exif:
        # Viewers ignore damaged metadata, whichever error it raises.
        with suppress(Exception):
            tags = Image.Exif()
            tags.load(exif[:MAX_EXIF_BYTES])
            if (value := tags[ExifTags.Base.Orientation]) in range(1, 9):
                return int(value)
    match = _XMP_ORIENTATION.search(xmp) if isinstance(xmp, bytes) else None
    return int(match[1]) if match else UPRIGHT


def read_image_orientation(image: Image.Image) -> int:
    return read_orientation(image.info.get("exif"), image.info.get("xmp"))


def get_orientation_steps(orientation: int) -> tuple[bool, int]:
    """What makes an image upright: whether to mirror it, then the anticlockwise quarter turns."""
    return orientation in (2, 4, 5, 7), (0, 0, 2, 2, 1, 3, 3, 1)[orientation - 1]
