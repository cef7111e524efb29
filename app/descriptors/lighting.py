"""Preprocessing of grey float32 images in 0..255. Results are in that range unless stated."""

from collections.abc import Callable

import cv2
import numpy as np

from app.arrays import Floats

_SATURATED_FRACTION = 0.01
CONTRAST_SIGMA, CONTRAST_FLOOR, CONTRAST_GAIN, LOG_OFFSET = 6.0, 0.05, 24.0, 4.0


def blur_image(grey: Floats, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(grey, (0, 0), sigma), np.float32)


def stretch_contrast(grey: Floats) -> Floats:
    """Stretch the contrast so that 1% of the pixels are black and 1% white."""
    ordered = np.sort(grey, axis=None)
    tail = int(_SATURATED_FRACTION * ordered.size)
    low, high = ordered[tail], ordered[-1 - tail]
    stretched: Floats = np.clip((grey - low) * (255 / max(float(high - low), 1e-3)), 0, 255)
    return stretched


def apply_wiener_filter(grey: Floats) -> Floats:
    """Matlab's `wiener2`: smooth 3 x 3 areas that vary no more than the image's average."""
    mean = np.asarray(cv2.blur(grey, (3, 3)), np.float32)
    variance = np.asarray(cv2.blur(grey * grey, (3, 3)), np.float32) - mean * mean
    noise = max(float(variance.mean()), 1e-6)
    smoothed: Floats = mean + (grey - mean) * (1 - noise / np.maximum(variance, noise))
    return smoothed


def compute_self_quotient(grey: Floats, sigma: float = 4.0) -> Floats:
    """The single-scale self-quotient image of Wang, Li and Wang, with a plain Gaussian."""
    return stretch_contrast((grey + 1) / (blur_image(grey, sigma) + 1))


def apply_tan_triggs(grey: Floats) -> Floats:
    """Tan and Triggs's chain: gamma, difference of Gaussians, contrast equalisation."""
    gamma, alpha, limit = 0.2, 0.1, 10.0
    compressed = (grey + 1) ** gamma
    band = blur_image(compressed, 1.0) - blur_image(compressed, 2.0)
    for cap in (np.inf, limit):
        band /= max(float(np.mean(np.minimum(np.abs(band), cap) ** alpha)) ** (1 / alpha), 1e-6)
    bounded: Floats = np.tanh(band / limit)
    return 127.5 * (1 + bounded)


def normalise_local_contrast(grey: Floats) -> Floats:
    """The log image with zero local mean, and a local deviation of up to `CONTRAST_GAIN`."""
    detail: Floats = np.log(grey + LOG_OFFSET)
    detail -= blur_image(detail, CONTRAST_SIGMA)
    detail /= np.sqrt(blur_image(detail * detail, CONTRAST_SIGMA)) + CONTRAST_FLOOR
    return CONTRAST_GAIN * detail


LIGHTING_NORMALISERS: dict[str, Callable[[Floats], Floats]] = {
    "none": lambda grey: grey,
    "self-quotient": compute_self_quotient,
    "tan-triggs": apply_tan_triggs,
}
