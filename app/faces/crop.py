"""The face crop that the gallery stores, from which templates are rebuilt for a new model."""

import io
import re

import numpy as np
from PIL import Image

from app.faces.face import Face
from app.imaging.geometry import Affine, Box, expand_box, get_box_size

MARGIN = 0.6
"""The margin around the face's box, as a fraction of its size, clipped to the photo."""
JPEG_QUALITY = 95

_BOX_COMMENT = re.compile(rb"face at (\d{1,4}) (\d{1,4}) ([1-9]\d{0,3}) ([1-9]\d{0,3});")
_HEADER_BYTES = 100


def encode_face_crop(face: Face) -> bytes:
    """A small upright JPEG with none of the photo's metadata. A comment gives the face's box.

    The pixels are neither resampled nor padded, since either would change the template.
    """
    box = Affine(*face.to_photo.ravel().tolist()).invert().transform_box(face.box)
    x, y, width, height = expand_box(box, MARGIN * get_box_size(box))
    left, top = max(round(x), 0), max(round(y), 0)
    pixels = face.pixels[top : round(y + height), left : round(x + width)]
    crop_box = np.round([box.x - left, box.y - top, box.width, box.height]).clip((0, 0, 1, 1))
    comment = b"face at %d %d %d %d;" % tuple(crop_box)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=JPEG_QUALITY, comment=comment)
    return file.getvalue()


def read_crop_box(data: bytes) -> Box | None:
    """None for a file that `encode_face_crop` did not write, or that was edited since."""
    comment = _BOX_COMMENT.search(data, endpos=_HEADER_BYTES)
    return Box(*map(int, comment.groups())) if comment else None
