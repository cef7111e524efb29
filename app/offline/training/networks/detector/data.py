"""Scenes and close-ups with model-labelled faces, written as shards."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from rich.progress import track

from app.arrays import Pixels
from app.offline.datasets import splits
from app.offline.training.networks.detector.labels import YuNetLabeller
from app.offline.training.networks.shards import Record, write_shards

MAX_FACE_COUNT = 96
"""Labels are padded to this many rows. A scene with more faces is skipped."""
SCENE_SIDE = 560
"""Scenes are stored at the area of a square of this side."""
CLOSE_UP_FACE_SIZE = 64
"""Close-ups are stored at a scale that gives their face about this size."""
WEBP_QUALITY = 72
_CLOSE_UP_LABELLING_SIDE = 128
_MIN_CENTRAL_SCORE = 0.5
_FAIRFACE_STEP = 3


def _scale_image(pixels: Pixels, scale: float) -> Pixels:
    return np.asarray(cv2.resize(pixels, None, None, scale, scale, cv2.INTER_AREA), np.uint8)


def _make_records(
    labeller: YuNetLabeller, paths: Sequence[Path], close_ups: bool
) -> Iterator[Record]:
    for path in track(paths, "Labelling faces", transient=True):
        pixels = np.asarray(Image.open(path).convert("RGB"))
        area_side = (pixels.size / 3) ** 0.5
        labelling_scale = _CLOSE_UP_LABELLING_SIDE / area_side if close_ups else 1
        faces = labeller.label_faces(_scale_image(pixels, labelling_scale))
        faces[:, :4] /= labelling_scale
        scale = SCENE_SIDE / area_side
        if close_ups:
            # A close-up is known to have a face at its centre, even where YuNet's score is low.
            offsets = np.abs(faces[:, :2] - np.divide(pixels.shape[1::-1], 2))
            central = (offsets < faces[:, 2:4] / 2).all(axis=1) & (faces[:, 5] > _MIN_CENTRAL_SCORE)
            if not central.any():
                continue
            faces[central.argmax(), 5] = 1
            scale = CLOSE_UP_FACE_SIZE / faces[central.argmax(), 2:4].prod() ** 0.5
        if len(faces) <= MAX_FACE_COUNT:
            faces[:, :4] *= min(scale, 1)
            padded = np.pad(faces, ((0, MAX_FACE_COUNT - len(faces)), (0, 0)))
            yield _scale_image(pixels, min(scale, 1)), {"faces": padded.astype(np.float32)}


def write_detector_data(
    labeller_path: Path, wider: Path, lfw: Path, fairface: Path, output_directory: Path
) -> None:
    labeller = YuNetLabeller(labeller_path)
    scenes = splits.list_wider_scenes(wider, reporting=False)
    photos = splits.split_fairface_training(fairface).network[::_FAIRFACE_STEP]
    close_ups = [photo.path for photo in photos + splits.split_lfw_training(lfw).network]
    for name, paths in (("scenes", scenes), ("close-ups", close_ups)):
        records = _make_records(labeller, paths, close_ups=paths is close_ups)
        write_shards(records, output_directory, name, WEBP_QUALITY)
