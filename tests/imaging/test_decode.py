"""Refusals that name their cause, and limits that hold before anything is decoded."""

import base64
import io
import random
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

from app.errors import TooLarge, UnsupportedImage
from app.imaging import decoder_process, formats, isolation
from app.imaging.decode import decode_image
from app.imaging.limits import MAX_BYTES
from app.imaging.photo import Photo
from tests.images import (
    build_png,
    encode_image,
    encode_with_orientation,
    forge_image_size,
    open_image,
)

pytestmark = pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
FORMATS = [name for name in formats.FORMATS if name != "HEIC"]


@pytest.fixture(scope="module")
def image(hopper):
    return open_image(hopper).resize((96, 112))


def build_png_bomb(width, height):
    """A valid black PNG of one bit a pixel."""
    return build_png((width, height), 1, 0, bytes((1 + (width + 7) // 8) * height))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"%PDF-1.7\n1 0 obj", "PDF"),
        (b"PK\x03\x04\x14\0", "ZIP"),
        (b'<?xml version="1.0"?><svg xmlns="http://www.w3.org/2000/svg"/>', "SVG"),
        (b"<!DOCTYPE html><title>404</title>", "web page"),
        (b"\0\0\0\x14ftypqt  \0\0\0\0", "video"),
        (b"\xff\x0a\x01\x02", "JPEG XL"),
        (base64.b64encode(b"\xff\xd8\xff\xe0 and so on"), "base64"),
        (b"hello", "not an image"),
        (b"\xff\xd8\xff\xe0\0\x10JF", "truncated"),
    ],
)
def test_a_refusal_names_what_the_file_is(data, cause):
    with pytest.raises(UnsupportedImage, match=cause):
        decode_image(data)


@pytest.mark.parametrize("format", ["EPS", "TGA", "ICO", "PCX"])
def test_formats_outside_the_allow_list_are_refused_though_pillow_reads_them(image, format):
    with pytest.raises(UnsupportedImage, match="Send a JPEG"):
        decode_image(encode_image(image, format))


@pytest.mark.parametrize("format", [*FORMATS, "HEIF"])
@pytest.mark.parametrize("kept_fraction", [0.3, 0.9])
def test_a_truncated_file_is_refused_as_such(image, format, kept_fraction):
    data = encode_image(image, format)
    with pytest.raises(UnsupportedImage, match="truncated"):
        decode_image(data[: int(kept_fraction * len(data))])


def test_a_path_instead_of_bytes_is_a_programming_error():
    with pytest.raises(TypeError, match="bytes of an image file"):
        decode_image("photo.jpg")


def test_the_byte_limit_is_exact(hopper):
    assert decode_image(hopper.ljust(MAX_BYTES, b"\0")).size == (512, 600)
    with pytest.raises(TooLarge, match="25 MB"):
        decode_image(hopper.ljust(MAX_BYTES + 1, b"\0"))


def test_a_108_megapixel_phone_photo_is_within_the_limit():
    assert decode_image(build_png_bomb(12_000, 9_000)).size == (12_000, 9_000)


@pytest.mark.parametrize("size", [(11_000, 10_001), (20_000, 20_000), (70_000, 20)])
def test_too_many_pixels_are_refused(size):
    with pytest.raises(TooLarge, match="110 megapixels"):
        decode_image(build_png_bomb(*size))


def test_a_jpeg_of_endless_scans_is_refused(image):
    data = encode_image(image, progressive=True)
    last_scan = data[data.rindex(b"\xff\xda") : -2]
    with pytest.raises(TooLarge, match="scans"):
        decode_image(data[:-2] + last_scan * 100 + data[-2:])


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_bombs_are_refused_under_a_memory_cap(image, tmp_path):
    (tmp_path / "PNG").write_bytes(build_png_bomb(30_000, 30_000))
    for format in ("JPEG", "GIF", "BMP", "WEBP", "PPM", "AVIF", "HEIF"):
        (tmp_path / format).write_bytes(forge_image_size(image, format, 16_000))
    program = """
import pathlib, resource, sys
from app.errors import LarkfaceError
from app.imaging.photo import Photo
resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        Photo.from_bytes(path.read_bytes())
    except LarkfaceError as error:
        print(path.name, error.code)
"""
    output = subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True)
    codes = dict(line.split() for line in output.splitlines())
    assert codes == {path.name: "too_large" for path in tmp_path.iterdir()}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("format", FORMATS)
def test_a_corrupted_file_gives_pixels_or_a_refusal(image, format, monkeypatch):
    def run_decoder_inline(data, format_name, memory_bytes):
        """The decoder process's own code, without the cost of 250 interpreter starts."""
        decoder_process.write_decoded(data, format_name, memory_bytes, stream := io.BytesIO())
        return isolation.read_decoded(io.BytesIO(stream.getvalue()), format_name)

    monkeypatch.setattr(isolation, "run_decoder", run_decoder_inline)
    clean = encode_with_orientation(image, 6, format)
    rng = random.Random(format)
    decoded = 0
    for _ in range(250):
        data = bytearray(clean)
        for _ in range(rng.randint(1, 4)):
            data[rng.randrange(rng.choice([64, 512, len(data)]))] = rng.randrange(256)
        with suppress(UnsupportedImage, TooLarge):
            photo = Photo.from_bytes(bytes(data))
            pixels = photo.read_view(photo.frame, photo.overview_step).pixels
            assert (pixels.dtype, pixels.shape[2]) == (np.uint8, 3)
            decoded += 1
    assert 0 < decoded < 250


def test_avif_under_the_general_heif_brand_is_still_read(image):
    assert (
        decode_image(encode_image(image, "AVIF").replace(b"ftypavif", b"ftypmif1")).size
        == image.size
    )


def test_a_jpeg_is_decoded_at_the_requested_scale(image):
    data = encode_image(image.resize((1001, 803)))
    assert decode_image(data, min_pixels=50_000).step == 4
    assert decode_image(data, min_pixels=0, max_step=2).image.size == (501, 402)
    assert decode_image(data).image.size == (1001, 803)


def test_transparent_pixels_become_white(image):
    hidden = image.convert("RGBA")
    hidden.putalpha(Image.new("L", image.size, 0))
    photo = Photo.from_bytes(encode_image(hidden, "PNG"))
    assert (photo.read_view(photo.frame, 1).pixels == 255).all()
