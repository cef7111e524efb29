"""How often the face is found and rightly selected: `python -m benchmarks.detection --help`."""

import io
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import typer
from PIL import Image

from app.errors import LarkfaceError, NoFace
from app.faces.detector import Detector
from app.faces.face import FaceChoice
from app.faces.find import FaceFinder
from app.faces.points import get_five_points
from app.faces.tiling import detect_in_view
from app.imaging.geometry import (
    Box,
    compute_overlap,
    expand_box,
    get_box_size,
    intersect_boxes,
    measure_centre_distance,
)
from app.imaging.photo import Photo
from app.model_store.directory import SHIPPED_MODEL_DIR
from app.offline.datasets import splits
from app.offline.datasets.samples import map_in_threads
from app.offline.training.networks.detector.labels import YuNetLabeller
from benchmarks import composites

MAX_ANGLE_ERROR = 60
"""Degrees between the found eye line and the photo's own horizontal. Heads tilt, too."""
CROP_COUNT, COMPOSITE_COUNT = 1000, 200


def is_found(finder: FaceFinder, path: Path, degrees: float = 0) -> bool:
    """Whether the central face is found the right way up, in the photo rotated anticlockwise."""
    image = Image.open(path).convert("RGB").rotate(degrees, Image.Resampling.BICUBIC)
    with suppress(NoFace):
        face = finder.find_in(np.asarray(image), FaceChoice.CENTER)
        # A refused face's landmarks can be arbitrary, so the crop's quarter turn stands for them.
        left, right = get_five_points(face.landmarks)[:2] @ (1, 1j)
        direction = complex(*face.to_photo[:, 0]) if face.quality.reasons else right - left
        error = np.angle(direction * np.exp(1j * np.radians(degrees)), deg=True)
        return (
            measure_centre_distance(face.box, Box(0, 0, *image.size)) == 0
            and abs(error) < MAX_ANGLE_ERROR
        )
    return False


def label_scene(labeller: YuNetLabeller, path: Path) -> list[tuple[Box, float]]:
    faces = labeller.label_faces(np.asarray(Image.open(path).convert("RGB"))).tolist()
    return [(Box(x - w / 2, y - h / 2, w, h), score) for x, y, w, h, _, score in faces]


def check_scene(detector: Detector, path: Path, labels: list[tuple[Box, float]]) -> list[bool]:
    """For each clear face of 40 pixels or more: whether a pass at 1/2, 1/4, ... detects it."""
    photo = Photo.from_bytes(path.read_bytes())
    views = (photo.read_view(photo.frame, step) for step in (2, 4, 8, 16))
    boxes = [each.box for view in views for each in detect_in_view(view, detector)]
    expected = (box for box, score in labels if score >= 0.9 and get_box_size(box) >= 40)
    return [any(compute_overlap(box, found) > 0.5 for found in boxes) for box in expected]


def generate_empty_crops(labels: dict[Path, list[tuple[Box, float]]]) -> Iterator[bytes]:
    """Crops of 100 to 500 pixels that touch no box of YuNet's, however low its score."""
    rng, paths, count = np.random.default_rng(0), list(labels), 0
    while count < CROP_COUNT:
        path, side = paths[rng.integers(len(paths))], int(rng.integers(100, 500))
        image = Image.open(path)
        x, y = (int(rng.uniform(0, max(length - side, 0))) for length in image.size)
        crop = Box(x, y, side, side)
        if not any(
            get_box_size(intersect_boxes(crop, expand_box(box, 4))) for box, _ in labels[path]
        ):
            image.crop((x, y, x + side, y + side)).save(file := io.BytesIO(), "JPEG", quality=92)
            count += 1
            yield file.getvalue()


def is_embedded(finder: FaceFinder, data: bytes) -> bool:
    with suppress(LarkfaceError):
        return not finder.find(data).quality.reasons
    return False


def print_rate(label: str, outcomes: Iterable[bool]) -> None:
    values = list(outcomes)
    print(f"| {label} | {sum(values)} of {len(values)} | {np.mean(values):.2%} |", flush=True)


def main(lfw: Path, orl: Path, fairface: Path, wider: Path, labeller: Path) -> None:
    finder = FaceFinder(SHIPPED_MODEL_DIR)
    find = partial(is_found, finder)
    paths = [photo.path for photo in splits.list_lfw_reporting(lfw)]
    print_rate("LFW", map_in_threads(find, paths))
    angles = np.random.default_rng(0).uniform(0, 360, len(paths))
    rotated = zip(paths, angles, strict=True)
    print_rate("LFW at any angle", map_in_threads(lambda each: find(*each), rotated))
    print_rate("ORL", (find(photo.path) for photo in splits.list_subject_photos(orl)))
    groups, adults = defaultdict(list), splits.list_fairface_adults(fairface, "val")
    for photo, found in zip(adults, map_in_threads(find, [p.path for p in adults]), strict=True):
        groups[photo.group].append(found)
    print_rate("FairFace", (found for group in groups.values() for found in group))
    worst = min(groups, key=lambda group: np.mean(groups[group]))
    print_rate(f"FairFace, {worst}", groups[worst])

    yunet, detector = YuNetLabeller(labeller), Detector(SHIPPED_MODEL_DIR)
    scenes = splits.list_wider_scenes(wider, reporting=True)
    labels = {path: label_scene(yunet, path) for path in scenes}
    checked = map_in_threads(lambda path: check_scene(detector, path, labels[path]), scenes)
    print_rate("WIDER", (found for scene in checked for found in scene))
    crops = generate_empty_crops(labels)
    print_rate("Face-free crops embedded", map_in_threads(partial(is_embedded, finder), crops))

    portraits = composites.load_portraits(finder, splits.list_lfw_reporting(lfw))
    for kind in composites.KINDS:
        judge = partial(composites.judge_composite, finder, kind, portraits)
        outcomes = list(map_in_threads(judge, range(COMPOSITE_COUNT)))
        for outcome in sorted(set(outcomes)):
            print_rate(f"{kind}: {outcome}", (each == outcome for each in outcomes))


if __name__ == "__main__":
    typer.run(main)
