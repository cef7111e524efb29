"""Reading RGB regions of a stored image at power-of-two scales."""

from collections.abc import Callable
from typing import Protocol

import cv2
import numpy as np

from app.arrays import Pixels
from app.imaging.loading import DecodedImage
from app.imaging.orientation import UPRIGHT
from app.imaging.pixels import convert_to_rgb, estimate_white_level

# Converting a band at a time keeps a second full-size copy out of memory.
_BAND_PIXELS = 1_000_000
NO_PIXELS = np.empty((0, 0, 3), np.uint8)


class Raster(Protocol):
    size: tuple[int, int]
    """The stored width and height."""
    orientation: int

    def read_region(self, left: int, top: int, right: int, bottom: int, step: int) -> Pixels:
        """A C-contiguous region of the image downscaled by `step`, in its coordinates."""

    def close(self) -> None:
        """Free the decoded pixels now, even if a traceback still refers to this object."""


class ArrayRaster:
    """RGB pixels that are already decoded. Regions are copies."""

    def __init__(self, pixels: Pixels, orientation: int = UPRIGHT) -> None:
        self._pixels, self.orientation = pixels, orientation
        self.size = pixels.shape[1], pixels.shape[0]

    def read_region(self, left: int, top: int, right: int, bottom: int, step: int) -> Pixels:
        region = self._pixels[top * step : bottom * step, left * step : right * step]
        return region.copy() if step == 1 else downscale_pixels(region, step)

    def close(self) -> None:
        self._pixels = NO_PIXELS


class PillowRaster:
    """`decode_at` decodes the image again, at a step that is at most its argument."""

    def __init__(self, decoded: DecodedImage, decode_at: Callable[[int], DecodedImage]) -> None:
        self._decoded, self._decode_at = decoded, decode_at
        self._white_level = estimate_white_level(decoded.image)
        self.size, self.orientation = decoded.size, decoded.orientation

    def read_region(self, left: int, top: int, right: int, bottom: int, step: int) -> Pixels:
        if step < self._decoded.step:
            self.close()
            self._decoded = self._decode_at(step)
        image, factor = self._decoded.image, step // self._decoded.step
        band_rows = max(1, _BAND_PIXELS // ((right - left) * factor * factor))
        pixels = np.empty((bottom - top, right - left, 3), np.uint8)
        for row in range(top, bottom, band_rows):
            end = min(row + band_rows, bottom)
            area = (left * factor, row * factor, right * factor, end * factor)
            band = image if area == (0, 0, *image.size) else image.crop(area)
            rgb = convert_to_rgb(band, self._white_level)
            pixels[row - top : end - top] = downscale_pixels(rgb, factor)
        return pixels

    def close(self) -> None:
        self._decoded.image.close()


def downscale_pixels(pixels: Pixels, factor: int) -> Pixels:
    """The mean of each block of `factor` x `factor` pixels."""
    if factor == 1:
        return pixels
    size = (pixels.shape[1] // factor, pixels.shape[0] // factor)
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)
