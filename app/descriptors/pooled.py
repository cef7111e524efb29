"""The maps that `lark-plus` learns from: a few dozen bytes for each 4x4 cell of a warped face."""

import cv2
import numpy as np

from app.arrays import Floats, Integers, Pixels
from app.descriptors.lark import Basis, compute_lark_features
from app.faces import align
from app.jit import njit

PATCH, COMPONENTS, STEEPNESS = 3, 12, 10.0
CELL = align.GRID_STEP
TOP = 16
"""Rows of the warped face left out: hair and hats, which tight crops lack and people change."""
ROWS, COLUMNS = (align.HEIGHT - TOP) // CELL, align.WIDTH // CELL

# Where each kind of channel starts. LARK has a positive and a negative part per component. It
# cannot tell dark-to-light from light-to-dark, so eight signed gradient orientations follow, and
# then the cell's four quarters in grey, its colour, and how far the warp moved it.
GRADIENTS = 2 * COMPONENTS
SHADES = GRADIENTS + 8
COLOURS = SHADES + 4
SHIFTS = COLOURS + 2
CHANNELS = SHIFTS + 2
NEUTRAL = 128
"""Zero, in the channels from `SHADES` on, which are signed."""

HALF_COLUMNS = COLUMNS // 2 + 2
"""Each half of the face reaches a little past the middle."""

# Adjacent rows of LARK features are highly correlated, so every second row is skipped.
_ROW_STEP = 2
_CONTRAST = 48.0
_MEAN_CELL_CENTRES = align.compute_cell_centres(align.MEAN_SHAPE)


@njit(inline="always")
def _clip_to_byte(value: float) -> np.uint8:
    return np.uint8(min(max(value + 0.5, 0.0), 255.0))


@njit(inline="always")
def _average_block(pixels: Pixels, y: int, x: int, channel: int) -> int:
    """The rounded mean of 2 x 2 pixels."""
    upper = np.int32(pixels[y, x, channel]) + pixels[y, x + 1, channel]
    return int(upper + pixels[y + 1, x, channel] + pixels[y + 1, x + 1, channel] + 2) >> 2


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _pool_cells(
    lark: Floats, grey: Floats, warped: Pixels, points: Floats, width: int, height: int
) -> Pixels:
    """`width` and `height` are of the image that holds `points`."""
    padded = np.empty((len(grey) + 2, align.WIDTH + 2), np.float32)
    for y in range(len(padded)):
        source = grey[min(max(y - 1, 0), len(grey) - 1)]
        padded[y, 0], padded[y, -1] = source[0], source[-1]
        for x in range(align.WIDTH):
            padded[y, x + 1] = source[x]
    centres = align.compute_cell_centres(points)
    to_image = align.estimate_similarity_transform(align.MEAN_SHAPE, points)
    inverse_rotation = 1 / complex(to_image[0, 0], to_image[1, 0])
    origin = complex(to_image[0, 2], to_image[1, 2])
    maps = np.empty((ROWS, COLUMNS, CHANNELS), np.uint8)
    sums = np.empty((SHADES, align.WIDTH), np.float32)
    cells = np.empty((SHADES, COLUMNS), np.float32)
    zero, root2 = np.float32(0), np.float32(2**0.5)
    for row in range(ROWS):
        sums[:] = 0
        for y in range(CELL * row // _ROW_STEP, CELL * (row + 1) // _ROW_STEP):
            for component in range(COMPONENTS):
                values = lark[component, y]
                for x in range(align.WIDTH):
                    sums[2 * component, x] += max(values[x], zero)
                    sums[2 * component + 1, x] += max(-values[x], zero)
        for y in range(CELL * row, CELL * row + CELL):
            above, level, below = padded[y], padded[y + 1], padded[y + 2]
            for x in range(align.WIDTH):
                dx, dy = level[x + 2] - level[x], below[x + 1] - above[x + 1]
                # A gradient is split between the nearest axis and the nearest diagonal.
                sums[GRADIENTS, x] += max(dx - abs(dy), zero)
                sums[GRADIENTS + 1, x] += max(-dx - abs(dy), zero)
                sums[GRADIENTS + 2, x] += max(dy - abs(dx), zero)
                sums[GRADIENTS + 3, x] += max(-dy - abs(dx), zero)
                sums[GRADIENTS + 4, x] += root2 * max(min(dx, dy), zero)
                sums[GRADIENTS + 5, x] += root2 * max(min(-dx, dy), zero)
                sums[GRADIENTS + 6, x] += root2 * max(min(dx, -dy), zero)
                sums[GRADIENTS + 7, x] += root2 * max(min(-dx, -dy), zero)
        for channel in range(SHADES):
            gain = np.float32(255**2 * _ROW_STEP / 8 if channel < GRADIENTS else 48)
            for column in range(COLUMNS):
                x = CELL * column
                total = sums[channel, x] + sums[channel, x + 1]
                total += sums[channel, x + 2] + sums[channel, x + 3]
                cells[channel, column] = min(np.sqrt(gain * total), np.float32(255))
        for column in range(COLUMNS):
            grid_row, grid_column, cell = row + TOP // CELL + 1, column + 1, maps[row, column]
            centre = complex(centres[grid_row, grid_column, 0], centres[grid_row, grid_column, 1])
            visible = np.float32(0 <= centre.real <= width - 1 and 0 <= centre.imag <= height - 1)
            for channel in range(SHADES):
                cell[channel] = np.uint8(np.int32(visible * cells[channel, column]))
            for quarter in range(4):
                y, x = CELL * row + 2 * (quarter // 2) + 1, CELL * column + 2 * (quarter % 2) + 1
                shade = padded[y, x] + padded[y, x + 1] + padded[y + 1, x] + padded[y + 1, x + 1]
                cell[SHADES + quarter] = _clip_to_byte(NEUTRAL + visible * 0.2 * shade)
            y, x = CELL * row + 1, CELL * column + 1
            red, green = _average_block(warped, y, x, 0), _average_block(warped, y, x, 1)
            blue = _average_block(warped, y, x, 2)
            colour_gain = float(visible) * 400 / (30 + red + green + blue)
            cell[COLOURS] = _clip_to_byte(NEUTRAL + colour_gain * (red - green))
            cell[COLOURS + 1] = _clip_to_byte(NEUTRAL + colour_gain * (green - blue))
            upright = (centre - origin) * inverse_rotation
            for axis, coordinate in enumerate((upright.real, upright.imag)):
                shift = coordinate - _MEAN_CELL_CENTRES[grid_row, grid_column, axis]
                cell[SHIFTS + axis] = _clip_to_byte(NEUTRAL + 6 * shift)
    return maps


@njit(cache=True, nogil=True, fastmath=True)
def _normalise_contrast(grey: Pixels) -> Floats:
    inner, total, squares = grey[-84:-12, 16:80], 0, 0
    for y in range(len(inner)):
        for x in range(inner.shape[1]):
            total += inner[y, x]
            squares += int(np.int64(inner[y, x])) ** 2
    mean = total / inner.size
    gain = _CONTRAST / (np.sqrt(max(squares / inner.size - mean**2, 0)) + 3)
    normalised: Floats = (grey.ravel() - np.float32(mean)) * np.float32(gain)
    return normalised.reshape(grey.shape)


def normalise_grey(warped: Pixels) -> Floats:
    """Grey with zero mean and a fixed contrast over the inner face."""
    grey: Floats = _normalise_contrast(
        np.asarray(cv2.cvtColor(warped, cv2.COLOR_RGB2GRAY), np.uint8)
    )
    return grey


def compute_pooled_maps(pixels: Pixels, points: Floats, basis: Basis) -> Pixels:
    """(24, 24, 40). Cells from outside the image are blank, so no two crops share an edge."""
    warped = align.warp_to_mean_shape(pixels, points)[TOP:]
    grey = normalise_grey(warped)
    lark = np.ascontiguousarray(compute_lark_features(grey, basis, PATCH, STEEPNESS, _ROW_STEP))
    maps: Pixels = _pool_cells(lark, grey, warped, points, pixels.shape[1], pixels.shape[0])
    return maps


def compute_mirror_order(basis: Basis) -> Integers:
    """The channel that each channel becomes in the mirror."""
    order = np.arange(CHANNELS)
    order[:GRADIENTS] ^= np.repeat(basis.parity < 0, 2)
    order[GRADIENTS:COLOURS] ^= np.array([1, 1, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1])
    return order


@njit(cache=True, nogil=True)
def split_halves(maps: Pixels, order: Integers) -> Pixels:
    """The left half, and the mirrored right half: (2, 24, 14, 40).

    A mirrored photo has the same two halves, so a symmetric function of them is mirror-invariant.
    """
    both = np.empty((2, ROWS, HALF_COLUMNS, CHANNELS), np.uint8)
    for row, column in np.ndindex(ROWS, HALF_COLUMNS):
        for channel in range(CHANNELS):
            both[0, row, column, channel] = maps[row, column, channel]
        for channel in range(CHANNELS):
            both[1, row, column, channel] = maps[
                row, COLUMNS - 1 - column, np.uint64(order[channel])
            ]
        both[1, row, column, SHIFTS] = min(255, 2 * NEUTRAL - both[1, row, column, SHIFTS])
    return both
