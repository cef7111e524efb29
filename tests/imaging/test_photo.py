"""A view holds the pixels of the upright photo at the position that `to_photo` gives."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from app.imaging.geometry import Box
from app.imaging.photo import Photo
from tests.images import encode_image, encode_with_orientation, open_image

NOISE = np.random.default_rng(0).integers(0, 256, (37, 53, 3), np.uint8)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    orientation=st.integers(1, 8),
    turns=st.integers(0, 3),
    step=st.sampled_from([1, 2, 4]),
    corner=st.tuples(st.floats(-70, 70), st.floats(-70, 70)),
    size=st.tuples(st.floats(0, 90), st.floats(0, 90)),
)
def test_a_view_averages_the_pixels_that_it_maps_to(orientation, turns, step, corner, size):
    photo = Photo.from_bytes(encode_with_orientation(Image.fromarray(NOISE), orientation, "PNG"))
    view = photo.read_view(Box(*corner, *size), step, turns)
    rows, columns = view.pixels.shape[:2]
    x, y, width, height = map(round, view.to_photo.transform_box(Box(0, 0, columns, rows)))
    covered = np.rot90(NOISE[y : y + height, x : x + width], turns)
    expected = covered.reshape(rows, step, columns, step, 3).mean(axis=(1, 3))
    assert np.abs(view.pixels - expected).max() <= 1


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_format_is_shown_upright_exactly_once(hopper, format, orientation):
    upright = open_image(hopper).resize((96, 128))
    photo = Photo.from_bytes(encode_with_orientation(upright, orientation, format))
    assert photo.frame == (0, 0, 96, 128)
    assert np.abs(photo.read_view(photo.frame, 1).pixels - np.asarray(upright, float)).mean() < 6


@pytest.mark.parametrize("format", ["JPEG", "BMP"])
@pytest.mark.parametrize("step", [1, 2, 4, 8])
def test_a_large_photo_gives_the_same_view_at_any_decoding_scale(hopper, format, step):
    large = open_image(hopper).resize((2203, 2405))
    view = Photo.from_bytes(encode_image(large, format)).read_view(Box(640, 480, 1200, 1600), step)
    expected = np.asarray(large.crop((640, 480, 1840, 2080)).reduce(step), float)
    assert np.abs(view.pixels - expected).mean() < 2


def test_damaged_metadata_is_ignored(hopper):
    photo = Photo.from_bytes(encode_image(open_image(hopper), exif=b"Exif\0\0not a TIFF header"))
    assert photo.frame == (0, 0, 512, 600)


def test_a_view_of_an_array_is_a_copy_of_its_pixels():
    pixels = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)
    photo = Photo.from_pixels(pixels)
    view = photo.read_view(photo.frame, 1).pixels
    assert np.array_equal(view, pixels) and not np.shares_memory(view, pixels)
