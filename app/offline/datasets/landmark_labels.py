"""Training faces with landmarks that MediaPipe Face Mesh labelled."""

import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from rich.progress import track

from app.arrays import Floats, Pixels
from app.errors import NoFace
from app.faces.align import measure_face_scale
from app.faces.face import FaceChoice
from app.faces.find import FaceFinder
from app.faces.points import INDEX, MESH_VERTICES, measure_eye_distance
from app.offline.augmentation.degradations import clip_to_pixels
from app.offline.datasets.splits import Photo

_SCRIPT = Path(__file__).with_name("face_mesh_script.py")
# Slightly above the warped face's resolution, and small enough for fast augmentation.
_CROP_SCALE = 1.12
_CROP_RADIUS = 76


@dataclass(frozen=True)
class LabelledFace:
    pixels: Pixels
    points: Floats
    yaw: float
    pitch: float
    group: str


def run_face_mesh(photos: list[Photo]) -> Floats:
    """(photos, 39, 3), NaN where Face Mesh found no face. Needs `uv` on the path."""
    with tempfile.TemporaryDirectory() as directory:
        list_path, output_path = Path(directory, "paths.txt"), Path(directory, "meshes.npy")
        list_path.write_text("\n".join(str(photo.path) for photo in photos), encoding="utf-8")
        subprocess.run(["uv", "run", "--script", _SCRIPT, list_path, output_path], check=True)
        meshes: Floats = np.load(output_path)[:, list(MESH_VERTICES.values())]
    return meshes


def _measure_depth_angle(mesh: Floats, start: str, end: str) -> float:
    x, y, z = mesh[INDEX[end]] - mesh[INDEX[start]]
    return float(np.degrees(np.arctan2(z, np.hypot(x, y))))


def crop_training_face(pixels: Pixels, points: Floats) -> tuple[Pixels, Floats]:
    """The region around `points`, downscaled to at most `_CROP_SCALE`, and `points` within it."""
    factor = min(1, _CROP_SCALE / measure_face_scale(points))
    pixels = clip_to_pixels(cv2.resize(pixels, None, None, factor, factor, cv2.INTER_AREA))
    points = (points + 0.5) * factor - 0.5
    x, y = points.mean(axis=0).astype(int)
    left, top = max(0, x - _CROP_RADIUS), max(0, y - _CROP_RADIUS - 8)
    crop = pixels[top : y + _CROP_RADIUS - 8, left : x + _CROP_RADIUS].copy()
    return crop, (points - (left, top)).astype(np.float32)


def load_labelled_faces(photos: list[Photo]) -> list[LabelledFace]:
    """The faces that have labels, cropped."""
    faces = []
    labelled = list(zip(photos, run_face_mesh(photos), strict=True))
    for source, mesh in track(labelled, "Reading faces"):
        if np.isnan(mesh).any():
            continue
        photo = np.asarray(Image.open(source.path).convert("RGB"))
        faces.append(
            LabelledFace(
                *crop_training_face(photo, mesh[:, :2]),
                yaw=_measure_depth_angle(mesh, "left_temple", "right_temple"),
                pitch=_measure_depth_angle(mesh, "nose_root", "chin"),
                group=source.group,
            )
        )
    return faces


def measure_landmark_error(finder: FaceFinder, photos: list[Photo]) -> float:
    """The mean distance of served landmarks from their labels, in eye distances."""
    errors = []
    for photo, mesh in zip(photos, run_face_mesh(photos)[..., :2], strict=True):
        if not np.isnan(mesh).any():
            with suppress(NoFace):
                landmarks = finder.find(photo.path.read_bytes(), FaceChoice.CENTER).landmarks
                distances = np.linalg.norm(landmarks - mesh, axis=1)
                errors.append(distances.mean() / measure_eye_distance(mesh))
    return float(np.mean(errors))
