import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import DatasetError
from app.offline.datasets.pair_table import read_pair_table
from app.offline.datasets.pairs import VIEW_2, read_lfw_pairs, sample_pairs

CLEAN_TABLE = "image1,image2,same\na/1.jpg,a/2.jpg,1\nb/é.jpg,b/2.jpg,1\na/1.jpg,b/2.jpg,0\na/2.jpg,b/é.jpg,0\n"  # noqa: E501


def read_table(tmp_path, text, encoding="utf-8"):
    (tmp_path / "pairs.csv").write_bytes(text.encode(encoding))
    pairs = read_pair_table(tmp_path / "pairs.csv", tmp_path)
    names = [photo.relative_to(tmp_path).as_posix() for photo in pairs.photos]
    return [(names[a], names[b], s) for a, b, s in zip(*pairs.pairing, pairs.same, strict=True)]


def test_view_2_gets_its_official_folds(lfw):
    pairs = read_lfw_pairs(lfw, lfw / VIEW_2)
    assert pairs.folds.tolist() == np.repeat(range(10), 600).tolist()
    assert pairs.same.tolist() == np.tile(np.repeat([True, False], 300), 10).tolist()
    assert all(photo.is_file() for photo in pairs.photos)


def test_a_bad_line_of_an_lfw_list_is_named(tmp_path):
    (tmp_path / "list.txt").write_text("2\nAnn 1 2\nAnn one Bob 2\n")
    with pytest.raises(DatasetError, match="line 3"):
        read_lfw_pairs(tmp_path, tmp_path / "list.txt")


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 4), max_size=12))
def test_every_pair_is_sampled_once_below_the_limits(subjects):
    (first, second), same = sample_pairs(np.array(subjects, int), 100, 100)
    sampled = sorted((min(a, b), max(a, b), s) for a, b, s in zip(first, second, same, strict=True))
    all_pairs = itertools.combinations(range(len(subjects)), 2)
    assert sampled == [(a, b, subjects[a] == subjects[b]) for a, b in all_pairs]


def test_each_class_of_pair_has_its_own_limit():
    _, same = sample_pairs(np.repeat(range(10), 4), max_genuine=7, max_impostor=20)
    assert (same.sum(), (~same).sum()) == (7, 20)


def test_a_clean_table_is_parsed(tmp_path):
    assert read_table(tmp_path, CLEAN_TABLE)[1:3] == [
        ("b/é.jpg", "b/2.jpg", 1),
        ("a/1.jpg", "b/2.jpg", 0),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN_TABLE.replace(",", ";").replace("\n", "\r\n"),
        CLEAN_TABLE.replace(",", "\t"),
        CLEAN_TABLE.replace(",", " , "),
        CLEAN_TABLE.replace("\n", "\n,,\n\n"),
        CLEAN_TABLE.replace("image1,image2,same", "My pairs,,\nImage 1,IMAGE_2,Same?"),
        CLEAN_TABLE.replace(",1\n", ",TRUE\n").replace(",0\n", ",No\n"),
        CLEAN_TABLE.replace(",1\n", ",1.00E+00\n").replace(",0\n", ",0E+00\n"),
        CLEAN_TABLE.replace("/", "\\"),
        "".join(f"note,{line},\n" for line in CLEAN_TABLE.splitlines()),
        CLEAN_TABLE.replace(",1\n", ',1,"retaken, twice, later\nsee ""log"""\n'),
        "".join(f'"two\nlines",{line}\n' for line in CLEAN_TABLE.splitlines()),
        CLEAN_TABLE.replace(",1\n", ',1,"good" photo\n'),
    ],
)
def test_a_table_reads_the_same_as_a_spreadsheet_saves_it(tmp_path, text):
    assert read_table(tmp_path, text) == read_table(tmp_path, CLEAN_TABLE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN_TABLE + "a/1.jpg,b/2.jpg,maybe\n", "line 6: 'maybe'"),
        (CLEAN_TABLE + "a/1.jpg,b/2.jpg\n", "line 6: ''"),
        (CLEAN_TABLE + "a/1.jpg,,1\n", "line 6: a pair needs two photos"),
        (CLEAN_TABLE.partition("\n")[2], "header row"),
        (CLEAN_TABLE.replace("same", "same,label"), "'same' and 'label'"),
        (CLEAN_TABLE.replace(",0\n", ",1\n"), "Found 4 and 0"),
        (
            CLEAN_TABLE + 'a/1.jpg,b/2.jpg,0,"retaken\na/2.jpg,b/2.jpg,0\n',
            "line 6: a quotation mark",
        ),
        (CLEAN_TABLE + 'a/1.jpg,b/2.jpg,0,"retaken\na/2.jpg,b/2.jpg\n', "line 6: a quotation mark"),
        (CLEAN_TABLE + 'a/1.jpg,b/2.jpg,0,"x\na/2.jpg,b/2.jpg,0,2"\n', "line 6: a quotation mark"),
        (CLEAN_TABLE + '"a/1.jpg,b/2.jpg,0\n"a/2.jpg",b/2.jpg,0\n', "line 6: a quotation mark"),
        (CLEAN_TABLE.replace("same\n", 'same,"note\n'), "line 1: a quotation mark"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(DatasetError, match=message):
        read_table(tmp_path, text)


def test_a_table_that_is_not_utf8_is_refused(tmp_path):
    with pytest.raises(DatasetError, match="UTF-8"):
        read_table(tmp_path, CLEAN_TABLE, "utf-16")
