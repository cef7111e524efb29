from dataclasses import replace

import numpy as np
import pytest

from app.faces.points import MIRROR_ORDER
from app.offline.augmentation.accessories import draw_nose_sticker
from app.offline.augmentation.effects import apply_stripe_shadows


def test_a_mirrored_face_has_the_same_template(models, hopper):
    face, matcher = models.finder.find(hopper), models.get_method("lark-plus").matcher
    points = face.points[MIRROR_ORDER] * np.float32([-1, 1]) + (face.pixels.shape[1] - 1, 0)
    mirror = replace(face, pixels=face.pixels[:, ::-1].copy(), points=points.astype(np.float32))
    assert np.allclose(matcher.embed(mirror), matcher.embed(face), atol=0.01)


def test_scores_are_symmetric_and_a_template_is_small(models, samples):
    matcher = models.get_method("lark-plus").matcher
    templates = np.stack([matcher.embed(models.finder.find(photo)) for photo in samples.values()])
    scores = matcher.compute_scores(templates, templates)
    assert np.allclose(scores, scores.T, atol=1e-6)
    assert templates[0].nbytes <= 2048


@pytest.mark.parametrize(
    "degradation", [apply_stripe_shadows, draw_nose_sticker], ids=["trained on", "never trained on"]
)
def test_an_overlay_is_detected_and_a_plain_face_is_not(models, samples, degradation):
    matcher, rng = models.get_method("lark-plus").matcher, np.random.default_rng(0)
    faces = [models.finder.find(photo) for photo in samples.values()]
    overlaid = [
        replace(face, pixels=degradation(face.pixels, face.points, rng)) for face in faces * 3
    ]
    assert np.median([matcher.describe(face).overlay_probability for face in faces]) < 0.2
    assert np.median([matcher.describe(face).overlay_probability for face in overlaid]) > 0.7


def test_a_detected_overlay_lowers_the_score_by_its_weight(models, hopper, monkeypatch):
    face, matcher = models.finder.find(hopper), models.get_method("lark-plus").matcher
    output = matcher.describe(face)

    def compute_self_score(overlay_probability):
        monkeypatch.setattr(
            matcher, "describe", lambda _: output._replace(overlay_probability=overlay_probability)
        )
        template = matcher.embed(face)[None]
        return matcher.compute_scores(template, template).item()

    assert compute_self_score(0) - compute_self_score(1) == pytest.approx(0.1, abs=1e-5)
    assert compute_self_score(0) - compute_self_score(0.1) < 0.002
