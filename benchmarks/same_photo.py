"""The error rates and cost of `same_photo`: `python -m benchmarks.same_photo LFW ORL`."""

import io
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations
from pathlib import Path

import numpy as np
import typer
from numpy.random import Generator
from PIL import Image, ImageOps

from app.errors import LarkfaceError
from app.faces.crop import encode_face_crop
from app.faces.face import Face, FaceChoice
from app.faces.find import FaceFinder
from app.faces.same_photo import is_same_photo
from app.imaging.geometry import Box
from app.model_store.directory import SHIPPED_MODEL_DIR
from app.offline.datasets import splits
from benchmarks.composites import make_id_card
from benchmarks.detection import print_rate

SCALE_RANGE, JPEG_QUALITY_RANGE = (0.5, 2), (40, 96)
MAX_PHOTOS_PER_SUBJECT, COPY_COUNT = 10, 400
FILTERS = (Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS)


def encode_jpeg(image: Image.Image, quality: int) -> bytes:
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return file.getvalue()


def make_copy(image: Image.Image, box: Box, rng: Generator) -> Image.Image:
    """Crop each side at 0 to 60% of the size of the face's `box` outside it, and rescale."""
    margins = rng.uniform(0, 0.6, 4) * (-box.width, -box.height, box.width, box.height)
    edges = np.add((box.x, box.y, box.x + box.width, box.y + box.height), margins)
    crop = image.crop(edges.clip(0, 2 * image.size).round().tolist())
    scale = np.exp(rng.uniform(*np.log(SCALE_RANGE)))
    return crop.resize([round(scale * side) for side in crop.size], FILTERS[rng.integers(3)])


def find_usable_face(finder: FaceFinder, data: bytes, choice: FaceChoice) -> Face | None:
    with suppress(LarkfaceError):
        face = finder.find(data, choice)
        return None if face.quality.reasons else face
    return None


def generate_copy_pairs(
    finder: FaceFinder, paths: list[Path], has_cards: bool
) -> Iterator[tuple[str, Face, Face]]:
    """The kind, probe and reference of each pair in which both pass the quality gate."""
    for seed, path in enumerate(paths):
        rng = np.random.default_rng(seed)
        originals = {"copy": (path.read_bytes(), FaceChoice.CENTER)}
        if has_cards:
            card, _ = make_id_card([Image.open(path).convert("RGB")], rng)
            originals["portrait of an ID card"] = encode_jpeg(card, 85), FaceChoice.AUTO
        for kind, (data, choice) in originals.items():
            if not (reference := find_usable_face(finder, data, choice)):
                continue
            copy = make_copy(Image.open(io.BytesIO(data)), reference.box, rng)
            quality = int(rng.integers(*JPEG_QUALITY_RANGE))
            if probe := find_usable_face(finder, encode_jpeg(copy, quality), FaceChoice.CENTER):
                yield kind, probe, reference
                stored = finder.find_in_crop(encode_face_crop(reference))
                yield f"{kind}, against the stored crop", probe, stored
            mirrored = encode_jpeg(ImageOps.mirror(copy), quality)
            if kind == "copy" and (probe := find_usable_face(finder, mirrored, FaceChoice.CENTER)):
                yield "mirrored copy", probe, reference


def generate_genuine_pairs(
    finder: FaceFinder, photos: list[splits.Photo]
) -> Iterator[tuple[Face, Face]]:
    """Every pair of usable photos of one subject."""
    paths_by_subject = defaultdict(list)
    for photo in splits.limit_per_subject(photos, MAX_PHOTOS_PER_SUBJECT):
        paths_by_subject[photo.subject].append(photo.path)
    for paths in paths_by_subject.values():
        if len(paths) > 1:
            faces = (find_usable_face(finder, p.read_bytes(), FaceChoice.CENTER) for p in paths)
            yield from combinations(filter(None, faces), 2)


def main(lfw: Path, orl: Path) -> None:
    finder = FaceFinder(SHIPPED_MODEL_DIR)
    lfw_photos, orl_photos = splits.list_lfw_reporting(lfw), splits.list_subject_photos(orl)
    for name, photos, copied in (
        ("LFW", lfw_photos, splits.limit_per_subject(lfw_photos, 1)),
        ("ORL", orl_photos, orl_photos),
    ):
        outcomes = defaultdict(list)
        paths = [photo.path for photo in copied[:COPY_COUNT]]
        for kind, probe, reference in generate_copy_pairs(finder, paths, has_cards=name == "LFW"):
            outcomes[kind].append(is_same_photo(probe, reference))
        seconds = []
        for pair in generate_genuine_pairs(finder, photos):
            start = time.process_time()
            outcomes["different photos of one person"].append(is_same_photo(*pair))
            seconds.append(time.process_time() - start)
        for kind, values in outcomes.items():
            print_rate(f"{name}, {kind}", values)
        mean, median = 1000 * np.mean(seconds), 1000 * np.median(seconds)
        print(f"{name}, CPU ms on different photos: mean {mean:.3f}, median {median:.3f}")


if __name__ == "__main__":
    typer.run(main)
