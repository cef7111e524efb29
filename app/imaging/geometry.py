"""Axis-aligned boxes, and the affine transforms that keep them axis-aligned.

These use plain floats, since NumPy's call overhead would dominate on so few values.
"""

import math
from typing import NamedTuple


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Affine(NamedTuple):
    """Maps (x, y) to (xx * x + xy * y + x0, yx * x + yy * y + y0)."""

    xx: float
    xy: float
    x0: float
    yx: float
    yy: float
    y0: float

    def __matmul__(self, inner: Affine) -> Affine:
        """The composition that applies `inner` first."""
        xx, xy, x0, yx, yy, y0 = self
        return Affine(
            xx * inner.xx + xy * inner.yx,
            xx * inner.xy + xy * inner.yy,
            xx * inner.x0 + xy * inner.y0 + x0,
            yx * inner.xx + yy * inner.yx,
            yx * inner.xy + yy * inner.yy,
            yx * inner.x0 + yy * inner.y0 + y0,
        )

    def invert(self) -> Affine:
        xx, xy, x0, yx, yy, y0 = self
        determinant = xx * yy - xy * yx
        xx, xy, yx, yy = yy / determinant, -xy / determinant, -yx / determinant, xx / determinant
        return Affine(xx, xy, -xx * x0 - xy * y0, yx, yy, -yx * x0 - yy * y0)

    def transform_box(self, box: Box) -> Box:
        xx, xy, x0, yx, yy, y0 = self
        x, y = xx * box.x + xy * box.y + x0, yx * box.x + yy * box.y + y0
        width, height = xx * box.width + xy * box.height, yx * box.width + yy * box.height
        return Box(min(x, x + width), min(y, y + height), abs(width), abs(height))


def make_scaling(scale_x: float, scale_y: float, x: float = 0, y: float = 0) -> Affine:
    """Scale, then translate by (`x`, `y`)."""
    return Affine(scale_x, 0, x, 0, scale_y, y)


def make_inverse_orientation(width: float, height: float, mirror: bool, turns: int) -> Affine:
    """The inverse of mirroring an image, then rotating it anticlockwise by `turns` x 90 degrees."""
    inverse_rotations = (
        (1, 0, 0, 0, 1, 0),
        (0, -1, width, 1, 0, 0),
        (-1, 0, width, 0, -1, height),
        (0, 1, 0, -1, 0, height),
    )
    inverse = Affine(*inverse_rotations[turns % 4])
    return make_scaling(-1, 1, width) @ inverse if mirror else inverse


def get_box_size(box: Box) -> float:
    """The geometric mean of the sides."""
    return math.sqrt(box.width * box.height)


def bound_ellipse(centre: complex, width: float, height: float, angle: float) -> Box:
    """The bounding box of an ellipse with these axes, rotated by `angle` radians."""
    cosine, sine = math.cos(angle), math.sin(angle)
    extent_x = math.hypot(width * cosine, height * sine)
    extent_y = math.hypot(width * sine, height * cosine)
    return Box(centre.real - extent_x / 2, centre.imag - extent_y / 2, extent_x, extent_y)


def expand_box(box: Box, margin: float) -> Box:
    return Box(box.x - margin, box.y - margin, box.width + 2 * margin, box.height + 2 * margin)


def intersect_boxes(first: Box, second: Box) -> Box:
    x, y = max(first.x, second.x), max(first.y, second.y)
    right = min(first.x + first.width, second.x + second.width)
    bottom = min(first.y + first.height, second.y + second.height)
    return Box(x, y, max(right - x, 0), max(bottom - y, 0))


def compute_overlap(first: Box, second: Box) -> float:
    """Intersection over union."""
    # Most pairs in a group photo are disjoint.
    if first.x >= second.x + second.width or second.x >= first.x + first.width:
        return 0.0
    intersection = get_box_size(intersect_boxes(first, second)) ** 2
    return intersection / (first.width * first.height + second.width * second.height - intersection)


def measure_centre_distance(box: Box, frame: Box) -> float:
    """The distance from the centre of `frame` to `box`, which is 0 if `box` contains it."""
    gap_x = abs(box.x + (box.width - frame.width) / 2) - box.width / 2
    gap_y = abs(box.y + (box.height - frame.height) / 2) - box.height / 2
    return math.hypot(max(gap_x, 0), max(gap_y, 0))


def choose_downscale_factor(length: float, limit: float) -> int:
    """The smallest power of two that divides `length` to at most `limit`."""
    return 1 << math.ceil(math.log2(max(length / limit, 1)))
