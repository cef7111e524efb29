from dataclasses import replace

import numpy as np
import pytest

from app.matchers.lark_plus import LARK_PLUS_FILE
from app.matchers.outlier_penalty import (
    Distortion,
    FeatureGaussian,
    OutlierPenalty,
    measure_eye_brightness,
)
from app.matchers.parameters import Parameters
from app.model_store.directory import SHIPPED_MODEL_DIR
from app.offline.augmentation.distortions import apply_lens_distortion, apply_ripple
from app.offline.augmentation.occlusions import draw_sunglasses
from app.offline.datasets import splits
from app.offline.datasets.samples import degrade_face, find_usable_samples
from app.offline.training.fit_outlier_penalty import fit_distortion

ZERO_DISTANCE = FeatureGaussian(np.zeros(512, np.float32), np.zeros((512, 1), np.float32))


@pytest.fixture(scope="module")
def faces(finder, lfw):
    photos = splits.limit_per_subject(splits.list_lfw_reporting(lfw), 1)[:400]
    return [sample.face for sample in find_usable_samples(finder, photos)]


def set_mouth_covered(face, probability):
    measures = face.quality.measures | {"mouth_covered": probability}
    return replace(face, quality=replace(face.quality, measures=measures))


def compute_penalties(distortion, extractor, faces):
    penalty = OutlierPenalty(ZERO_DISTANCE, distortion)
    uncovered = [
        set_mouth_covered(face, 0) for face in faces if face and measure_eye_brightness(face) > 0.45
    ]
    return np.array(
        [penalty.compute_penalty(extractor.describe(f).hidden, 0, f) for f in uncovered]
    )


@pytest.mark.parametrize(("probability", "expected"), [(0.1, 0.02), (0.5, 0.1)])
def test_a_partly_covered_mouth_raises_the_offset(models, hopper, probability, expected):
    face, matcher = models.finder.find(hopper), models.get_method("lark-plus").matcher
    covered, uncovered = (matcher.embed(set_mouth_covered(face, each)) for each in (probability, 0))
    difference = covered - uncovered
    assert difference[-1] == pytest.approx(expected, abs=1e-5)
    assert not difference[:-1].any()


def test_dark_eyes_raise_the_offset(models, astronaut):
    face, rng = models.finder.find(astronaut), np.random.default_rng(0)
    hidden = np.zeros(512, np.float32)
    shipped = Parameters(SHIPPED_MODEL_DIR / LARK_PLUS_FILE).group(Distortion, "distortion")
    penalty = OutlierPenalty(ZERO_DISTANCE, shipped)
    dark = replace(face, pixels=draw_sunglasses(face.pixels, face.points, rng))
    difference = penalty.compute_penalty(hidden, 0, dark) - penalty.compute_penalty(hidden, 0, face)
    assert difference == pytest.approx(0.08, abs=0.02)


@pytest.mark.parametrize(
    "degradation", [apply_lens_distortion, apply_ripple], ids=["trained on", "never trained on"]
)
def test_distorted_faces_are_penalised_and_most_others_are_not(models, faces, degradation):
    shipped = Parameters(SHIPPED_MODEL_DIR / LARK_PLUS_FILE).group(Distortion, "distortion")
    matcher, rng = models.get_method("lark-plus").matcher, np.random.default_rng(0)
    plain = compute_penalties(shipped, matcher, faces)
    distorted = compute_penalties(
        shipped, matcher, [degrade_face(models.finder, f, degradation, rng) for f in faces]
    )
    assert np.mean(plain == 0) > 0.7
    assert distorted.mean() > 3 * plain.mean()


def test_fitted_regressor_generalises_to_other_subjects(models, faces):
    matcher, rng = models.get_method("lark-plus").matcher, np.random.default_rng(0)
    fitted, others = fit_distortion(models.finder, matcher, faces[:300]), faces[300:]
    plain = compute_penalties(fitted, matcher, others)
    distorted = compute_penalties(
        fitted,
        matcher,
        [degrade_face(models.finder, f, apply_lens_distortion, rng) for f in others],
    )
    assert np.mean(distorted > 0) > 2 * np.mean(plain > 0)
