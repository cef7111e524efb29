"""Detection in a view of any size, in tiles that bound the network's memory."""

import math
from collections.abc import Iterator

from app.faces.detector import SIDE_MULTIPLE, Detection, Detector
from app.imaging.geometry import Box
from app.imaging.view import View

TILE_SIDE = 640
TILE_OVERLAP = 80


def detect_in_view(view: View, detector: Detector) -> Iterator[Detection]:
    """Boxes in the photo, with angles in the view. A face in two tiles is yielded twice."""
    height, width = view.pixels.shape[:2]
    for top, bottom in _split_into_tiles(height):
        for left, right in _split_into_tiles(width):
            for detection in detector.detect_faces(view.pixels[top:bottom, left:right]):
                x, y, *size = detection.box
                box = Box(x + left, y + top, *size)
                is_within_columns = _is_within_tile(box.x, box.width, left, right, width)
                if is_within_columns and _is_within_tile(box.y, box.height, top, bottom, height):
                    yield detection._replace(box=view.to_photo.transform_box(box))


def _split_into_tiles(length: int) -> list[tuple[int, int]]:
    count = max(1, math.ceil((length - TILE_OVERLAP) / (TILE_SIDE - TILE_OVERLAP)))
    advance = SIDE_MULTIPLE * math.ceil((length - TILE_OVERLAP) / count / SIDE_MULTIPLE)
    return [(i * advance, min((i + 1) * advance + TILE_OVERLAP, length)) for i in range(count)]


def _is_within_tile(start: float, length: float, tile_start: int, tile_end: int, end: int) -> bool:
    """Whether no seam cuts a box. The next tile or a coarser pass detects such a face."""
    clear_before = tile_start == 0 or start > tile_start + 1
    clear_after = tile_end == end or start + length < tile_end - 1
    return clear_before and clear_after
