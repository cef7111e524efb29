"""PNG: separating the chunks that hold pixels from metadata, which may be of any size."""

import zlib
from collections.abc import Iterator
from contextlib import suppress

from app.imaging.loading import MAX_READ_COUNT, make_segment_limit_error
from app.imaging.orientation import MAX_EXIF_BYTES, read_orientation

# Orientation is looked for in this much of the XMP packet.
MAX_XMP_BYTES = 16_000_000

_SIGNATURE_LENGTH = 8
# Without its animation chunks, an animated PNG is its default image, and takes no second canvas.
_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")
_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
_XMP_KEYWORD = b"XML:com.adobe.xmp"
# ImageMagick's form of EXIF: three lines of header, then hexadecimal.
_HEX_EXIF_KEYWORD = b"Raw profile type exif"


def strip_png_metadata(data: bytes) -> tuple[bytes, int]:
    """The file with only the chunks that its pixels need, and its orientation.

    Pillow refuses a file in which a text chunk or a colour profile expands to over 1 MB.
    """
    kept = [memoryview(data)[:_SIGNATURE_LENGTH]]
    text_chunks: dict[bytes, tuple[bytes, memoryview]] = {}
    exif = None
    for chunk_type, chunk in _split_chunks(data):
        content = chunk[8:-4]
        if chunk_type in _PIXEL_CHUNKS:
            kept.append(chunk)
        elif chunk_type == b"eXIf":
            exif = bytes(content[:MAX_EXIF_BYTES])
        elif chunk_type in _TEXT_CHUNKS:
            keyword = bytes(content[:80]).partition(b"\0")[0]
            text_chunks[keyword] = chunk_type, content[len(keyword) + 1 :]
    xmp = None
    with suppress(ValueError, IndexError, zlib.error):
        if _XMP_KEYWORD in text_chunks:
            xmp = _read_text(*text_chunks[_XMP_KEYWORD], MAX_XMP_BYTES)
    with suppress(ValueError, IndexError, zlib.error):
        if exif is None and _HEX_EXIF_KEYWORD in text_chunks:
            text = _read_text(*text_chunks[_HEX_EXIF_KEYWORD], 2 * MAX_EXIF_BYTES)
            digits = text.split(b"\n", 3)[3].replace(b"\n", b"")
            exif = bytes.fromhex(digits[: len(digits) // 2 * 2])
    return b"".join(kept), read_orientation(exif, xmp)


def _split_chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """The type of each chunk, and its bytes from the length to the checksum."""
    view, start = memoryview(data), _SIGNATURE_LENGTH
    # Pillow reads each chunk in three calls.
    for _ in range(MAX_READ_COUNT // 3):
        chunk_type = data[start + 4 : start + 8]
        end = start + 12 + int.from_bytes(data[start : start + 4])
        yield chunk_type, view[start:end]
        if chunk_type == b"IEND" or end >= len(data):
            return
        start = end
    raise make_segment_limit_error()


def _read_text(chunk_type: bytes, content: memoryview, max_bytes: int) -> bytes:
    """The first `max_bytes` of a text chunk, from the `content` after its keyword."""
    text, is_compressed = bytes(content[:max_bytes]), chunk_type == b"zTXt"
    if chunk_type == b"iTXt":
        is_compressed, text = bool(text[0]), text[2:].split(b"\0", 2)[2]
    elif is_compressed:
        text = text[1:]
    return zlib.decompressobj().decompress(text, max_bytes) if is_compressed else text
