import pytest

from app.offline.calibration import strata
from app.offline.calibration.strata import CONDITIONS, PEERS, Block
from app.offline.datasets.samples import Sample, make_degraded_copies


@pytest.fixture(scope="module")
def face(finder, astronaut):
    return finder.find(astronaut)


def list_subjects(blocks):
    return [[sample.subject for sample in block.samples] for block in blocks]


def test_impostors_degraded_alike_are_of_one_group_and_every_group_is_used(finder, face):
    plain = Block([Sample(face, group, group) for _ in range(4) for group in "abc"], {})
    (condition,) = strata.apply_conditions(finder, plain, {"grey": CONDITIONS["grey"]}, {}, 3, 0)
    degraded, references = zip(*condition.variants, strict=True)
    assert ["".join(each) for each in list_subjects(degraded)] == ["aaa", "bbb", "ccc"] * 5
    assert ["".join(each) for each in list_subjects(references)] == ["aaaa", "bbbb", "cccc"] * 5


def test_peers_share_a_group_and_an_age_and_an_unknown_age_is_left_out(face):
    ages = (None, 20, 30, 40, 50, 70)
    plain = Block([Sample(face, f"{group}{age}", group, age) for age in ages for group in "ab"], {})
    assert {name: list_subjects(strata.select_peers(plain, name)) for name in PEERS} == {
        "under 30": [["a20"], ["b20"]],
        "30 to 49": [["a30", "a40"], ["b30", "b40"]],
        "50 or older": [["a50", "a70"], ["b50", "b70"]],
        "under 30, posed": [["a20"], ["b20"]],
        "turned aside": [],
        "dark eyes": [],
    }


def test_each_pair_is_scored_once_and_no_photo_meets_its_own_copy(models, face):
    subjects, matcher = ["ada", "ada", None, None], models.get_method().matcher
    samples = [Sample(face, person, "all", source=str(n)) for n, person in enumerate(subjects)]
    plain, copies = (strata.embed_samples(samples, {"default": matcher}) for _ in range(2))
    for pairs, expected in (((plain, plain), [1, 5]), ((copies, plain), [2, 10])):
        assert list(map(len, strata.score_pairs([pairs], "default", matcher))) == expected


def test_an_older_face_has_more_copies_in_the_negative_set(finder, astronaut):
    face = finder.find(astronaut)
    younger, older = (
        make_degraded_copies(finder, [Sample(face, None, "all", age)] * 9, seed=0)
        for age in (40, 50)
    )
    assert len(older) > 2 * len(younger) > 0
