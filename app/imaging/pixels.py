"""Conversion of a decoded image in any Pillow mode to 8-bit RGB."""

import math

import cv2
import numpy as np
from PIL import Image

from app.arrays import Pixels

_WHITE_LEVELS = (1, 255, 1023, 4095, 65_535)
_SAMPLE_PIXELS = 250_000
# Float samples overshoot their nominal white after resampling, and in highlights.
_FLOAT_PERCENTILE = 99
_FLOAT_OVERSHOOT = 1.25
# A float image that is darker than this fraction of a nominal white is scaled by its own peak.
_FLOAT_MIN_FRACTION = 1 / 8


def estimate_white_level(image: Image.Image) -> float:
    """The sample value of white. Cameras often store 10 or 12 bits in 16."""
    if not _has_high_bit_depth(image):
        return 255
    # A subsample, since an array of the whole image would double its memory.
    step = math.ceil(math.sqrt(image.width * image.height / _SAMPLE_PIXELS))
    size = (math.ceil(image.width / step), math.ceil(image.height / step))
    samples = np.asarray(image.resize(size, Image.Resampling.NEAREST))
    if image.mode != "F":
        peak = float(samples.max())
        return next((level for level in _WHITE_LEVELS if peak <= level), peak)
    finite = samples[np.isfinite(samples)]
    peak = float(np.percentile(finite, _FLOAT_PERCENTILE, method="lower")) if finite.size else 0
    level = next((level for level in _WHITE_LEVELS if peak <= _FLOAT_OVERSHOOT * level), peak)
    return level if level == 1 or peak >= _FLOAT_MIN_FRACTION * level else peak


def convert_to_rgb(image: Image.Image, white: float) -> Pixels:
    """8-bit RGB, composited over white. `white` is the result of `estimate_white_level`."""
    if _has_high_bit_depth(image):
        # Pillow's own conversion clips at 255, which turns a 16-bit photo white.
        grey = np.nan_to_num(np.asarray(image, np.float32)).clip(0, white) * (255 / white)
        image = Image.fromarray(grey.round().astype(np.uint8))
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    # Pillow holds four bytes a pixel, and drops the fourth much more slowly than OpenCV does.
    padded = (image if image.mode == "RGB" else image.convert("RGB")).tobytes("raw", "RGBX")
    pixels = np.frombuffer(padded, np.uint8).reshape(image.height, image.width, 4)
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB), np.uint8)


def _has_high_bit_depth(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))
