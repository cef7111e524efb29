import numpy as np
import pytest

from app.matchers.registry import MATCHER_SPECS
from app.offline.calibration.rates import compute_equal_error_rate, compute_error_curve
from app.offline.datasets.samples import TrainingSet, find_samples
from app.offline.datasets.splits import limit_per_subject, list_subject_photos
from app.offline.training.fit_block_space import compute_within_covariance, fit_block_pca
from app.offline.training.fitters import create_fitters


@pytest.fixture(scope="module")
def orl_samples(orl, finder):
    return list(find_samples(finder, limit_per_subject(list_subject_photos(orl), 4)))


@pytest.fixture(scope="module")
def training_set(orl_samples):
    """30 subjects with 4 photos each, half of which are also the negative set."""
    return TrainingSet(orl_samples[:120], [sample.face for sample in orl_samples[:120:2]], [])


@pytest.fixture(scope="module")
def fitters():
    return create_fitters()


def measure_held_out_eer(name, model_dir, orl_samples):
    matcher = MATCHER_SPECS[name].load(model_dir)
    held_out = orl_samples[120:]
    templates = np.stack([matcher.embed(sample.face) for sample in held_out])
    subjects = np.array([sample.subject for sample in held_out])
    scores, same = matcher.compute_scores(templates, templates), subjects[:, None] == subjects
    return compute_equal_error_rate(compute_error_curve(scores[np.triu(same, 1)], scores[~same]))


@pytest.mark.parametrize("name", create_fitters())
def test_a_small_set_gives_a_matcher_for_other_subjects(
    name, fitters, training_set, orl_samples, tmp_path
):
    fitters[name](training_set, tmp_path)
    assert {file.name for file in tmp_path.iterdir()} == set(MATCHER_SPECS[name].files)
    assert measure_held_out_eer(name, tmp_path, orl_samples) < 0.15


@pytest.mark.parametrize("lighting", ["self-quotient", "tan-triggs"])
def test_ksr_serves_with_its_preprocessing(lighting, training_set, orl_samples, tmp_path):
    create_fitters(lighting)["ksr"](training_set, tmp_path)
    assert measure_held_out_eer("ksr", tmp_path, orl_samples) < 0.15


def test_fitting_is_deterministic(fitters, training_set, tmp_path):
    contents = []
    for fit in (fitters["ksr"], create_fitters()["ksr"]):
        fit(training_set, tmp_path)
        contents.append((tmp_path / "ksr.npz").read_bytes())
    assert contents[0] == contents[1]


def test_the_within_covariance_excludes_differences_between_subjects():
    features = np.array([[0.0, 1], [100, 7], [2, 1], [102, 7], [-50, 3]])
    covariance = compute_within_covariance(features, np.array([5, 2, 5, 2, 9]), shrinkage=0.5)
    assert covariance == pytest.approx(np.diag([2.5, 0.5]))


def test_only_an_outlying_block_is_attenuated():
    rng = np.random.default_rng(0)
    blocks = rng.normal(size=(2000, 2, 200)).astype(np.float32)
    pca = fit_block_pca(blocks, np.arange(2000) // 4)
    assert pca.reduce_blocks(blocks)[1].mean() == pytest.approx(1, abs=1e-3)
    features, _ = pca.reduce_blocks(blocks[:1] * np.array([[0.8], [2]], np.float32))
    typical, outlying = np.linalg.norm(features.reshape(2, -1), axis=1)
    assert typical == pytest.approx(1)
    assert outlying < 0.1
