"""The shipped matchers of the two papers, on subjects that they were not fitted on."""

import numpy as np
import pytest

from app.matchers.registry import MATCHER_SPECS
from app.matchers.scoring.cohort import compute_offset_scores
from app.offline.calibration import strata
from app.offline.calibration.rates import compute_match_rate, cross_validate_accuracy
from app.offline.datasets import splits
from app.offline.datasets.pairs import assign_folds
from app.offline.datasets.samples import find_usable_samples

MIN_ACCURACY = {"mcs": 0.87, "oss": 0.87, "ksr": 0.85, "second-order": 0.86, "fusion": 0.87}


@pytest.fixture(scope="module", params=MIN_ACCURACY)
def method(request, models):
    return models.get_method(request.param)


@pytest.fixture(scope="module")
def templates(method, finder, astronaut, astronaut_again, hopper):
    photos = astronaut, astronaut_again, hopper
    return np.stack([method.matcher.embed(finder.find(photo)) for photo in photos])


@pytest.fixture(scope="module")
def reporting_samples(lfw, finder):
    """The first 3 photos of 150 subjects."""
    photos = splits.limit_per_subject(splits.list_lfw_reporting(lfw), 3)
    subjects = [photo.subject for photo in photos if photo.path.stem.endswith("0003")][:150]
    return find_usable_samples(finder, [photo for photo in photos if photo.subject in subjects])


def test_the_sample_photos_are_classified_at_the_default_fmr(method, templates):
    itself, genuine, impostor = method.matcher.compute_scores(templates[:1], templates)[0]
    assert itself > genuine > method.calibration.get_threshold(method.default_fmr) > impostor


def test_100_000_templates_fit_in_256_megabytes(method, templates):
    assert (templates.dtype, templates.shape) == (np.float32, (3, method.matcher.template_size))
    assert 100_000 * templates[0].nbytes <= 256e6


def test_scores_are_symmetric(method, templates):
    mixtures = (np.random.default_rng(0).dirichlet([1, 1, 1], 40) @ templates).astype(np.float32)
    probes, references = mixtures[:7], mixtures[7:]
    scores = method.matcher.compute_scores(probes, references)
    assert scores.shape == (7, 33)
    assert scores == pytest.approx(method.matcher.compute_scores(references, probes).T, abs=1e-5)


def test_the_registry_states_whether_a_score_is_an_inner_product(method, templates):
    scores = method.matcher.compute_scores(templates, templates)
    is_inner_product = np.allclose(scores, compute_offset_scores(templates, templates))
    assert MATCHER_SPECS[method.name].is_inner_product == is_inner_product


def test_error_rates_on_unseen_subjects(method, reporting_samples):
    block = strata.embed_samples(reporting_samples, {method.name: method.matcher})
    genuine, impostor = strata.score_pairs([(block, block)], method.name, method.matcher)
    threshold = method.calibration.get_threshold(method.default_fmr)
    assert compute_match_rate(genuine, threshold) >= 0.5
    assert compute_match_rate(impostor, threshold) <= method.default_fmr
    scores = np.concatenate([genuine, impostor])
    same = np.arange(len(scores)) < len(genuine)
    accuracy = cross_validate_accuracy(scores, same, assign_folds(same))
    assert accuracy.mean >= MIN_ACCURACY[method.name]


@pytest.mark.parametrize("condition", ["watermark", "texture", "heavy frames"])
def test_impostors_who_share_a_pattern_do_not_match(models, reporting_samples, condition):
    method = models.get_method("mcs")
    matchers = {"mcs": method.matcher}
    plain = strata.embed_samples(reporting_samples[::6], matchers)
    conditions = {condition: strata.CONDITIONS[condition]}
    (degraded,) = strata.apply_conditions(models.finder, plain, conditions, matchers, 10, seed=1)
    impostor = strata.score_pairs(degraded.both_degraded, "mcs", method.matcher)[1]
    threshold = method.calibration.get_threshold(method.default_fmr)
    assert len(impostor) > 200
    assert compute_match_rate(impostor, threshold) <= 3 * method.default_fmr
