"""Scores change only together with the fingerprint, which cannot see inside functions."""

import json
from pathlib import Path

import numpy as np
import pytest

PINNED = json.loads(Path(__file__).with_name("pinned_scores.json").read_text())


def test_every_shipped_method_is_pinned(models):
    assert PINNED.keys() == models.methods.keys()


@pytest.mark.parametrize("name", PINNED)
def test_scores_are_those_pinned_for_the_fingerprint(models, samples, name):
    method = models.get_method(name)
    faces = [models.finder.find(samples[file]) for file in sorted(samples)]
    templates = np.stack([method.matcher.embed(face) for face in faces])
    scores = method.matcher.compute_scores(templates, templates)[np.triu_indices(len(faces))]
    actual = {"model": method.model, "scores": scores.astype(float).round(3).tolist()}
    assert method.model == PINNED[name]["model"], f"For a new model, pin {json.dumps(actual)}"
    assert scores == pytest.approx(PINNED[name]["scores"], abs=0.02 * float(np.ptp(scores))), (
        "Stored templates no longer compare with new ones. Retrain, so that `model` changes."
    )
