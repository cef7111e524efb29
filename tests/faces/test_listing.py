"""Group photos: the list of faces, selection by index, and the boxes of `multiple_faces`."""

import numpy as np
import pytest
from PIL import Image

from app.errors import InvalidRequest, MultipleFaces, NoFace
from app.faces.detector import Detector
from app.faces.face import FaceChoice
from app.imaging.geometry import get_box_size
from tests.images import compose_scene, encode_image

# The scale and corner of each head, largest first.
LAYOUT = [(1.5, (420, 20)), (1.25, (30, 60)), (0.6, (800, 400)), (0.3, (300, 450))]


@pytest.fixture(scope="module")
def group_photo(heads):
    placements = ((heads[index % 2], *each) for index, each in enumerate(LAYOUT))
    return encode_image(compose_scene((960, 600), *placements))


def test_every_face_is_listed_largest_first_with_its_quality(finder, group_photo):
    faces = finder.detect_faces(group_photo)
    assert len(faces) == len(LAYOUT)
    for face, (scale, corner) in zip(faces, LAYOUT, strict=True):
        expected = np.add(corner, (100 * scale, 130 * scale))
        assert face.landmarks.mean(axis=0) == pytest.approx(expected, abs=25 * scale)
    assert [face.quality.reasons[:1] for face in faces] == [(), (), (), ("too_small",)]


def test_an_index_selects_that_entry_of_the_list(finder, group_photo):
    for index, expected in enumerate(finder.detect_faces(group_photo)):
        face = finder.find(group_photo, index=index)
        assert (face.box, face.quality) == (expected.box, expected.quality)
        np.testing.assert_array_equal(face.pixels, expected.pixels)


@pytest.mark.parametrize("index", [-1, len(LAYOUT)])
def test_an_index_out_of_range_is_refused(finder, group_photo, index):
    with pytest.raises(InvalidRequest, match="must be 0 to 3"):
        finder.find(group_photo, index=index)


def test_all_does_not_select_one_face(finder, astronaut):
    with pytest.raises(InvalidRequest, match="identification"):
        finder.find(astronaut, FaceChoice.ALL)


def test_multiple_faces_locates_the_competing_entries_of_the_list(finder, group_photo):
    with pytest.raises(MultipleFaces) as refusal:
        finder.find(group_photo)
    boxes = [
        (each.index, (each.x, each.y, each.width, each.height)) for each in refusal.value.faces
    ]
    assert boxes == list(enumerate(face.box for face in finder.detect_faces(group_photo)))[:2]


def test_multiple_faces_needs_no_fine_pass(finder, heads, monkeypatch):
    image = compose_scene((3000, 2000), (heads[0], 6, (0, 200)), (heads[1], 6, (1500, 200)))
    pixel_counts, detect_faces = [], Detector.detect_faces

    def count_pixels(detector, pixels):
        pixel_counts.append(pixels[..., 0].size)
        return detect_faces(detector, pixels)

    monkeypatch.setattr(Detector, "detect_faces", count_pixels)
    with pytest.raises(MultipleFaces):
        finder.find(encode_image(image))
    assert 0 < sum(pixel_counts) < 150_000


def test_a_portrait_lists_only_the_face_that_auto_selects(finder, samples):
    """Fine passes report a badge and a rivet in these photos."""
    for data in samples.values():
        (face,) = finder.detect_faces(data)
        np.testing.assert_array_equal(face.landmarks, finder.find(data).landmarks)


def test_the_list_has_the_100_largest_faces(finder, heads):
    corners = [(100 * (index % 12), 120 * (index // 12)) for index in range(120)]
    placements = ((heads[i % 2], 0.5 if i % 6 else 0.3, corner) for i, corner in enumerate(corners))
    faces = finder.detect_faces(encode_image(compose_scene((1200, 1200), *placements)))
    sizes = [get_box_size(face.box) for face in faces]
    assert len(sizes) == 100 and sizes == sorted(sizes, reverse=True) and sizes[-1] > 42


@pytest.mark.parametrize("size", [(4, 4), (200, 100)])
def test_a_photo_of_no_face_gives_an_empty_list(finder, size):
    data = encode_image(Image.new("RGB", size, "grey"))
    assert finder.detect_faces(data) == []
    with pytest.raises(NoFace):
        finder.find(data, index=0)
