"""The 39 landmarks. Left and right are as seen in the image."""

import numpy as np

from app.arrays import Floats

# Each name with its vertex in MediaPipe's Face Mesh, which labelled the training photos.
_PAIRED = {
    "eye_outer": (33, 263),
    "eye_top": (159, 386),
    "eye_inner": (133, 362),
    "eye_bottom": (145, 374),
    "brow_outer": (70, 300),
    "brow_middle": (105, 334),
    "brow_inner": (107, 336),
    "nose_wing": (129, 358),
    "mouth_corner": (61, 291),
    "upper_lip": (39, 269),
    "lower_lip": (181, 405),
    "temple": (127, 356),
    "cheek": (93, 323),
    "jaw_angle": (58, 288),
    "jaw": (136, 365),
    "chin": (149, 378),
}
_CENTRAL = {
    "nose_root": 168,
    "nose_bridge": 195,
    "nose_tip": 4,
    "nose_base": 2,
    "upper_lip": 0,
    "lower_lip": 17,
    "chin": 152,
}

MESH_VERTICES = (
    {f"left_{name}": left for name, (left, _) in _PAIRED.items()}
    | {f"right_{name}": right for name, (_, right) in _PAIRED.items()}
    | _CENTRAL
)
NAMES = tuple(MESH_VERTICES)
INDEX = {name: index for index, name in enumerate(NAMES)}
COUNT = len(NAMES)

_SIDE_INDICES = np.arange(len(_PAIRED))
MIRROR_ORDER = np.concatenate(
    [_SIDE_INDICES + len(_SIDE_INDICES), _SIDE_INDICES, np.arange(2 * len(_SIDE_INDICES), COUNT)]
)
"""`points[MIRROR_ORDER]` reorders the points of a horizontally flipped image."""

OUTLINE = np.array([any(p in n for p in ("temple", "cheek", "jaw", "chin")) for n in NAMES])

_PREFIXES = ("left_eye", "right_eye", "nose_tip", "left_mouth", "right_mouth")
_FIVE_POINT_WEIGHTS = np.array([np.strings.startswith(NAMES, p) for p in _PREFIXES], np.float32)
_FIVE_POINT_WEIGHTS /= _FIVE_POINT_WEIGHTS.sum(axis=1, keepdims=True)


def get_five_points(points: Floats) -> Floats:
    """The eye centres, nose tip and mouth corners, left before right: (..., 5, 2)."""
    return _FIVE_POINT_WEIGHTS @ points


def measure_eye_distance(points: Floats) -> float:
    left, right = _FIVE_POINT_WEIGHTS[:2] @ points
    return float(np.hypot(*(right - left)))


def transform_points(points: Floats, affine: Floats) -> Floats:
    return points @ affine[:, :2].T + affine[:, 2]
