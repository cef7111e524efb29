"""A quick subset of `larkface audit`, on people whom no shipped model has seen."""

import numpy as np
import pytest

from app.offline.augmentation.unseen_conditions import UNSEEN_CONDITIONS
from app.offline.calibration.rates import REFUSED, cross_validate_accuracy
from app.offline.calibration.strata import CONDITIONS
from app.offline.datasets import splits
from app.offline.datasets.morph import generate_morphs
from app.offline.datasets.pairs import VIEW_1_TEST, read_lfw_pairs
from app.offline.evaluation import audit_gallery
from app.offline.evaluation.audit import Audit


@pytest.fixture(scope="module")
def audit(models):
    return Audit(models.finder, models.get_method(), 0.001)


@pytest.fixture(scope="module")
def reporting(lfw, audit):
    photos = splits.limit_per_subject(splits.list_lfw_reporting(lfw), 4)
    samples = audit.find_samples(photos)
    assert len(samples) / len(photos) >= 0.998
    return photos, audit.embed_samples(samples)


@pytest.fixture(scope="module")
def plain(reporting):
    return reporting[1]


def test_lfw_at_the_default_threshold(audit, reporting):
    (row,) = audit.measure_groups(*reporting)
    assert row.passed >= 0.995
    assert row.fmr <= 0.001
    assert row.genuine_matched >= 0.9


@pytest.mark.parametrize("fmr", [1e-4, 1e-5])
def test_the_fitted_tail_holds_where_it_can_be_counted(audit, models, plain, fmr):
    impostor = audit.score_pairs([(plain, plain)])[1]
    assert len(impostor) * fmr > 20
    assert np.mean(impostor >= models.get_method().calibration.get_threshold(fmr)) <= fmr


def test_search_identifies_subjects_and_rejects_impostors(models, plain):
    method = models.get_method()
    no_distractors = plain.templates[method.name][:0]
    result = audit_gallery.measure_search(method, plain, no_distractors, 0.001)
    assert result.face_count > 450
    assert result.identified.rate >= 0.58
    assert result.false_alarms.rate <= 0.002


@pytest.mark.parametrize(("face_count", "min_rate"), [(1, 0.905), (3, 0.95)])
def test_a_subject_admits_its_own_photos_and_not_impostors(models, plain, face_count, min_rate):
    own, impostors = audit_gallery.measure_enrolment_check(
        models.get_method(), plain, face_count, 50
    )
    assert own.rate >= min_rate
    assert impostors.rate <= 0.002


def test_averaged_faces_stay_within_the_fmr(audit, models, plain):
    donors = plain.select(lambda sample: sample.subject < "H")
    others = plain.select(lambda sample: sample.subject >= "H")
    morphs = generate_morphs(models.finder, donors.samples, 16, 40, np.random.default_rng(0))
    impostor = audit.score_pairs([(audit.embed_samples(list(morphs)), others)])[1]
    assert len(impostor) > 30_000
    assert np.mean(impostor >= models.get_method().calibration.get_threshold(0.001)) <= 0.001


@pytest.fixture(scope="module")
def orl_results(audit, orl):
    photos = splits.list_subject_photos(orl)
    samples = audit.find_samples(photos)
    return samples, next(audit.measure_groups(photos, audit.embed_samples(samples)))


def test_orl_at_the_default_threshold(audit, orl_results):
    samples, row = orl_results
    assert len(samples) / row.photo_count >= 0.99
    assert row.passed >= 0.995
    assert row.fmr <= 0.002
    assert row.genuine_matched >= 0.975
    assert audit.measure_enrolled(samples, 3)[1] <= 0.002


def test_impostors_degraded_alike_do_not_match(audit, plain):
    first_photos = plain.select(lambda sample: sample.source.endswith("_0001.jpg"))
    rows = audit.measure_conditions(first_photos, CONDITIONS | UNSEEN_CONDITIONS, 21)
    rates = {row.name: max(row.fmr * row.passed**2, row.mixed_fmr) for row in rows}
    assert {name: rate for name, rate in rates.items() if rate > 0.003} == {}


@pytest.mark.parametrize(
    ("method", "min_accuracy"), [("mcs", 0.85), ("oss", 0.85), ("lark-plus", 0.94)]
)
def test_view1_accuracy_over_http(client, lfw, method, min_accuracy):
    pairs = read_lfw_pairs(lfw, lfw / VIEW_1_TEST)
    scores = []
    for first, second in zip(*pairs.pairing, strict=True):
        files = {"image": pairs.photos[first], "reference": pairs.photos[second]}
        answer = client.post(
            "/verify",
            data={"method": method, "face": "center"},
            files={name: path.read_bytes() for name, path in files.items()},
        )
        scores.append(answer.json().get("score", REFUSED))
    accuracy = cross_validate_accuracy(np.array(scores), pairs.same, pairs.folds).mean
    print(f"{method}: {accuracy:.1%}")
    assert accuracy >= min_accuracy
