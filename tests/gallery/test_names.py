import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import InvalidRequest
from app.gallery.names import normalise_subject_id


@pytest.mark.parametrize(
    "text", ["", " ", " a", "a ", ".", "..", "a\nb", "a\0", "\ud800", "x" * 201, "e\u0301" * 5000]
)
def test_ids_that_could_not_be_read_back_are_refused(text):
    with pytest.raises(InvalidRequest) as refusal:
        normalise_subject_id(text)
    assert refusal.value.field == "subject"


@settings(derandomize=True)
@given(st.text(st.characters(categories=["L", "M", "N", "P", "S"]), min_size=3, max_size=40))
def test_the_way_accents_are_typed_does_not_matter(text):
    name = f"a{text}"
    assert normalise_subject_id(name) == normalise_subject_id(unicodedata.normalize("NFD", name))


@pytest.mark.parametrize(
    "subject",
    [
        *(f"a{character}da" for character in "\u200b\u200c\u200d\u2060\xad\u034f\u202e\ufe0f"),
        "\ufeffada",
        "ada\u200e",
        "ada\U000e0041",
        "1\ufe0f",
        "\u3164",
        "\u200c",
        "\ue000\u200d",
        "می\u200c\u200cشود",
        "علی\u200c",
        "🙂\u200d",
    ],
    ids=ascii,
)
def test_a_new_id_with_a_needless_invisible_character_is_refused(open_replica, sqlite_url, subject):
    with pytest.raises(InvalidRequest, match=r"invisible character U\+") as refusal:
        open_replica(sqlite_url).add_faces(normalise_subject_id(subject), 1)
    assert refusal.value.field == "subject"


def test_the_invisible_characters_that_scripts_need_are_kept(open_replica, sqlite_url):
    subjects = {
        "Persian": "علی\u200cپور",
        "Hijri year": "1400 \u0647\u200d",
        "Devanagari": "क्\u200dष",
        "Malayalam": "രാജന്\u200d",
        "Sinhala": "ශ්\u200dරී",
        "Bengali": "র\u200d্যাব",
        "Mongolian": "ᠨᠠ\u180bᠷ\u180eᠠ",
        "Japanese": "葛\U000e0100城",
        "emoji": "👩🏽\u200d🚀 ❤\ufe0f\u200d🔥 1\ufe0f\u20e3",
        "flag": "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
    }.values()
    replica = open_replica(sqlite_url)
    for subject in subjects:
        replica.add_faces(normalise_subject_id(subject), 1)
    assert [each.subject for each in replica.collection.list_subjects("", 20).subjects] == sorted(
        subjects
    )
