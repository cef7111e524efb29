"""Builders of image files for tests."""

import io
import struct
import zlib

import pillow_heif
from PIL import ExifTags, Image

Transpose = Image.Transpose

# How a camera stores an upright scene under each EXIF orientation.
TRANSPOSE_BY_ORIENTATION = {
    2: Transpose.FLIP_LEFT_RIGHT,
    3: Transpose.ROTATE_180,
    4: Transpose.FLIP_TOP_BOTTOM,
    5: Transpose.TRANSPOSE,
    6: Transpose.ROTATE_90,
    7: Transpose.TRANSVERSE,
    8: Transpose.ROTATE_270,
}


def open_image(data):
    return Image.open(io.BytesIO(data)).convert("RGB")


def encode_image(image, format="JPEG", **options):
    file = io.BytesIO()
    if format == "HEIF":
        options = {"quality": 80, "enc_params": {"preset": "ultrafast"}} | options
        pillow_heif.from_pillow(image).save(file, **options)
    else:
        image.save(file, format, **({"quality": 92} if format == "JPEG" else {}) | options)
    return file.getvalue()


def build_png(size, bits, colour_type, rows):
    """A PNG that Pillow cannot write, or could not hold in memory."""
    header = b"IHDR" + struct.pack(">IIBBBBB", *size, bits, colour_type, 0, 0, 0)
    chunks = (header, b"IDAT" + zlib.compress(rows, 1), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks
    )


def forge_image_size(image, format, side):
    """A small file whose header claims a huge size."""
    data = bytearray(encode_image(image, format))
    if format == "JPEG":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, side, side)
    elif format == "GIF":
        struct.pack_into("<HH", data, 6, side, side)
    elif format == "BMP":
        struct.pack_into("<II", data, 18, side, side)
    elif format == "WEBP":
        struct.pack_into("<HH", data, 26, side, side)
    elif format == "PPM":
        data = data.replace(b"%d %d" % image.size, b"%d %d" % (side, side), 1)
    elif format == "JPEG2000":
        struct.pack_into(">II", data, data.index(b"ihdr") + 4, side, side)
    elif format == "TIFF":
        for tag in (256, 257):
            struct.pack_into("<I", data, data.index(struct.pack("<HHI", tag, 4, 1)) + 8, side)
    else:
        struct.pack_into(">II", data, data.index(b"ispe") + 8, side, side)
    return bytes(data)


def encode_with_orientation(image, orientation, format="JPEG"):
    """A file that shows `image` only if its orientation tag is obeyed."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = (
        image.transpose(TRANSPOSE_BY_ORIENTATION[orientation]) if orientation > 1 else image.copy()
    )
    return encode_image(stored, format, exif=exif.tobytes())


def compose_scene(size, *placements, background="#8a9199"):
    """A plain canvas with each (image, scale, (x, y)) pasted on it."""
    canvas = Image.new("RGB", size, background)
    for image, scale, corner in placements:
        canvas.paste(
            image.resize((round(image.width * scale), round(image.height * scale))), corner
        )
    return canvas
