"""Face selection, and the scale and margin of the result."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from skimage import data as sample_data

from app.errors import MultipleFaces, NoFace
from app.faces.align import EYE_DISTANCE, measure_face_scale
from app.faces.face import FaceChoice
from app.faces.points import measure_eye_distance
from app.offline.datasets.splits import list_lfw_reporting
from benchmarks import composites
from benchmarks.detection import is_found
from tests.images import compose_scene, encode_image


@pytest.fixture(scope="module")
def reporting_photos(lfw):
    """One photo each of people whom no model or setting was fitted on."""
    lines = (lfw / "peopleDevTest.txt").read_text().splitlines()[1:]
    return [lfw / name / f"{name}_0001.jpg" for name, _ in map(str.split, lines)]


def contains_point(face, x, y):
    box = face.box
    return box.x < x < box.x + box.width and box.y < y < box.y + box.height


@pytest.mark.parametrize("size", [(420, 260), (1000, 700), (3000, 2000)])
@pytest.mark.parametrize("ratio", [1, 0.8])
def test_two_comparable_faces_are_refused_however_small(finder, heads, size, ratio):
    photo = compose_scene(
        size, (heads[0], 1, (0, 10)), (heads[1], ratio, (size[0] - 200, size[1] - 240))
    )
    with pytest.raises(MultipleFaces, match="several faces"):
        finder.find(encode_image(photo))


def test_a_sideways_photo_of_two_is_refused_too(finder, heads):
    photo = compose_scene((600, 300), (heads[0], 1, (30, 30)), (heads[1], 1, (350, 30)))
    with pytest.raises(MultipleFaces):
        finder.find(encode_image(photo.rotate(90, expand=True)))


def test_each_choice_selects_its_own_face(finder, heads):
    data = encode_image(
        compose_scene((1600, 900), (heads[0], 3, (0, 100)), (heads[1], 0.5, (750, 390)))
    )
    assert contains_point(finder.find(data), 300, 460)
    assert contains_point(finder.find(data, FaceChoice.LARGEST), 300, 460)
    assert contains_point(finder.find(data, FaceChoice.CENTER), 800, 450)


def test_a_covered_face_is_not_skipped_for_a_bystander(finder, heads):
    masked = heads[0].copy()
    masked.paste("#a8cbe8", (58, 118, 144, 180))
    data = encode_image(compose_scene((900, 600), (masked, 2, (20, 60)), (heads[1], 1, (600, 200))))
    assert contains_point(finder.find(data), 220, 300)


@pytest.mark.parametrize("name", ["coffee", "rocket", "brick", "page", "coins", "clock"])
def test_a_photo_of_no_face_is_refused(finder, name):
    with pytest.raises(NoFace):
        finder.find_in(np.asarray(Image.fromarray(getattr(sample_data, name)()).convert("RGB")))


@pytest.mark.parametrize("size", [(1, 1), (3, 5000), (16, 16), (17, 9000), (9000, 33), (640, 480)])
def test_a_blank_of_any_shape_has_no_face(finder, size):
    with pytest.raises(NoFace):
        finder.find(encode_image(Image.new("RGB", size, "grey")))


@pytest.mark.parametrize("zoom", [1.2, 1.9, 2.3, 3, 4.5, 7, 10])
def test_a_large_face_is_downscaled_to_what_the_methods_need(finder, heads, zoom):
    face = finder.find(encode_image(compose_scene((4000, 3000), (heads[0], zoom, (1000, 300)))))
    assert 43 < EYE_DISTANCE * measure_face_scale(face.points) < 94
    assert measure_eye_distance(face.landmarks) == pytest.approx(43.5 * zoom, rel=0.1)
    width = np.ptp(face.points[:, 0])
    assert face.points[:, 0].min() > 0.8 * width
    assert face.points[:, 0].max() < face.pixels.shape[1] - 0.8 * width


def test_threads_get_the_same_results(finder, samples):
    files = list(samples.values())
    expected = [finder.find(data).landmarks for data in files]
    with ThreadPoolExecutor(4) as pool:
        for index, face in enumerate(pool.map(finder.find, files * 10)):
            np.testing.assert_array_equal(face.landmarks, expected[index % len(files)])


def test_the_central_face_is_found_in_lfw(finder, reporting_photos):
    assert np.mean([is_found(finder, path) for path in reporting_photos]) >= 0.998


def test_the_central_face_is_found_at_any_angle(finder, reporting_photos):
    angles = np.random.default_rng(0).uniform(0, 360, len(reporting_photos))
    found = [is_found(finder, *each) for each in zip(reporting_photos, angles, strict=True)]
    assert np.mean(found) >= 0.998


def test_the_face_is_found_in_orl(finder, orl):
    assert sum(is_found(finder, path) for path in orl.glob("s*/*.pgm")) >= 399


@pytest.mark.parametrize("degrees", [90, 135, 180, 270])
def test_a_large_rotated_face_is_selected_over_an_upright_bystander(finder, heads, degrees):
    rotated = heads[0].rotate(degrees, expand=True)
    data = encode_image(
        compose_scene((1100, 800), (rotated, 2.5, (0, 0)), (heads[1], 1, (850, 200)))
    )
    assert contains_point(finder.find(data), 1.25 * rotated.width, 1.25 * rotated.height)


@pytest.mark.parametrize("degrees", [90, 180, 225])
def test_a_second_face_counts_at_any_angle(finder, heads, degrees):
    second = heads[1].rotate(degrees, expand=True)
    with pytest.raises(MultipleFaces):
        finder.find(
            encode_image(compose_scene((700, 400), (heads[0], 1, (30, 30)), (second, 1, (350, 30))))
        )


@pytest.mark.parametrize("scale", [0.75, 1, 1.1])
def test_a_faded_copy_is_no_second_person_and_the_original_is_selected(finder, heads, scale):
    white = Image.new("RGB", heads[0].size, "white")
    ghost = Image.blend(heads[0].convert("L").convert("RGB"), white, 0.45)
    card = compose_scene((860, 540), (heads[0], 1.5, (40, 100)), (ghost, 1.5 * scale, (500, 100)))
    assert contains_point(finder.find(encode_image(card)), 190, 280)


def make_sheet(images):
    tiles = ((image, 1, (200 * (i % 4), 240 * (i // 4))) for i, image in enumerate(images))
    return encode_image(compose_scene((800, 720), *tiles))


def test_a_sheet_of_passport_photos_is_one_person(finder, heads):
    assert finder.find(make_sheet([heads[0]] * 8)).quality.reasons == ()


@pytest.mark.parametrize("people", [[0] * 9, [0] * 7 + [1]], ids=["nine prints", "one other"])
def test_a_larger_or_mixed_sheet_is_refused(finder, heads, people):
    with pytest.raises(MultipleFaces):
        finder.find(make_sheet([heads[person] for person in people]))


@pytest.mark.parametrize("corner", [(0, 0), (1290, 1330), (3900, 2880)])
def test_the_smallest_usable_face_is_found_in_12_megapixels(finder, heads, corner):
    face = finder.find(encode_image(compose_scene((4000, 3000), (heads[0], 0.4, corner))))
    assert contains_point(face, corner[0] + 40, corner[1] + 48)
    assert 16 < face.quality.measures["eye_distance_px"] < 19


@pytest.fixture(scope="module")
def portraits(finder, lfw):
    return composites.load_portraits(finder, list_lfw_reporting(lfw), 100)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("bystander", "right face"),
        ("contact sheet", "multiple_faces"),
        ("ID card", "right face"),
        ("two people", "multiple_faces"),
    ],
)
def test_composites_of_real_photos(finder, portraits, kind, expected):
    outcomes = [composites.judge_composite(finder, kind, portraits, seed) for seed in range(20)]
    assert "wrong face" not in outcomes
    assert outcomes.count(expected) >= 19
