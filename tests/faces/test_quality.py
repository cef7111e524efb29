import cv2
import numpy as np
import pytest

from app.errors import LowQuality
from app.faces.face import FaceChoice
from app.faces.landmarks import Landmarker
from app.faces.quality import ADVICE, LEVEL_PITCH, LIMITS, assess_quality, require_usable
from app.model_store.directory import SHIPPED_MODEL_DIR
from app.offline.augmentation import accessories, occlusions


@pytest.fixture(scope="module")
def face(finder, astronaut):
    return finder.find(astronaut)


def downscale_pixels(pixels, factor):
    return cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)


DEGRADATIONS = {
    "too_small": lambda face: downscale_pixels(face.pixels, 0.3),
    "blurred": lambda face: cv2.GaussianBlur(face.pixels, (0, 0), 3.5),
    "too_dark": lambda face: face.pixels // 9,
    "too_bright": lambda face: cv2.convertScaleAbs(face.pixels, alpha=2.1),
    "occluded": lambda face: occlusions.draw_mask(
        face.pixels, face.points, np.random.default_rng(0)
    ),
    "cut_off": lambda face: face.pixels[:, int(face.points[:, 0].mean()) - 17 :],
}


def test_good_photos_may_be_enrolled(finder, samples):
    for photo in samples.values():
        quality = finder.find(photo).quality
        assert quality.enrolment_reasons == ()
        assert quality.score > 0.5


@pytest.mark.parametrize("reason", DEGRADATIONS)
def test_a_degraded_face_is_refused_with_its_reason_and_advice(finder, face, reason):
    degraded = finder.find_in(np.ascontiguousarray(DEGRADATIONS[reason](face)))
    with pytest.raises(LowQuality) as refusal:
        require_usable(degraded)
    assert reason in refusal.value.reasons
    assert ADVICE[reason] in refusal.value.detail
    assert degraded.quality.score < 0.5


@pytest.mark.parametrize(
    ("eyewear", "reasons"),
    [
        (occlusions.draw_spectacles, ()),
        (accessories.draw_heavy_frames, ()),
        (occlusions.draw_sunglasses, ("occluded",)),
    ],
)
def test_clear_lenses_pass_in_any_frame_and_dark_ones_do_not(finder, face, eyewear, reasons):
    rng = np.random.default_rng(0)
    faces = (finder.find_in(eyewear(face.pixels, face.points, rng)) for _ in range(60))
    assert {each.quality.reasons for each in faces} == {reasons}


def test_enrolment_has_stricter_limits(finder, face):
    small = finder.find_in(downscale_pixels(face.pixels, 0.5))
    require_usable(small)
    with pytest.raises(LowQuality, match="too small"):
        require_usable(small, enrolling=True)


def test_every_limit_is_tighter_for_enrolment_and_has_advice():
    for limit in LIMITS:
        assert 0 < (limit.enrolment - limit.ideal) / (limit.comparison - limit.ideal) < 1
    assert {limit.reason for limit in LIMITS} == set(ADVICE)


def get_limit(measure):
    (limit,) = (each for each in LIMITS if each.measure == measure)
    return limit


@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize(("axis", "level"), [("yaw", 0), ("pitch", LEVEL_PITCH)])
def test_each_pose_limit_applies_in_both_directions(face, axis, level, sign):
    fit = Landmarker(SHIPPED_MODEL_DIR).refine_landmarks(face.pixels, face.points)
    limit, refused = get_limit(f"{axis}_degrees"), ("extreme_pose",)
    for degrees, expected in (
        (limit.enrolment - 0.5, ((), ())),
        (limit.enrolment + 0.5, ((), refused)),
        (limit.comparison - 0.5, ((), refused)),
        (limit.comparison + 0.5, (refused, refused)),
    ):
        quality = assess_quality(face.pixels, fit._replace(**{axis: level + sign * degrees}), 1)
        assert (quality.reasons, quality.enrolment_reasons) == expected


@pytest.mark.parametrize(
    ("subject", "measure"),
    [
        ("Allan_Houston", "yaw_degrees"),
        ("Ken_Watanabe", "yaw_degrees"),
        ("Tatiana_Gratcheva", "pitch_degrees"),
    ],
)
def test_the_most_extreme_poses_of_lfw_are_refused(finder, lfw, subject, measure):
    data = (lfw / subject / f"{subject}_0001.jpg").read_bytes()
    quality = finder.find(data, FaceChoice.CENTER).quality
    assert quality.measures[measure] > 46
    assert "extreme_pose" in quality.enrolment_reasons
    is_past_limit = quality.measures[measure] > get_limit(measure).comparison
    assert ("extreme_pose" in quality.reasons) == is_past_limit
