"""A region of a photo, with the transform from its pixels to the photo's."""

from typing import NamedTuple

import cv2
import numpy as np

from app.arrays import Pixels
from app.imaging.geometry import Affine, make_inverse_orientation, make_scaling

_ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


class View(NamedTuple):
    pixels: Pixels
    to_photo: Affine
    """Pixel i spans i to i + 1, here and in the photo."""

    def apply_orientation(self, mirror: bool, turns: int) -> View:
        """Flip horizontally if `mirror`, then rotate anticlockwise by `turns` x 90 degrees."""
        if not mirror and turns % 4 == 0:
            return self
        height, width = self.pixels.shape[:2]
        pixels = cv2.flip(self.pixels, 1) if mirror else self.pixels
        if turns % 4:
            pixels = cv2.rotate(pixels, _ROTATIONS[turns % 4])
        inverse = make_inverse_orientation(width, height, mirror, turns)
        return View(np.asarray(pixels, np.uint8), self.to_photo @ inverse)

    def resize_to(self, width: int, height: int) -> View:
        """Bilinear, so it aliases when downscaling by more than 2."""
        rows, columns = self.pixels.shape[:2]
        pixels = np.asarray(cv2.resize(self.pixels, (width, height)), np.uint8)
        return View(pixels, self.to_photo @ make_scaling(columns / width, rows / height))
