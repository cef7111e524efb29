"""A photo that is decoded lazily, at the coarsest scale that its views need."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Self

import numpy as np

from app.arrays import Pixels
from app.imaging.baseline_jpeg import BaselineJpegRaster
from app.imaging.decode import decode_image, decode_jpeg_again
from app.imaging.geometry import Box, make_inverse_orientation, make_scaling
from app.imaging.loading import choose_decode_step
from app.imaging.orientation import get_orientation_steps
from app.imaging.raster import ArrayRaster, PillowRaster, Raster, downscale_pixels
from app.imaging.view import View
from app.scheduling import raise_if_cancelled, schedule_step

# A 12 megapixel photo becomes 1000 x 750, where the face of a portrait needs no second decoding.
OVERVIEW_PIXELS = 300_000
COARSEST_OVERVIEW_STEP = 8


class Photo:
    """Views of the upright photo. A step is photo pixels per view pixel, and a power of two."""

    def __init__(self, raster: Raster) -> None:
        self._raster = raster
        self._mirror, self._turns = get_orientation_steps(raster.orientation)
        width, height = raster.size
        self._to_stored = make_inverse_orientation(width, height, self._mirror, self._turns)
        self._from_stored = self._to_stored.invert()
        self.frame = Box(0, 0, *((height, width) if self._turns % 2 else (width, height)))
        max_step = min(COARSEST_OVERVIEW_STEP, width, height)
        self.overview_step = choose_decode_step(width * height, OVERVIEW_PIXELS, max_step)
        self._levels: dict[int, Pixels] = {}

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        scale_limits = OVERVIEW_PIXELS, COARSEST_OVERVIEW_STEP
        if raster := BaselineJpegRaster.from_bytes(data, *scale_limits):
            return cls(raster)
        decoded = decode_image(data, *scale_limits)
        if isinstance(decoded, ArrayRaster):
            return cls(decoded)
        return cls(PillowRaster(decoded, partial(decode_jpeg_again, data)))

    @classmethod
    def from_pixels(cls, pixels: Pixels) -> Self:
        return cls(ArrayRaster(pixels))

    def close(self) -> None:
        self._raster.close()
        self._levels.clear()

    def read_view(self, box: Box, step: int, turns: int = 0) -> View:
        """`box` clipped to the photo, downscaled by `step`, and rotated anticlockwise by `turns`.

        The averaged blocks lie on a fixed grid, so pixel values do not depend on `box`.
        """
        raise_if_cancelled()
        stored = self._to_stored.transform_box(box)
        width, height = self._raster.size
        left, right = _cover_interval(stored.x / step, stored.width / step, width // step)
        top, bottom = _cover_interval(stored.y / step, stored.height / step, height // step)
        if step >= self.overview_step:
            pixels = np.ascontiguousarray(self._get_pyramid_level(step)[top:bottom, left:right])
        else:
            pixels = self._raster.read_region(left, top, right, bottom, step)
        to_photo = self._from_stored @ make_scaling(step, step, left * step, top * step)
        return View(pixels, to_photo).apply_orientation(self._mirror, self._turns + turns)

    def _get_pyramid_level(self, step: int) -> Pixels:
        if step not in self._levels:
            columns, rows = (side // step for side in self._raster.size)
            if step == self.overview_step:
                self._levels[step] = self._raster.read_region(0, 0, columns, rows, step)
            else:
                finer = self._get_pyramid_level(step // 2)
                self._levels[step] = downscale_pixels(finer[: 2 * rows, : 2 * columns], 2)
        return self._levels[step]


@contextmanager
def open_photo(data: bytes) -> Iterator[Photo]:
    """The photo in an image file. Serialises large images to bound peak memory."""
    with schedule_step(), closing(Photo.from_bytes(data)) as photo:
        yield photo


def _cover_interval(start: float, length: float, limit: int) -> tuple[int, int]:
    """The non-empty integer range within 0 to `limit` that covers the interval."""
    first = min(max(math.floor(start), 0), limit - 1)
    return first, min(max(math.ceil(start + length), first + 1), limit)
