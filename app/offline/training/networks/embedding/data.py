"""Face crops for distillation, with landmarks from the served model, as shards."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from app.faces.find import FaceFinder
from app.faces.points import INDEX
from app.offline.datasets import splits
from app.offline.datasets.landmark_labels import LabelledFace, crop_training_face
from app.offline.datasets.samples import Sample, find_samples
from app.offline.training.networks.shards import Record, read_shards, write_shards

WEBP_QUALITY = 92
MAX_YAW_DEGREES = 55
VALIDATION_PHOTOS_PER_SUBJECT = 3


def _make_records(samples: Iterable[Sample]) -> Iterator[Record]:
    for sample in samples:
        face, measures = sample.face, sample.face.quality.measures
        if measures["yaw_degrees"] >= MAX_YAW_DEGREES or "unusual" in face.quality.reasons:
            continue
        pixels, points = crop_training_face(face.pixels, face.points)
        cheeks = points[[INDEX["left_cheek"], INDEX["right_cheek"]], 0].mean()
        yield (
            pixels,
            {
                "points": points.astype(np.float16),
                "yaw": np.copysign(measures["yaw_degrees"], points[INDEX["nose_tip"], 0] - cheeks),
                "group": sample.group,
                "subject": sample.subject or "",
            },
        )


def write_embedding_data(
    model_dir: Path, lfw: Path, fairface: Path, output_directory: Path
) -> None:
    """The network never trains on the validation subjects, which give the figures in its log."""
    finder, lfw_split = FaceFinder(model_dir), splits.split_lfw_training(lfw)
    training = splits.split_fairface_training(fairface).network + lfw_split.network
    counts = Counter(photo.subject for photo in lfw_split.fitting)
    repeated = [p for p in lfw_split.fitting if counts[p.subject] >= VALIDATION_PHOTOS_PER_SUBJECT]
    validation = splits.limit_per_subject(repeated, VALIDATION_PHOTOS_PER_SUBJECT)
    for name, photos in (("validation", validation), ("faces", training)):
        records = _make_records(find_samples(finder, photos))
        write_shards(records, output_directory, name, WEBP_QUALITY)


def read_faces(data_directory: Path, name: str) -> tuple[list[LabelledFace], list[str]]:
    """The faces in the shards called `name`, and their subjects."""
    images, columns = read_shards(data_directory, name)
    rows = zip(images, columns["points"], columns["yaw"], columns["group"].tolist(), strict=True)
    faces = [
        LabelledFace(pixels, points.astype(np.float32), yaw, pitch=0, group=group)
        for pixels, points, yaw, group in rows
    ]
    return faces, columns["subject"].tolist()
