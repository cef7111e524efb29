import numpy as np

from app.matchers.parameters import Parameters, save_parameters
from app.matchers.scoring.block_space import Discriminant


def test_quantised_arrays_load_within_half_a_step_and_others_exactly(tmp_path):
    rng = np.random.default_rng(0)
    axes = rng.normal(size=(100, 300)) * rng.uniform(0, 10, (100, 1))
    levels, mean = rng.integers(-2, 3, (100, 300), np.int8), rng.random(100, np.float32)
    save_parameters(tmp_path / "p.npz", {"space": Discriminant(axes, mean), "levels": levels}, 6)
    parameters = Parameters(tmp_path / "p.npz")
    space = parameters.group(Discriminant, "space")
    assert (abs(space.axes - axes) <= abs(axes).max(axis=1, keepdims=True) / 61).all()
    assert np.array_equal(space.projected_mean, mean)
    assert np.array_equal(parameters["levels"], levels)
