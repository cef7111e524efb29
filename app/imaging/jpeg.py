"""JPEG: decoding at a reduced scale, the cost of scans, and files with no end marker."""

import math
import random
import re
import zlib
from itertools import islice

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from app.errors import TooLarge, UnsupportedImage
from app.imaging.limits import check_size, get_stored_bytes
from app.imaging.loading import DecodedImage, MeteredReader, choose_decode_step, load_pixels
from app.imaging.orientation import read_image_orientation
from app.imaging.refusals import DAMAGED_MESSAGE

# Encoders write about ten scans. Each costs a pass over the whole image, however short it is.
MAX_SCANS = 64

_END_MARKER = b"\xff\xd9"
_SCAN_MARKER = re.compile(rb"\xff\xda\x00[\x08\x0a\x0c\x0e]")
_LONGEST_SCAN_HEADER = 16
_RESTART_MARKERS = [bytes((0xFF, 0xD0 + index)) for index in range(8)]
_ARBITRARY_SCAN_DATA = random.Random(0).randbytes(1024).replace(b"\xff", b"\x7f")
_CHECKSUM_ROWS = 64


class _JpegFile(JpegImageFile):
    """The first image of a JPEG or MPO file.

    `Image.open` also parses the MPO index and the EXIF resolution, where a few forged tags expand
    to gigabytes of Python objects.
    """

    def _read_dpi_from_exif(self) -> None:
        pass


def decode_jpeg(data: bytes, min_pixels: int, max_step: int) -> DecodedImage:
    try:
        return _decode_at_step(data, min_pixels, max_step)
    except OSError:
        if not _has_every_scan(data):
            raise
    data = data.removesuffix(_END_MARKER[:1])
    # libjpeg synthesises missing data once it sees an end marker. No data is missing if the pixels
    # are the same whatever comes between the file's last byte and that marker.
    filled = _decode_at_step(data + _make_filler(data) + _END_MARKER, min_pixels, max_step)
    expected_checksum = _compute_checksum(filled.image)
    filled.image.close()
    decoded = _decode_at_step(data + _END_MARKER, min_pixels, max_step)
    if _compute_checksum(decoded.image) != expected_checksum:
        decoded.image.close()
        raise UnsupportedImage(DAMAGED_MESSAGE)
    return decoded


def _decode_at_step(data: bytes, min_pixels: int, max_step: int) -> DecodedImage:
    image, scan_offset = _open_jpeg(data)
    size = width, height = image.size
    stored_bytes, buffer_bytes = get_stored_bytes(image.mode), 0.0
    if image.info.get("progressive") or data[scan_offset + 4] < image.layers:
        if len(_find_scans(data, scan_offset)) > MAX_SCANS:
            raise TooLarge(f"The JPEG has more than {MAX_SCANS} scans. Save it again.")
        # With several scans, libjpeg holds every 16-bit coefficient, at any scale.
        buffer_bytes = 2 * _count_samples_per_pixel(image)
    check_size(size, "JPEG", stored_bytes + buffer_bytes)
    step = choose_decode_step(width * height, min_pixels, min(max_step, width, height))
    drafted = image.draft(None, (width // step, height // step)) if step > 1 else None
    load_pixels(image, stored_bytes * math.prod(image.size) + buffer_bytes * width * height)
    step = round(width / drafted[1][2]) if drafted else 1
    return DecodedImage(image, step, size, read_image_orientation(image))


def _open_jpeg(data: bytes) -> tuple[_JpegFile, int]:
    """The image, and the offset of its first scan's marker, past any thumbnail."""
    reader = MeteredReader(data)
    image = _JpegFile(reader)
    header_end = reader.tell()
    return image, data.rindex(b"\xff\xda", max(header_end - _LONGEST_SCAN_HEADER, 0), header_end)


def _find_scans(data: bytes, offset: int) -> list[int]:
    """The offsets of the scan markers from `offset` on, up to one more than MAX_SCANS."""
    return [match.start() for match in islice(_SCAN_MARKER.finditer(data, offset), MAX_SCANS + 1)]


def _count_samples_per_pixel(image: JpegImageFile) -> float:
    _, columns, rows, _ = zip(*image.layer, strict=True)
    return float(math.sumprod(columns, rows) / (max(columns) * max(rows)))


def _has_every_scan(data: bytes) -> bool:
    """Whether the scan headers cover the last bit of all 64 coefficients of every component."""
    image, scan_offset = _open_jpeg(data)
    coefficient_count = 0
    for offset in _find_scans(data, scan_offset):
        component_count = data[offset + 4]
        first, last, bit_positions = data[offset + 5 + 2 * component_count :][:3]
        if not image.info.get("progressive"):
            coefficient_count += 64 * component_count
        elif bit_positions & 0x0F == 0:
            coefficient_count += (last - first + 1) * component_count
    return coefficient_count >= 64 * image.layers


def _make_filler(data: bytes) -> bytes:
    """Arbitrary scan data to follow `data`, and the restart marker that may be due next."""
    scan_offset = data.rindex(b"\xff\xda")
    restart_count = sum(data.count(marker, scan_offset) for marker in _RESTART_MARKERS)
    return _ARBITRARY_SCAN_DATA + _RESTART_MARKERS[restart_count % 8] + _ARBITRARY_SCAN_DATA


def _compute_checksum(image: Image.Image) -> int:
    checksum = 0
    for top in range(0, image.height, _CHECKSUM_ROWS):
        band = image.crop((0, top, image.width, top + _CHECKSUM_ROWS))
        checksum = zlib.crc32(band.tobytes(), checksum)
    return checksum
