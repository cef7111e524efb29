"""Files as people save them decode to the pixels of a clean file, or get the cause named."""

import io
import random
import struct
import zlib
from contextlib import suppress

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageFile, PngImagePlugin

from app.errors import UnsupportedImage
from app.imaging.photo import Photo
from tests.images import TRANSPOSE_BY_ORIENTATION, encode_image, open_image


@pytest.fixture(scope="module")
def image(hopper):
    return open_image(hopper).resize((96, 128))


def decode_pixels(data):
    photo = Photo.from_bytes(data)
    return photo.read_view(photo.frame, 1).pixels


def measure_error(data, expected):
    return np.abs(decode_pixels(data) - np.asarray(expected.convert("RGB"), float)).mean()


@pytest.mark.parametrize("options", [{}, {"no_jp2": True}, {"tile_size": (32, 32)}])
def test_jpeg_2000_is_decoded(image, options):
    assert measure_error(encode_image(image, "JPEG2000", **options), image) == 0


@pytest.mark.parametrize(
    ("mode", "format_name"), [("P", "GIF"), ("P", "TIFF"), ("1", "TIFF"), ("LA", "JPEG2000")]
)
def test_a_decoder_process_preserves_the_mode(image, mode, format_name):
    converted = image.crop((0, 0, 93, 128)).convert(mode)
    assert measure_error(encode_image(converted, format_name), converted) == 0


def test_a_decoder_process_preserves_transparency():
    assert (decode_pixels(encode_image(Image.new("P", (9, 9)), "GIF", transparency=0)) == 255).all()


JPEG_OPTIONS = [
    {},
    {"progressive": True},
    {"restart_marker_blocks": 1},
    {"progressive": True, "restart_marker_rows": 1},
]


@pytest.mark.parametrize("options", JPEG_OPTIONS)
@pytest.mark.parametrize("missing_bytes", [1, 2])
def test_a_jpeg_with_no_end_marker_has_every_pixel(image, options, missing_bytes):
    for quality in range(30, 100, 10):
        data = encode_image(image, quality=quality, **options)
        assert (decode_pixels(data[:-missing_bytes]) == decode_pixels(data)).all()


@pytest.mark.parametrize("options", JPEG_OPTIONS)
def test_a_truncated_jpeg_is_refused_unless_no_pixel_changes(image, options):
    data = encode_image(image, **options)
    expected = decode_pixels(data)
    marker_offsets = [index for index in range(len(data) - 2) if data[index] == 0xFF]
    lengths = [*random.Random(0).sample(range(1, len(data)), 100), *marker_offsets]
    for length in [*lengths, *range(len(data) - 20, len(data))]:
        with suppress(UnsupportedImage):
            assert (decode_pixels(data[:length]) == expected).all(), length


def insert_png_chunk(data, chunk_type, content, before=b"IDAT"):
    offset, chunk = data.index(before) - 4, chunk_type + content
    return (
        data[:offset]
        + struct.pack(f">I{len(chunk)}sI", len(content), chunk, zlib.crc32(chunk))
        + data[offset:]
    )


@pytest.mark.parametrize("before", [b"IDAT", b"IEND"])
@pytest.mark.parametrize(
    ("chunk_type", "start"),
    [(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0"), (b"zTXt", b"workflow\0\0"), (b"iCCP", b"icc\0\0")],
)
def test_a_png_may_have_metadata_of_any_size(image, chunk_type, start, before):
    content = start + zlib.compress(b" " * 3_000_000, 1)
    data = insert_png_chunk(encode_image(image, "PNG"), chunk_type, content, before)
    assert measure_error(data, image) == 0


def test_png_orientation_is_read_from_hexadecimal_exif(image):
    tags, metadata = Image.Exif(), PngImagePlugin.PngInfo()
    tags[ExifTags.Base.Orientation] = 6
    text = f"\nexif\n{len(tags.tobytes())}\n{tags.tobytes().hex()}\n"
    metadata.add_text("Raw profile type exif", text, zip=True)
    assert (
        measure_error(
            encode_image(image.transpose(TRANSPOSE_BY_ORIENTATION[6]), "PNG", pnginfo=metadata),
            image,
        )
        == 0
    )


def save_with_xmp(image, format_name, xmp, **options):
    if format_name == "PNG":
        (metadata := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", xmp, zip=True)
        return encode_image(image, "PNG", pnginfo=metadata, **options)
    if format_name == "TIFF":
        return encode_image(image, "TIFF", tiffinfo={700: xmp.encode()} | options)
    return encode_image(image, format_name, xmp=xmp.encode(), **options)


@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize(
    "xmp",
    [
        '<a tiff:Orientation="6"/>',
        "<a tiff:Orientation='6'/>",
        "<tiff:Orientation>6</tiff:Orientation>",
    ],
)
def test_orientation_given_only_in_xmp_is_applied_once(image, format_name, xmp):
    assert (
        measure_error(
            save_with_xmp(image.transpose(TRANSPOSE_BY_ORIENTATION[6]), format_name, xmp), image
        )
        < 6
    )


def test_exif_orientation_overrides_xmp(image):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = 1
    data = save_with_xmp(image, "JPEG", '<a tiff:Orientation="6"/>', exif=tags.tobytes())
    assert measure_error(data, image) < 6


@pytest.mark.parametrize(
    ("white", "outlier"), [(1, 1.02), (1, 40), (255, np.nan), (255, np.inf), (65_535, -5)]
)
def test_an_outlier_does_not_set_the_white_of_a_float_tiff(image, white, outlier):
    samples = np.asarray(image.convert("L"), np.float32) * (white / 255)
    samples[0, :3] = outlier
    assert measure_error(encode_image(Image.fromarray(samples), "TIFF"), image.convert("L")) < 1


def test_a_float_colour_tiff_is_refused_with_the_cause(image):
    tifffile.imwrite(file := io.BytesIO(), np.asarray(image, np.float32) / 255, photometric="rgb")
    with pytest.raises(UnsupportedImage, match="floating-point"):
        decode_pixels(file.getvalue())


@pytest.mark.parametrize("max_value", [127, 1023, 65_535])
@pytest.mark.parametrize(("magic", "mode"), [(b"P5", "L"), (b"P6", "RGB")])
def test_netpbm_of_any_depth_needs_no_python_loop(image, monkeypatch, magic, mode, max_value):
    monkeypatch.delattr(ImageFile.PyDecoder, "set_as_raw")
    expected = image.convert(mode)
    samples = (np.asarray(expected) * (max_value / 255)).round()
    content = samples.astype(">u2" if max_value > 255 else "u1").tobytes()
    data = b"%s %d %d %d\n%s" % (magic, *image.size, max_value, content)
    assert measure_error(data, expected) < 1
    with pytest.raises(UnsupportedImage, match="truncated"):
        decode_pixels(data[:-1])


def test_plain_text_netpbm_is_decoded():
    assert decode_pixels(b"P2 2 1 15\n0 15\n").tolist() == [[[0] * 3, [255] * 3]]
