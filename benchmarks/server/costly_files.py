"""For each format, an accepted file whose decoding costs as much memory or time as is allowed."""

import io
import math
from collections.abc import Callable

import pillow_heif
from PIL import ExifTags, Image

from benchmarks.server.harness import make_photo


def _make_scene(megapixels: int, mode: str = "RGB") -> Image.Image:
    """A face so small that it is decoded again at full size, on a plain background."""
    side = math.isqrt(megapixels * 10**6) // 16 * 16
    scene = Image.new(mode, (side, side), "gray")
    scene.paste(Image.open(io.BytesIO(make_photo(side=400))), (side // 2, side // 2))
    return scene


def _encode(image: Image.Image, format_name: str, **options: object) -> bytes:
    file = io.BytesIO()
    if format_name == "HEIC":
        pillow_heif.from_pillow(image).save(file, **options)
    else:
        image.save(file, format_name, **options)
    return file.getvalue()


def _make_rotation_tag() -> bytes:
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = 6
    return tags.tobytes()


def _make_many_scans() -> bytes:
    data = _encode(_make_scene(65), "JPEG", progressive=True)
    last_scan = data[data.rindex(b"\xff\xda") : -2]
    return data[:-2] + last_scan * (64 - data.count(b"\xff\xda")) + data[-2:]


COSTLY_FILES: dict[str, Callable[[], bytes]] = {
    "baseline.jpg": lambda: _encode(_make_scene(110), "JPEG"),
    "no-end-marker.jpg": lambda: _encode(_make_scene(65), "JPEG", progressive=True)[:-2],
    "64-scans.jpg": _make_many_scans,
    "alpha.png": lambda: _encode(_make_scene(110, "RGBA"), "PNG", compress_level=1),
    "no-face.png": lambda: _encode(Image.new("RGB", (10_480, 10_480)), "PNG", compress_level=1),
    "16-bit.png": lambda: _encode(_make_scene(110, "L").convert("I;16"), "PNG", compress_level=1),
    "lossless.webp": lambda: _encode(_make_scene(28), "WEBP", lossless=True, method=0, quality=0),
    "plain.avif": lambda: _encode(_make_scene(51), "AVIF", speed=10),
    "plain.jp2": lambda: _encode(_make_scene(23), "JPEG2000"),
    "plain.gif": lambda: _encode(_make_scene(110, "L"), "GIF", optimize=False),
    "rotated.tiff": lambda: _encode(
        _make_scene(51), "TIFF", compression="tiff_adobe_deflate", exif=_make_rotation_tag()
    ),
    "rotated.heic": lambda: _encode(
        _make_scene(65),
        "HEIC",
        exif=_make_rotation_tag(),
        quality=30,
        tile_size=512,
        enc_params={"preset": "ultrafast"},
    ),
    "16-bit.ppm": lambda: b"P6 2000 2000 1023\n" + bytes(2000 * 2000 * 6),
}
