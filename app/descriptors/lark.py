"""Locally adaptive regression kernels: Seo and Milanfar (2011), equations 4 to 9.

Departures from the paper's text, all needed to reproduce its figures: gradients are central
differences on 0..255, the structure tensor is the patch's mean and not its sum, the squared
distance is scaled by 0.1, and the mean kernel is subtracted before projecting.
"""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from app.arrays import Floats
from app.jit import njit

DISTANCE_SCALE = 0.1
EPSILON = 1e-7
# The projection runs on tiles, and the kernels are computed for a strip that fits the L2 cache.
_TILE_PIXELS, _STRIP_TILES = 512, 5


class Basis(NamedTuple):
    mean: Floats
    """(window * window,)"""
    vectors: Floats
    """(window * window, components), by descending variance."""
    parity: Floats
    """+1 for a component that is invariant under a horizontal flip, and -1 for one it negates."""


@njit(inline="always", fastmath=True)
def _compute_negative_exp(distance: np.float32) -> np.float32:
    """exp(-distance) within 3e-6. Unlike the library's exp, a polynomial is vectorised."""
    t = min(distance, np.float32(20)) * np.float32(-1 / 32)
    y = np.float32(1 / 2) + t * (np.float32(1 / 6) + t * np.float32(1 / 24))
    y = np.float32(1) + t * (np.float32(1) + t * y)
    for _ in range(5):
        y *= y
    return y


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _compute_regularised_metric(image: Floats, width: int, patch: int) -> Floats:
    """Equations 5 to 7 on a flattened image: the rows are C11, C12 and C22 of C_reg.

    Entry i belongs to the patch whose top left gradient is one row and column past pixel i.
    Double precision, because the determinant cancels along straight edges.
    """
    size = len(image)
    count = size - (patch + 1) * (width + 1)
    metric = np.zeros((3, size + _TILE_PIXELS), np.float32)
    strip = 8 * width
    products = np.empty((3, strip + patch * (width + 1)))
    columns, tensor = np.empty(strip + patch), np.empty((3, strip))
    for start in range(0, count, strip):
        length = min(strip, count - start)
        left, right = image[start + width :], image[start + width + 2 :]
        above, below = image[start + 1 :], image[start + 2 * width + 1 :]
        for i in range(length + (patch - 1) * (width + 1)):
            dx, dy = np.float64(right[i] - left[i]), np.float64(below[i] - above[i])
            products[0, i], products[1, i], products[2, i] = dx * dx, dx * dy, dy * dy
        for entry in range(3):
            columns[:], tensor[entry] = 0, 0
            for step in range(patch):
                source = products[entry, step * width :]
                for i in range(length + patch - 1):
                    columns[i] += source[i]
            for step in range(patch):
                source = columns[step:]
                for i in range(length):
                    tensor[entry, i] += source[i]
        mean = 0.25 / (patch * patch)
        c11, c12, c22 = metric[0, start:], metric[1, start:], metric[2, start:]
        for i in range(length):
            xx, xy, yy = tensor[0, i], tensor[1, i], tensor[2, i]
            trace = np.float32(mean * (xx + yy))
            # No eigenvectors: C_reg is a multiple of I plus one of C's traceless part, and both
            # follow from the product and the sum of the singular values.
            product = np.sqrt(np.float32(mean * mean * max(xx * yy - xy * xy, 0.0)))
            total = np.sqrt(trace + np.float32(2) * product) + np.float32(1e-12)
            scale = np.sqrt(product + np.float32(EPSILON)) / (product + total + np.float32(1))
            level = scale * (np.float32(0.5) * trace + total + np.float32(1))
            skew = scale * (total + np.float32(2)) / total
            stretch = skew * np.float32(0.5 * mean * (xx - yy))
            c11[i], c12[i], c22[i] = level + stretch, skew * np.float32(mean * xy), level - stretch
    return metric


@njit(inline="always")
def _get_tap_offset(y: int, x: int, width: int, step: int, phase_length: int) -> int:
    return y % step * phase_length + y // step * width + x


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _compute_projected_kernels(
    padded: Floats, window: int, patch: int, mean: Floats, vectors: Floats, c: float, step: int
) -> Floats:
    """Opposite taps apply the same quadratic form to the metric, so each pair shares one map."""
    height, width = padded.shape
    rows, radius, pair_count = -((window + patch - height) // step), window // 2, window**2 // 2
    pixel_count, component_count = rows * width, vectors.shape[1]
    # Known only at run time: given a constant length, LLVM picks narrower vectors.
    tile = min(_TILE_PIXELS, pixel_count)
    metric = _compute_regularised_metric(padded.ravel(), width, patch)
    phase_length = (height // step + 1) * width
    if step > 1:
        # Rows that are `step` apart become neighbours, so that a tile is contiguous.
        dense, metric = metric, np.zeros((3, step * phase_length + tile), np.float32)
        for entry, y in np.ndindex(3, height):
            source = dense[entry, y * width :]
            target = metric[entry, _get_tap_offset(y, 0, width, step, phase_length) :]
            for x in range(width):
                target[x] = source[x]
    map_length = _STRIP_TILES * tile + 2 * radius * (width + 1)
    maps = np.empty(pair_count * map_length, np.float32)
    # Entries 2n and 2n + 1 are for tap n and its opposite, which reads the map a few rows later.
    starts = np.empty(2 * pair_count, np.uint64)
    weights = np.empty((component_count, 2 * pair_count), np.float32)
    for pair in range(pair_count):
        y, x = divmod(pair, window)
        starts[2 * pair] = pair * map_length
        starts[2 * pair + 1] = (
            pair * map_length + 2 * (radius - y) // step * width + 2 * (radius - x)
        )
        for component in range(component_count):
            weights[component, 2 * pair] = vectors[pair, component]
            weights[component, 2 * pair + 1] = vectors[-1 - pair, component]
    bias = np.zeros(component_count, np.float32)
    for tap, component in np.ndindex(vectors.shape):
        bias[component] += mean[tap] * vectors[tap, component]
    features = np.empty((component_count, pixel_count + tile), np.float32)
    energy, sums = np.empty(tile, np.float32), np.empty(tile, np.float32)
    steepness = np.float32(c)
    for start in range(0, pixel_count, tile):
        position = start % (_STRIP_TILES * tile)
        if position == 0:
            length = min(_STRIP_TILES, -((start - pixel_count) // tile)) * tile
            for pair in range(pair_count):
                y, x = divmod(pair, window)
                dx, dy = x - radius, y - radius
                xx, yy = np.float32(DISTANCE_SCALE * dx * dx), np.float32(DISTANCE_SCALE * dy * dy)
                xy = np.float32(DISTANCE_SCALE * 2 * dx * dy)
                first = start + _get_tap_offset(y, x, width, step, phase_length)
                c11, c12, c22 = metric[0, first:], metric[1, first:], metric[2, first:]
                out = maps[starts[2 * pair] :]
                for i in range(length + int(starts[2 * pair + 1] - starts[2 * pair])):
                    out[i] = _compute_negative_exp(xx * c11[i] + xy * c12[i] + yy * c22[i])
        k, indices = maps[position:], range(np.uint64(tile))
        # The centre tap's kernel value is 1.
        energy[:] = 1
        for pair in range(pair_count):
            near, far = starts[2 * pair], starts[2 * pair + 1]
            for i in indices:
                energy[i] += k[near + i] ** 2 + k[far + i] ** 2
        for i in indices:
            energy[i] = np.float32(1) / np.sqrt(energy[i])
        for component in range(component_count):
            sums[:] = vectors[pair_count, component]
            # Unrolled by 8: for an odd window, window * window - 1 is a multiple of 8.
            for tap in range(0, 2 * pair_count, 8):
                w, s = weights[component, tap:], starts[tap:]
                w0, w1, w2, w3, w4, w5, w6, w7 = w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]
                s0, s1, s2, s3, s4, s5, s6, s7 = s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]
                for i in indices:
                    low = w0 * k[s0 + i] + w1 * k[s1 + i] + w2 * k[s2 + i] + w3 * k[s3 + i]
                    high = w4 * k[s4 + i] + w5 * k[s5 + i] + w6 * k[s6 + i] + w7 * k[s7 + i]
                    sums[i] += low + high
            out, offset = features[component, start:], bias[component]
            for i in indices:
                value = sums[i] * energy[i] - offset
                if c > 0:
                    decay = _compute_negative_exp(abs(steepness * value))
                    size = np.float32(1) / (np.float32(1) + decay) - np.float32(0.5)
                    value = size if value > 0 else -size
                out[i] = value
    return features[:, :pixel_count]


def compute_lark_features(
    grey: Floats, basis: Basis, patch: int = 7, c: float | None = 80.0, row_step: int = 1
) -> Floats:
    """G of equation 9 at every pixel, or F of equation 8 if `c` is None: (components, rows, cols).

    `grey` is on 0..255, and is reflected at its edges. The window's size is the basis's. It and
    `patch` are odd and at least 3: a single pixel's tensor has rank one. A `row_step` of 2 gives
    only every second row.
    """
    window = round(len(basis.mean) ** 0.5)
    if window % 2 == 0 or patch % 2 == 0 or min(window, patch) < 3:
        raise ValueError(f"window={window} and patch={patch} must be odd and at least 3")
    if row_step not in (1, 2):
        raise ValueError(f"row_step={row_step} must be 1 or 2")
    margin = (window + patch) // 2
    padded: Floats = cv2.copyMakeBorder(  # type: ignore[assignment]
        grey.astype(np.float32, copy=False), margin, margin, margin, margin, cv2.BORDER_REFLECT
    )
    flat: Floats = _compute_projected_kernels(
        padded, window, patch, basis.mean, basis.vectors, c or 0.0, row_step
    )
    return flat.reshape(len(flat), -1, padded.shape[1])[:, :, : grey.shape[1]]


def mirror_features(features: Floats, basis: Basis) -> Floats:
    """The features of the left-right flipped image, without computing them again."""
    return features[..., ::-1] * basis.parity[:, None, None]


def fit_basis(
    greys: Iterable[Floats], window: int = 7, patch: int = 7, components: int = 8
) -> Basis:
    """PCA of the images' kernels and of their mirror images, so each component is even or odd."""
    taps = window * window
    identity = Basis(np.zeros(taps), np.eye(taps), np.ones(taps))
    count, total, moments = 0, np.zeros(taps), np.zeros((taps, taps))
    for grey in greys:
        kernels = (
            compute_lark_features(grey, identity, patch, None).reshape(taps, -1).astype(np.float64)
        )
        count += kernels.shape[1]
        total += kernels.sum(axis=1)
        moments += kernels @ kernels.T
    flip = np.arange(taps).reshape(window, window)[:, ::-1].ravel()
    mean = (total + total[flip]) / (2 * count)
    covariance = (moments + moments[flip][:, flip]) / (2 * count) - np.outer(mean, mean)
    vectors = np.linalg.eigh(covariance)[1][:, ::-1][:, :components]
    parity = np.sign((vectors * vectors[flip]).sum(axis=0))
    vectors = (vectors + parity * vectors[flip]) / 2
    # An eigenvector's sign is arbitrary, and would otherwise vary with the LAPACK build.
    vectors *= np.sign(np.cos(np.arange(taps)) @ vectors)
    return Basis(*(array.astype(np.float32) for array in (mean, vectors, parity)))
