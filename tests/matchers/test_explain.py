from dataclasses import astuple

import numpy as np
import pytest

from app.matchers.explain import Explainer
from app.model_store.directory import SHIPPED_MODEL_DIR
from tests.images import open_image


@pytest.fixture(scope="module")
def explain(finder):
    explainer = Explainer(SHIPPED_MODEL_DIR)
    return lambda *photos: explainer.explain(*map(finder.find, photos))


def measure_agreement(explanation):
    red, _, blue = np.asarray(open_image(explanation.agreement), int).T
    return (blue > red).mean()


def test_images_have_one_size_and_swap_with_their_faces(explain, astronaut, hopper):
    forward, backward = explain(astronaut, hopper), explain(hopper, astronaut)
    assert len({open_image(png).size for png in astuple(forward)}) == 1
    assert len(set(astuple(forward))) == 5
    assert (forward.probe_face, forward.probe_lark) == (
        backward.reference_face,
        backward.reference_lark,
    )
    assert forward.agreement == backward.agreement


def test_agreement_separates_genuine_from_impostor_pairs(
    explain, astronaut, astronaut_again, hopper
):
    assert measure_agreement(explain(astronaut, astronaut_again)) > 0.9
    assert measure_agreement(explain(astronaut, hopper)) < 0.6
