"""The correlation of two faces' thumbnails, which takes about 10 microseconds."""

import numpy as np

from app.arrays import Floats, Pixels
from app.faces.align import MEAN_SHAPE, estimate_similarity_transform
from app.jit import njit

THUMBNAIL_SIDE = 12
"""In cells of 2 x 2 samples."""
# The inner face in the thumbnail's samples, symmetric about the face's axis.
_THUMBNAIL_SHAPE: Floats = (
    (MEAN_SHAPE - np.array((47.5, 60), np.float32)) * 0.35 + THUMBNAIL_SIDE - 0.5
)


@njit(cache=True, nogil=True, fastmath=True)
def _sample_thumbnail(pixels: Pixels, points: Floats) -> Floats:
    """The aligned inner face's luma, by nearest-neighbour sampling with a replicated border."""
    affine = estimate_similarity_transform(_THUMBNAIL_SHAPE, points)
    thumbnail = np.zeros((THUMBNAIL_SIDE, THUMBNAIL_SIDE), np.float32)
    height, width = pixels.shape[:2]
    for row in range(2 * THUMBNAIL_SIDE):
        for column in range(2 * THUMBNAIL_SIDE):
            x = affine[0, 0] * column + affine[0, 1] * row + affine[0, 2]
            y = affine[1, 0] * column + affine[1, 1] * row + affine[1, 2]
            pixel = pixels[min(max(round(y), 0), height - 1), min(max(round(x), 0), width - 1)]
            thumbnail[row // 2, column // 2] += 0.3 * pixel[0] + 0.59 * pixel[1] + 0.11 * pixel[2]
    return thumbnail


@njit(cache=True, nogil=True, fastmath=True)
def correlate_thumbnails(
    first_pixels: Pixels, first_points: Floats, second_pixels: Pixels, second_points: Floats
) -> tuple[float, float]:
    """The correlation of the thumbnails' gradients, and the same with one thumbnail mirrored."""
    first = _sample_thumbnail(first_pixels, first_points)
    second = _sample_thumbnail(second_pixels, second_points)
    mirror = second[:, ::-1]
    direct = mirrored = first_energy = second_energy = 0.0
    for y in range(THUMBNAIL_SIDE - 1):
        for x in range(THUMBNAIL_SIDE - 1):
            for dx in range(2):  # The two diagonals, which mirroring exchanges.
                start, end = (y, x + dx), (y + 1, x + 1 - dx)
                gradient, other = first[end] - first[start], second[end] - second[start]
                direct += gradient * other
                mirrored += gradient * (mirror[end] - mirror[start])
                first_energy += gradient**2
                second_energy += other**2
    norm = np.sqrt(first_energy * second_energy) + 1e-9
    return direct / norm, mirrored / norm
