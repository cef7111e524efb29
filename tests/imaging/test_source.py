"""Every form of `ImageSource` decodes to the pixels that the caller has."""

import io

import numpy as np
import pytest
from PIL import Image

from app.errors import InvalidRequest, TooLarge, UnsupportedImage
from app.imaging.limits import MAX_BYTES
from app.imaging.photo import Photo
from app.imaging.source import read_image_source
from tests.images import build_png, encode_image, encode_with_orientation

PIXELS = np.random.default_rng(0).integers(0, 256, (37, 53, 3), np.uint8)
IMAGE = Image.fromarray(PIXELS)


def decode_source(source):
    photo = Photo.from_bytes(read_image_source(source))
    return photo.read_view(photo.frame, 1).pixels


@pytest.mark.parametrize("pixels", [PIXELS, PIXELS[::2, ::-1, ::-1], np.asfortranarray(PIXELS)])
def test_an_array_of_any_layout_is_lossless(pixels):
    np.testing.assert_array_equal(decode_source(pixels), pixels)


def test_a_path_gives_the_bytes_of_its_file(tmp_path):
    (path := tmp_path / "photo").write_bytes(data := encode_image(IMAGE))
    assert (
        read_image_source(path) == read_image_source(str(path)) == read_image_source(data) == data
    )
    with pytest.raises(InvalidRequest, match="cannot be read"):
        read_image_source(tmp_path / "missing")


@pytest.mark.parametrize(
    "data",
    [
        *(encode_image(IMAGE.convert(mode), "PNG") for mode in ("RGB", "L", "P")),
        encode_image(Image.fromarray(np.dstack([PIXELS, PIXELS[..., 0]])), "PNG"),
        encode_image(Image.fromarray(PIXELS[..., 0] * np.uint16(257)), "PNG"),
        encode_image(IMAGE.convert("CMYK")),
        *(encode_with_orientation(IMAGE, 5, each) for each in ("JPEG", "TIFF")),
    ],
    ids=["RGB", "grey", "palette", "alpha", "16 bits", "CMYK", "oriented JPEG", "oriented TIFF"],
)
def test_a_pillow_image_gives_the_pixels_of_its_file(data):
    np.testing.assert_array_equal(decode_source(Image.open(io.BytesIO(data))), decode_source(data))


def test_the_file_size_limit_applies_to_files_and_not_to_pixels():
    data = read_image_source(np.zeros((3000, 4000, 3), np.uint8))
    assert len(data) > MAX_BYTES and Photo.from_bytes(data).frame == (0, 0, 4000, 3000)
    with pytest.raises(TooLarge, match="25 MB"):
        Photo.from_bytes(data[:-1] + b"\0")


def test_too_many_pixels_are_refused_before_a_copy_or_a_decoding():
    unloaded = Image.open(io.BytesIO(build_png((70_000, 20), 8, 0, b"")))
    for source in (unloaded, np.broadcast_to(np.uint8(0), (60_000, 60_000, 3))):
        with pytest.raises(TooLarge, match="110 megapixels"):
            read_image_source(source)


@pytest.mark.parametrize("array", [PIXELS / 255, PIXELS[..., 0], PIXELS.T, PIXELS[:0]])
def test_an_array_that_is_not_rgb_is_refused(array):
    with pytest.raises(UnsupportedImage, match="uint8 of shape"):
        read_image_source(array)


def test_a_pillow_image_of_a_truncated_file_is_refused():
    with pytest.raises(UnsupportedImage, match="truncated"):
        read_image_source(Image.open(io.BytesIO(encode_image(IMAGE)[:-500])))


def test_another_type_is_a_programming_error():
    with pytest.raises(TypeError, match="not list"):
        read_image_source([1, 2])
