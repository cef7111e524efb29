"""The list of faces on WIDER scenes: `python -m benchmarks.group_photos WIDER YUNET.onnx`."""

import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

import numpy as np
import typer

from app.errors import MultipleFaces, NoFace
from app.faces.find import FaceFinder
from app.faces.listing import MAX_FACE_COUNT
from app.imaging.geometry import compute_overlap, get_box_size
from app.model_store.directory import SHIPPED_MODEL_DIR
from app.offline.datasets import splits
from app.offline.training.networks.detector.labels import YuNetLabeller
from benchmarks.detection import label_scene, print_rate

SCENE_STRIDE = 5


def main(wider: Path, labeller: Path) -> None:
    finder, yunet = FaceFinder(SHIPPED_MODEL_DIR), YuNetLabeller(labeller)
    outcomes, seconds = defaultdict(list), defaultdict(list)
    for path in splits.list_wider_scenes(wider, reporting=True)[::SCENE_STRIDE]:
        data, labels = path.read_bytes(), label_scene(yunet, path)
        start = time.process_time()
        boxes = [face.box for face in finder.detect_faces(data)]
        seconds["the list"].append(time.process_time() - start)
        outcomes["Faces of 24 pixels or more that YuNet scores 0.9 are listed"] += [
            any(compute_overlap(label, box) > 0.3 for box in boxes)
            for label, score in labels
            if score >= 0.9 and get_box_size(label) >= 24 and len(boxes) < MAX_FACE_COUNT
        ]
        outcomes["Listed faces that YuNet also reports"] += [
            any(compute_overlap(label, box) > 0.2 for label, _ in labels) for box in boxes
        ]
        outcomes["Lists in exact order of size"].append(
            boxes == sorted(boxes, key=get_box_size, reverse=True)
        )
        start = time.process_time()
        try:
            with suppress(NoFace):
                finder.find(data)
        except MultipleFaces as refusal:
            seconds["multiple_faces"].append(time.process_time() - start)
            outcomes["`multiple_faces` agrees with the list"].append(
                all(astuple(face)[1:] == boxes[face.index] for face in refusal.faces)
            )
    for label, values in outcomes.items():
        print_rate(label, values)
    for label, values in seconds.items():
        print(f"Median CPU ms for {label}: {1000 * np.median(values):.0f}")


if __name__ == "__main__":
    typer.run(main)
