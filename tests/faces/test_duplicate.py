from itertools import combinations

from app.faces.duplicate import MIN_COPY_CORRELATION, correlate_portraits
from app.faces.landmarks import Landmarker
from app.model_store.directory import SHIPPED_MODEL_DIR
from app.offline.datasets import splits
from app.offline.datasets.samples import find_usable_samples


def test_no_two_people_are_classified_as_copies_of_one_portrait(finder, lfw):
    """Among so many pairs the alignment diverges a few times."""
    photos = splits.limit_per_subject(splits.list_lfw_reporting(lfw), 1)
    landmarker = Landmarker(SHIPPED_MODEL_DIR)
    faces = [sample.face for sample in find_usable_samples(finder, photos[:130])]
    fits = [landmarker.refine_landmarks(face.pixels, face.points) for face in faces]
    assert max(correlate_portraits(*pair) for pair in combinations(fits, 2)) < MIN_COPY_CORRELATION
