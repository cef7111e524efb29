"""The JPEG fast path gives Pillow's pixels, and leaves every unusual file to Pillow."""

import random
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import LarkfaceError
from app.imaging.baseline_jpeg import BaselineJpegRaster
from app.imaging.decode import decode_image
from app.imaging.photo import open_photo
from app.imaging.raster import PillowRaster
from app.scheduling import LARGE_LANE
from tests.images import encode_image, encode_with_orientation, forge_image_size, open_image


@pytest.fixture(scope="module")
def image(hopper):
    return open_image(hopper).resize((331, 517))


def open_with_pillow(data, max_step):
    return PillowRaster(decode_image(data, 0, max_step), partial(decode_image, data, 0))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    mode=st.sampled_from(["RGB", "L"]),
    subsampling=st.integers(0, 2),
    restart_rows=st.integers(0, 1),
    first_step=st.sampled_from([1, 2, 4, 8]),
    reads=st.lists(st.tuples(st.sampled_from([1, 2, 4, 8]), st.integers(8, 517)), max_size=4),
)
def test_any_sequence_of_reads_gives_pillows_pixels(
    image, mode, subsampling, restart_rows, first_step, reads
):
    options = {"subsampling": subsampling, "restart_marker_rows": restart_rows}
    data = encode_image(image.convert(mode), **options)
    fast = BaselineJpegRaster.from_bytes(data, 0, first_step)
    reference = open_with_pillow(data, first_step)
    for step, bottom in reads:
        region = (3, 0, image.width // step, bottom // step, step)
        pixels = fast.read_region(*region)
        assert pixels.flags.c_contiguous and pixels.flags.writeable
        np.testing.assert_array_equal(pixels, reference.read_region(*region))


def test_a_finer_decoding_stops_below_the_region(image):
    raster = BaselineJpegRaster.from_bytes(encode_image(image), 0, 4)
    raster.read_region(0, 50, 100, 100, 1)
    assert 100 < len(raster._pixels) < 150


def test_unusual_files_are_left_to_pillow(image):
    data = encode_image(image)
    for unusual in (
        encode_image(image, progressive=True),
        encode_image(image.convert("CMYK")),
        forge_image_size(image, "JPEG", 11_000),
        data[:-2],
        data[: len(data) // 2] + data[-2:],
        data[:2] + b"\xff" * 9 + data[2:],
    ):
        assert BaselineJpegRaster.from_bytes(unusual, 0, 8) is None


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_corrupted_file_that_is_accepted_gives_pillows_pixels(image):
    clean, rng = encode_with_orientation(image.resize((48, 64)), 6), random.Random(0)
    compared_count = 0
    for _ in range(1500):
        data = bytearray(clean)
        data[rng.randrange(len(data))] = rng.randrange(256)
        if fast := BaselineJpegRaster.from_bytes(bytes(data), 0, 1):
            try:
                reference = open_with_pillow(bytes(data), 1)
            except LarkfaceError:  # Pillow also parses segments that libjpeg ignores.
                continue
            assert (fast.size, fast.orientation) == (reference.size, reference.orientation)
            region = (0, 0, *fast.size, 1)
            np.testing.assert_array_equal(fast.read_region(*region), reference.read_region(*region))
            compared_count += 1
    assert compared_count > 200


def test_a_large_finer_decoding_takes_the_large_lane(image):
    with open_photo(encode_image(image.convert("L").resize((5000, 4400), 0))) as photo:
        assert not LARGE_LANE._tickets
        photo.read_view(photo.frame._replace(y=4300), 1)
        assert LARGE_LANE._tickets
