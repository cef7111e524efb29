import numpy as np
import pytest
from PIL import Image

from app.faces.detector import Detector
from app.faces.tiling import TILE_SIDE, detect_in_view
from app.imaging.geometry import get_box_size, make_scaling
from app.imaging.view import View
from app.model_store.directory import SHIPPED_MODEL_DIR
from tests.images import compose_scene, open_image


@pytest.fixture(scope="module")
def detector():
    return Detector(SHIPPED_MODEL_DIR)


@pytest.fixture(scope="module")
def head(astronaut):
    """224 x 224 pixels, with a face of about 104 at the centre, tilted by 3 degrees."""
    return open_image(astronaut).crop((112, 8, 336, 232))


def test_one_pass_gives_an_angle_that_the_landmark_network_can_start_from(detector, head):
    errors = []
    for degrees in range(0, 360, 25):
        image = head.rotate(-degrees, Image.Resampling.BICUBIC).resize((70, 70))
        box, angle, score, _ = detector.detect_faces(np.asarray(image))[0]
        assert score > 0.8
        assert (box.x + box.width / 2, box.y + box.height / 2) == pytest.approx((35, 35), abs=3)
        errors.append(abs((np.degrees(angle) - degrees - 3 + 180) % 360 - 180))
    assert max(errors) < 45 and np.median(errors) < 20


@pytest.mark.parametrize("size", [16, 24, 40, 64, 80])
def test_a_face_is_detected_once_at_its_size(detector, head, size):
    side = round(224 * size / 104)
    detections = detector.detect_faces(np.asarray(head.resize((side, side))))
    (detection,) = [each for each in detections if each.score > 0.8]
    assert get_box_size(detection.box) == pytest.approx(size, rel=0.15)


def test_no_position_falls_between_tiles(detector, head):
    for x in range(TILE_SIDE // 2 - 90, TILE_SIDE // 2 + 130, 11):
        pixels = np.asarray(compose_scene((TILE_SIDE + 100, 120), (head, 0.5, (x, 4))))
        detections = detect_in_view(View(pixels, make_scaling(1, 1)), detector)
        centres = [each.box.x + each.box.width / 2 for each in detections if each.score > 0.8]
        assert centres and centres == pytest.approx([x + 56] * len(centres), abs=5)
