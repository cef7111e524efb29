"""The gate's arithmetic, on a real landmark fit with one value changed at a time."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from app.errors import LowQuality
from app.faces import quality
from app.faces.landmarks import Landmarker
from app.faces.points import INDEX, OUTLINE, measure_eye_distance
from app.faces.quality import ADVICE, Limit, assess_quality, require_usable
from app.model_store.directory import SHIPPED_MODEL_DIR

FIT_FIELDS = {
    "yaw_degrees": "yaw",
    "pitch_degrees": "pitch",
    "eyes_covered": "eyes_covered",
    "mouth_covered": "mouth_covered",
    "face_confidence": "confidence",
    "landmark_doubt": "predicted_error",
}
LEVEL_PITCH = 10
MEASURED_REGION = np.s_[14:48, 18:46]


@pytest.fixture(scope="module")
def face(finder, astronaut):
    return finder.find(astronaut)


@pytest.fixture(scope="module")
def fit(face):
    return Landmarker(SHIPPED_MODEL_DIR).refine_landmarks(face.pixels, face.points)


@pytest.fixture
def assess_fit(face, fit):
    return lambda **changes: assess_quality(face.pixels, fit._replace(**changes), 1)


def test_every_measure_has_a_limit(face):
    assert {limit.measure for limit in quality.LIMITS} == set(face.quality.measures)


@pytest.mark.parametrize("measure", FIT_FIELDS)
def test_a_landmark_output_is_refused_just_past_each_limit(assess_fit, measure):
    [limit] = [limit for limit in quality.LIMITS if limit.measure == measure]
    step = (limit.comparison - limit.ideal) / 1000
    origin = LEVEL_PITCH if measure == "pitch_degrees" else 0
    for sign in (1, -1) if measure.endswith("_degrees") else (1,):
        for bound, name in ((limit.comparison, "reasons"), (limit.enrolment, "enrolment_reasons")):
            inside, outside = (
                assess_fit(**{FIT_FIELDS[measure]: origin + sign * value})
                for value in (bound - step, bound + step)
            )
            assert (getattr(inside, name), getattr(outside, name)) == ((), (limit.reason,))


@pytest.mark.parametrize(
    ("yaw", "score", "is_comparable", "is_enrollable"),
    [
        (5, 1, True, True),
        (20, 0.5**0.25, True, True),
        (30, 0.5, True, False),
        (50, 0.5**4, False, False),
    ],
)
def test_limits_are_inclusive_and_the_score_halves_at_the_comparison_limit(
    assess_fit, monkeypatch, yaw, score, is_comparable, is_enrollable
):
    limit = Limit("extreme_pose", "yaw_degrees", ideal=10, enrolment=20, comparison=30)
    monkeypatch.setattr(quality, "LIMITS", (limit,))
    result = assess_fit(yaw=yaw)
    assert result.score == pytest.approx(score)
    assert (not result.reasons, not result.enrolment_reasons) == (is_comparable, is_enrollable)


def test_specific_reasons_replace_unusual_and_are_advised_once_each(face, assess_fit):
    result = assess_fit(yaw=89, pitch=89, mouth_covered=1, confidence=0)
    assert result.reasons == ("extreme_pose", "occluded")
    with pytest.raises(LowQuality) as error:
        require_usable(replace(face, quality=result))
    assert error.value.detail == f"{ADVICE['extreme_pose']} {ADVICE['occluded']}"


def test_eye_distance_is_in_pixels_of_the_photo(face, fit):
    whole, downscaled = (
        assess_quality(face.pixels, fit, factor).measures["eye_distance_px"] for factor in (1, 3)
    )
    assert whole == pytest.approx(measure_eye_distance(fit.points), rel=0.15)
    assert downscaled == pytest.approx(3 * whole)


@pytest.mark.parametrize("axis", [0, 1])
def test_an_inner_landmark_is_outside_once_it_is_a_pixel_past_an_edge(fit, axis):
    size = (300, 400)
    pixels = np.zeros((*size[::-1], 3), np.uint8)
    for name, position, count in [
        ("nose_tip", -1, 0),
        ("nose_tip", -1.5, 1),
        ("nose_tip", size[axis], 0),
        ("nose_tip", size[axis] + 0.5, 1),
        ("chin", -20, 0),
    ]:
        points = fit.points.copy()
        points[INDEX[name], axis] = position
        measures = assess_quality(pixels, fit._replace(points=points), 1).measures
        assert measures["outside_share"] == pytest.approx(count / np.sum(~OUTLINE))


@pytest.mark.parametrize("seed", range(3))
def test_sharpness_and_exposure_agree_with_opencv_and_numpy(fit, assess_fit, seed):
    view = np.random.default_rng(seed).integers(150, 256, fit.view.shape, np.uint8)
    view[::3] = view[::3, :, :1]
    grey = cv2.cvtColor(view, cv2.COLOR_RGB2GRAY)
    image, norms = grey.astype(np.float32), []
    for _ in range(3):
        image = cv2.GaussianBlur(image, (3, 3), 0)
        norms.append(np.linalg.norm(cv2.Laplacian(image, -1, ksize=3)[MEASURED_REGION]))
    measures, levels = assess_fit(view=view).measures, grey[MEASURED_REGION]
    assert measures["sharpness"] == pytest.approx(norms[0] / norms[2] - 1, rel=1e-4)
    assert measures["highlight_level"] == np.quantile(levels, 0.95, method="inverted_cdf")
    assert measures["blown_share"] == pytest.approx(np.mean(levels >= 250))


def test_sharpness_is_invariant_to_contrast(fit, assess_fit):
    pattern = np.random.default_rng(0).integers(0, 2, (*fit.view.shape[:2], 1), np.uint8)
    low, high = (assess_fit(view=np.repeat(gain * pattern, 3, axis=2)) for gain in (1, 200))
    assert low.measures["sharpness"] == pytest.approx(high.measures["sharpness"], rel=1e-4)


@pytest.mark.parametrize(("level", "reason"), [(0, "too_dark"), (255, "too_bright")])
def test_a_constant_view_is_blurred_and_badly_exposed(fit, assess_fit, level, reason):
    result = assess_fit(view=np.full_like(fit.view, level))
    assert set(result.reasons) == {"blurred", reason}
    assert result.measures["highlight_level"] == level
