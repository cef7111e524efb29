"""List the held-out and reporting photos of FairFace that repeat a subject.

    uv run python scripts/fairface_repeats.py FAIRFACE MobileFaceNet.onnx

FairFace has no identity labels, and some people are in it many times. Two photos of one subject
would count as a false match, and set the thresholds for low rates. The list is model-labelled.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.sparse.csgraph import connected_components

from app.descriptors.deep import MOBILEFACENET, DeepModel
from app.faces.find import FaceFinder
from app.faces.points import get_five_points
from app.model_store.directory import SHIPPED_MODEL_DIR
from app.offline.datasets import splits
from app.offline.datasets.samples import find_usable_samples, map_in_threads

# Below this cosine, many pairs are look-alikes, and those must stay.
SAME_SUBJECT_COSINE = 0.6


def find_repeats(teacher: DeepModel, photos: list[splits.Photo]) -> list[str]:
    """All but the first photo of each cluster that `SAME_PERSON_COSINE` links."""
    samples = find_usable_samples(FaceFinder(SHIPPED_MODEL_DIR), photos)
    faces = (sample.face for sample in samples)
    embeddings = map_in_threads(lambda f: teacher.embed(f.pixels, get_five_points(f.points)), faces)
    vectors = np.stack(list(embeddings))
    clusters = connected_components(vectors @ vectors.T > SAME_SUBJECT_COSINE)[1]
    repeats = np.delete(np.arange(len(samples)), np.unique(clusters, return_index=True)[1])
    return [splits.get_fairface_name(Path(samples[index].source)) for index in repeats]


def main(fairface: Path, model: Path) -> None:
    teacher = DeepModel(model, MOBILEFACENET)
    training, reporting = (splits.list_fairface_adults(fairface, h) for h in ("train", "val"))
    held_out = [photo for photo in training if splits.is_held_out(photo)]
    names = find_repeats(teacher, held_out) + find_repeats(teacher, reporting)
    splits.FAIRFACE_REPEATS.write_text("\n".join(names) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
