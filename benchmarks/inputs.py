"""Benchmark inputs: photos of LFW's reporting people, unchanged or placed in large frames."""

import io
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import simplejpeg
from PIL import Image

from app.offline.datasets.splits import limit_per_subject, list_lfw_reporting

FULL_HD, TWELVE_MEGAPIXELS = (1920, 1080), (4000, 3000)


def read_lfw_photos(lfw: Path, count: int) -> list[bytes]:
    return [
        photo.path.read_bytes() for photo in limit_per_subject(list_lfw_reporting(lfw), 1)[-count:]
    ]


@cache
def _make_grain(size: tuple[int, int]) -> np.ndarray:
    return np.random.default_rng(0).integers(-6, 7, (*size[::-1], 1), np.int8).repeat(3, axis=2)


def make_large_photo(photo: bytes, size: tuple[int, int], side: int | None = None) -> bytes:
    """`photo` at `side` pixels in a frame of `size`, with grain for a camera's 2 bits a pixel."""
    width, height = size
    side = side or height
    square = np.asarray(Image.open(io.BytesIO(photo)).resize((side, side)))
    margins = [(length - side + odd) // 2 for length in (height, width) for odd in (0, 1)]
    frame = cv2.copyMakeBorder(square, *margins, cv2.BORDER_REPLICATE)
    return simplejpeg.encode_jpeg(
        cv2.add(frame, _make_grain(size), dtype=cv2.CV_8U), quality=90, colorsubsampling="420"
    )
