import json
import re
import shutil

import pytest
from PIL import Image, ImageFilter

from app.faces.find import FaceFinder
from app.offline.evaluation.tables.document import HEADER, replace_section

MARKUP_NAME = "[bold]&lt;i' onload='x.jpg"


@pytest.fixture(autouse=True)
def isolate_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: tmp_path / "cache")


@pytest.fixture
def photo_directory(tmp_path, astronaut, astronaut_again, hopper):
    photos = {"eileen/1.jpg": astronaut, "eileen/2.jpg": astronaut_again}
    photos |= {"grace/1.jpg": hopper, "grace/2.jpg": hopper}
    for name, data in photos.items():
        (tmp_path / "people" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "people" / name).write_bytes(data)
    return tmp_path / "people"


@pytest.fixture
def evaluate(larkface, tmp_path):
    def run_evaluate(*arguments):
        status, output, errors = larkface("evaluate", *arguments, "--json", tmp_path / "out.json")
        assert status == 0, errors
        return json.loads((tmp_path / "out.json").read_bytes()), output + errors

    return run_evaluate


@pytest.fixture
def small_lfw(lfw, tmp_path):
    """The first 15 pairs of each kind in each fold of View 2."""
    lines = (lfw / "pairs.txt").read_text().splitlines()[1:]
    (tmp_path / "list.txt").write_text("\n".join(x for i, x in enumerate(lines) if i % 300 < 15))
    return lfw, "--pairs", tmp_path / "list.txt"


def test_a_directory_per_subject_gives_every_pair(evaluate, photo_directory):
    results, output = evaluate(photo_directory)
    (result,) = results["results"]
    assert (result["genuine_pairs"], result["impostor_pairs"]) == (2, 4)
    assert (result["auc"], result["eer"], result["served"]["fmr"]) == (1, 0, 0)
    assert re.search(r"AUC +1\.0000", output)


def test_an_unreadable_photo_is_named_and_its_pairs_stay(evaluate, photo_directory, tmp_path):
    (photo_directory / "grace" / MARKUP_NAME).write_bytes(b"not a photo")
    results, output = evaluate(photo_directory, "--html", tmp_path / "out.html")
    (result,) = results["results"]
    assert (result["genuine_pairs"], result["refused_pairs"], result["eer"]) == (4, 4, 0.5)
    assert result["refused_photos"][0]["code"] == "unsupported_image"
    assert MARKUP_NAME in output

    report = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert "[bold]&amp;lt;i&#x27; onload=&#x27;x.jpg" in report
    assert re.findall(r'(?:src|href)="(.{5})', report) == ["data:"] * 3


def test_the_quality_gate_applies_unless_it_is_disabled(evaluate, photo_directory):
    path = photo_directory / "grace" / "2.jpg"
    Image.open(path).filter(ImageFilter.GaussianBlur(10)).save(path)
    (gated,) = evaluate(photo_directory)[0]["results"]
    assert [photo["code"] for photo in gated["refused_photos"]] == ["low_quality"]
    assert evaluate(photo_directory, "--no-gate")[0]["results"][0]["refused_photos"] == []


def test_each_method_is_measured_at_its_default_fmr(evaluate, photo_directory):
    results = evaluate(photo_directory, "--method", "lark-plus", "--method", "mcs")[0]["results"]
    assert [result["served"]["promised_fmr"] for result in results] == [0.001, 0.01]


def test_rates_come_with_counts_and_upper_bounds(evaluate, photo_directory):
    (photo_directory / "grace" / "damaged.jpg").write_bytes(b"\xff\xd8")
    results, output = evaluate(photo_directory)
    served = results["results"][0]["served"]
    assert (served["false_matches"], served["false_non_matches"]) == (0, 2)
    # Only 4 of the 6 impostor pairs were compared, and (1 - bound) ** 4 is 5%.
    assert served["fmr_upper_bound"] == pytest.approx(1 - 0.05 ** (1 / 4))
    assert re.search(r"FMR at the served threshold +0 of 6 \(0%\)", output)
    assert re.search(r"FMR, 95% upper bound +52\.7%", output)


def test_only_photos_are_counted_and_other_entries_are_named(evaluate, photo_directory, hopper):
    (photo_directory / "grace" / "2.jpg").rename(photo_directory / "grace" / "2")
    (photo_directory / "grace" / "2019").mkdir()
    for name in ("grace/2019/3.jpg", "loose.jpg"):
        (photo_directory / name).write_bytes(hopper)
    for name in ("Thumbs.db", "desktop.ini", "1.xmp", "notes.txt"):
        (photo_directory / "grace" / name).write_bytes(b"not a photo")
    results, output = evaluate(photo_directory)
    (result,) = results["results"]
    assert (result["photos"], result["genuine_pairs"], result["refused_pairs"]) == (4, 2, 0)
    skipped = ["grace/1.xmp", "grace/2019", "grace/notes.txt", "loose.jpg"]
    assert [note.partition(": ")[0] for note in results["notes"]] == [
        f"Skipped {photo_directory / name}" for name in skipped
    ]
    assert all(note in output for note in results["notes"])


def test_people_one_level_too_deep_are_named(larkface, photo_directory, tmp_path):
    status, _, errors = larkface("evaluate", tmp_path)
    assert status == 2
    assert f"{photo_directory / 'grace'}: It is not a file" in errors


@pytest.mark.parametrize("option", ["--json", "--html"])
def test_a_report_replaces_only_an_earlier_report(
    larkface, photo_directory, tmp_path, hopper, option
):
    status, _, errors = larkface(
        "evaluate", photo_directory, option, photo_directory / "grace" / "1.jpg"
    )
    assert (photo_directory / "grace" / "1.jpg").read_bytes() == hopper
    assert status == 2 and "not an earlier report" in errors
    for _ in range(2):
        assert larkface("evaluate", photo_directory, option, tmp_path / "report")[0] == 0


def test_a_table_of_pairs_may_name_a_missing_photo(evaluate, photo_directory):
    (photo_directory / "pairs.csv").write_text(
        "Image1;Image2;Same\neileen/1.jpg;eileen/2.jpg;yes\ngrace/1.jpg;grace/9.jpg;yes\n"
        "eileen/1.jpg;grace/1.jpg;no\neileen/2.jpg;grace/2.jpg;no\n"
    )
    (result,) = evaluate(photo_directory / "pairs.csv")[0]["results"]
    assert (result["refused_pairs"], result["refused_photos"][0]["code"]) == (1, "unreadable")


def test_the_cache_is_used_until_a_photo_changes(evaluate, photo_directory, monkeypatch):
    first = evaluate(photo_directory)[0]
    with monkeypatch.context() as patch:
        patch.setattr(FaceFinder, "find", lambda *_: pytest.fail("the cache was not used"))
        assert evaluate(photo_directory)[0] == first
    shutil.copyfile(photo_directory / "eileen/1.jpg", photo_directory / "grace/2.jpg")
    assert evaluate(photo_directory)[0]["results"][0]["auc"] < 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--method", "nope"], "Unknown method"),
        (["--protocol", "oss"], "needs LFW"),
        (["--pairs", "absent.txt"], "absent.txt"),
        (["--html", "absent/report.html"], "not a directory"),
    ],
)
def test_an_invalid_option_is_named(larkface, photo_directory, options, cause):
    status, _, errors = larkface("evaluate", photo_directory, *options)
    assert status == 2
    assert cause in errors


def test_training_subjects_cause_a_warning(evaluate, small_lfw):
    assert "peopleDevTrain.txt" in evaluate(*small_lfw)[0]["notes"][0]


@pytest.mark.parametrize(("protocol", "min_auc"), [("unsupervised", 0.68), ("fusion", 0.72)])
def test_the_paper_s_protocols_on_unaligned_photos(evaluate, small_lfw, protocol, min_auc):
    (result,) = evaluate(*small_lfw, "--protocol", protocol)[0]["results"]
    assert (result["genuine_pairs"], result["refused_pairs"]) == (150, 0)
    assert result["auc"] > min_auc


def test_one_section_of_the_table_is_replaced_in_its_place(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("\n".join(["Before", *HEADER, "| a | 1 |", "| b | 2 |", "", "After", ""]))
    replace_section(page, "a", ["| a | 3 |", "| a | 4 |"], ["a", "b"])
    expected = ["Before", *HEADER, "| a | 3 |", "| a | 4 |", "| b | 2 |", "", "After"]
    assert page.read_text().splitlines() == expected


def test_a_missing_data_set_is_reported_before_any_work(larkface, tmp_path):
    status, output, errors = larkface("tables", "--lfw-a", tmp_path)
    assert (status, output) == (2, "")
    assert "--lfw," in errors
