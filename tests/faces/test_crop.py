"""The stored crop is small, has no metadata, and gives nearly the template of the photo."""

import io

import numpy as np
import pytest
from PIL import ExifTags, Image

from app.faces.crop import encode_face_crop
from app.faces.face import FaceChoice
from tests.images import compose_scene, encode_image, open_image


def test_a_crop_is_small_and_has_none_of_the_photos_metadata(finder, hopper):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "a private note"
    large = open_image(hopper).resize((2560, 3000))
    stored = encode_face_crop(finder.find(encode_image(large, exif=exif, comment="a private note")))
    assert len(stored) < 100_000
    assert b"private" not in stored
    assert not Image.open(io.BytesIO(stored)).getexif()


@pytest.mark.parametrize("crop", [(0, 0, 512, 512), (176, 70, 276, 182), (170, 55, 512, 512)])
@pytest.mark.parametrize("degrees", [0, 90])
def test_a_crop_gives_nearly_the_same_template(models, astronaut, hopper, crop, degrees):
    finder, matcher = models.finder, models.get_method().matcher
    face = finder.find(encode_image(open_image(astronaut).crop(crop).rotate(degrees, expand=True)))
    stored = encode_face_crop(face)
    others = (finder.find_in_crop(stored), finder.find(hopper))
    vectors = np.stack([matcher.embed(each) for each in (face, *others)])
    self_score, crop_score, impostor_score = matcher.compute_scores(vectors[:1], vectors)[0]
    assert crop_score > impostor_score + 0.9 * (self_score - impostor_score)


def test_a_larger_neighbour_is_not_selected_in_the_crop(models, astronaut, hopper):
    collins = open_image(astronaut).crop((164, 30, 284, 210))
    photo = compose_scene(
        (700, 400), (open_image(hopper), 0.7, (300, 40)), (collins, 1, (290, 110))
    )
    stored = encode_face_crop(models.finder.find(encode_image(photo), FaceChoice.CENTER))
    method = models.get_method()
    faces = (models.finder.find_in_crop(stored), models.finder.find(astronaut))
    vectors = np.stack([method.matcher.embed(face) for face in faces])
    score = method.matcher.compute_scores(vectors, vectors)[0, 1]
    assert score >= method.calibration.get_threshold(0.001)


def test_a_crop_that_was_saved_again_is_searched(finder, hopper):
    stored = encode_face_crop(finder.find(hopper))
    edited = Image.fromarray(np.asarray(open_image(stored)))
    landmarks = finder.find_in_crop(encode_image(edited, "PNG")).landmarks
    assert np.abs(landmarks - finder.find_in_crop(stored).landmarks).mean() < 2
