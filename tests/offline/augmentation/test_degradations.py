import numpy as np
import pytest

from app.offline.augmentation.unseen_conditions import UNSEEN_CONDITIONS
from app.offline.calibration.strata import CONDITIONS

DEGRADATIONS = CONDITIONS | UNSEEN_CONDITIONS


@pytest.mark.parametrize("name", DEGRADATIONS)
def test_a_degradation_is_seeded_and_changes_only_a_copy(finder, astronaut, name):
    face = finder.find(astronaut)
    before = face.pixels.copy()
    first, second = (
        DEGRADATIONS[name](face.pixels, face.points, np.random.default_rng(3)) for _ in "12"
    )
    assert first.dtype == np.uint8 and first.shape[2] == 3
    assert np.array_equal(first, second)
    assert not np.array_equal(first, before)
    assert np.array_equal(face.pixels, before)


def test_unseen_conditions_are_disjoint_from_calibration_conditions():
    assert not set(UNSEEN_CONDITIONS.values()) & set(CONDITIONS.values())
