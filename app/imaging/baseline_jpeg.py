"""The fast path for an undamaged, single-scan JPEG, which is what cameras write.

It gives the pixels that Pillow does, with no parsing in Python and no conversion from Pillow's
4-byte pixels. Any other file, and so every refusal, is left to `decode_image`.
"""

import math
import struct
from typing import NamedTuple, Self

import simplejpeg

from app.arrays import Pixels
from app.imaging.limits import LARGE_DECODE_BYTES, LARGE_FILE_BYTES, MAX_PIXELS
from app.imaging.loading import choose_decode_step
from app.imaging.orientation import read_orientation
from app.imaging.raster import NO_PIXELS, downscale_pixels
from app.imaging.refusals import translate_decoder_errors
from app.scheduling import LARGE_LANE, enter_lane, raise_if_cancelled

MAX_SEGMENT_COUNT = 100
MAX_PARTIAL_FRACTION = 0.75
"""A finer decoding stops below the requested region if that is within this fraction of the rows."""
# Chroma upsampling reads the next row of blocks, which is at most this many stored rows high.
_CONTEXT_ROWS = 32

_BASELINE_FRAME, _SCAN, _APP1 = 0xFFC0, 0xFFDA, 0xFFE1
# Huffman and quantisation tables, the restart interval, comments and application data.
_SKIPPED_MARKERS = frozenset((0xFFC4, 0xFFDB, 0xFFDD, 0xFFFE, *range(0xFFE0, 0xFFF0)))
_EXIF_PREFIX, _XMP_PREFIX = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0"


class _Header(NamedTuple):
    size: tuple[int, int]
    orientation: int
    height_offset: int


def _parse_header(data: bytes) -> _Header | None:
    """None unless the first scan holds every component of a grey or colour baseline frame."""
    offset, height_offset, exif, xmp = 2, 0, None, None
    for _ in range(MAX_SEGMENT_COUNT):
        marker, length = struct.unpack_from(">HH", data, offset)
        start, offset = offset + 4, offset + 2 + length
        if marker == _SCAN and height_offset:
            height, width, component_count = struct.unpack_from(">HHB", data, height_offset)
            if component_count in (1, 3) and data[start : start + 1] == bytes([component_count]):
                return _Header((width, height), read_orientation(exif, xmp), height_offset)
            break
        if marker == _BASELINE_FRAME and not height_offset:
            height_offset = start + 1
        elif marker == _APP1 and data.startswith(_EXIF_PREFIX, start):
            exif = exif + data[start + len(_EXIF_PREFIX) : offset] if exif else data[start:offset]
        elif marker == _APP1 and data.startswith(_XMP_PREFIX, start):
            xmp = data[start:offset]
        elif marker not in _SKIPPED_MARKERS:
            break
    return None


class BaselineJpegRaster:
    def __init__(self, data: bytes, header: _Header, step: int) -> None:
        self._data, self._step = data, step
        self.size, self.orientation, self._height_offset = header
        self._pixels = self._decode_rows(self.size[1])
        self._row_count = self.size[1]
        """The stored rows that `_pixels` holds exactly."""

    @classmethod
    def from_bytes(cls, data: bytes, min_pixels: int, max_step: int) -> Self | None:
        """Decode at the step that `decode_image` would. None if the file needs that function."""
        if not isinstance(data, bytes) or data[:2] != b"\xff\xd8" or len(data) > LARGE_FILE_BYTES:
            return None
        try:
            if (header := _parse_header(data)) and 0 < math.prod(header.size) <= MAX_PIXELS:
                max_step = min(max_step, *header.size)
                step = choose_decode_step(math.prod(header.size), min_pixels, max_step)
                return cls(data, header, step)
        except ValueError, struct.error:
            pass
        return None

    def read_region(self, left: int, top: int, right: int, bottom: int, step: int) -> Pixels:
        height = self.size[1]
        if step < self._step or bottom * step > self._row_count:
            # At each step only the first decoding is partial, which bounds the repeated work.
            is_partial = step < self._step and bottom * step < MAX_PARTIAL_FRACTION * height
            self._step = min(step, self._step)
            self._row_count = bottom * step if is_partial else height
            self.close()
            with translate_decoder_errors():
                self._pixels = self._decode_rows(min(self._row_count + _CONTEXT_ROWS, height))
        factor = step // self._step
        region = self._pixels[top * factor : bottom * factor, left * factor : right * factor]
        region = downscale_pixels(region, factor)
        # A slice would keep all of the decoded pixels in memory.
        return region.copy() if factor == 1 and region.size < self._pixels.size else region

    def close(self) -> None:
        self._pixels = NO_PIXELS

    def _decode_rows(self, row_count: int) -> Pixels:
        """The first `row_count` stored rows. Raises ValueError where libjpeg warns of damage."""
        data, (width, height) = self._data, self.size
        if 3 * width * row_count > LARGE_DECODE_BYTES * self._step**2:
            enter_lane(LARGE_LANE)
        raise_if_cancelled()
        if row_count < height:
            # libjpeg stops at the frame's declared height, and only warns of the unread data.
            offset = self._height_offset
            data = b"".join((data[:offset], row_count.to_bytes(2), memoryview(data)[offset + 2 :]))
        pixels: Pixels = simplejpeg.decode_jpeg(
            data,
            min_height=math.ceil(row_count / self._step),
            min_width=math.ceil(width / self._step),
            strict=row_count == height,
        )
        return pixels
