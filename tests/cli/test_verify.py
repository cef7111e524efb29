import json
from dataclasses import replace

import pytest

from app import Service
from benchmarks.server.harness import make_photo
from tests.images import compose_scene, open_image


@pytest.fixture(autouse=True)
def _enter_photo_directory(samples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, data in (samples | {"scan.jpg": b"%PDF-1.7"}).items():
        (tmp_path / name).write_bytes(data)


def test_the_exit_status_is_the_decision(larkface):
    status, output, _ = larkface("verify", "collins.jpg", "collins-2.jpg")
    assert (status, output.split(":")[0]) == (0, "match")
    status, output, _ = larkface("verify", "collins.jpg", "hopper.jpg")
    assert (status, output.split(":")[0]) == (1, "no match")


def test_json_is_the_answer_of_the_api(larkface):
    status, output, _ = larkface("verify", "collins.jpg", "hopper.jpg", "--json", "--fmr", 0.0001)
    answer = json.loads(output)
    assert (status, answer["match"], answer["fmr"]) == (1, False, 0.0001)
    assert set(answer["faces"]) == {"image", "reference"}


@pytest.mark.parametrize("name", ["фото 写真 صورة.png", "no extension", "[red]x.jpg"])
def test_a_file_is_judged_by_its_content_and_not_its_name(larkface, tmp_path, name):
    (tmp_path / "collins-2.jpg").rename(name)
    assert larkface("verify", "collins.jpg", name)[0] == 0


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["scan.jpg"], "scan.jpg: The file is a PDF"),
        (["missing.jpg"], "missing.jpg: The file cannot be read"),
        (["."], "cannot be read"),
        (["hopper.jpg", "--method", "magic"], "Unknown method"),
        (["hopper.jpg", "--fmr", "0"], "fmr"),
        (["hopper.jpg", "--fmr", "nan"], "fmr"),
        (["--subject", "nobody"], "No subject 'nobody'"),
        ([], "second photo"),
    ],
)
def test_an_error_exits_with_2_and_names_its_cause(larkface, arguments, expected_message):
    status, output, errors = larkface("verify", "collins.jpg", *arguments)
    assert (status, output) == (2, "")
    assert expected_message in errors


def test_an_error_is_json_too(larkface):
    status, output, _ = larkface("verify", "collins.jpg", "scan.jpg", "--json")
    problem = json.loads(output)
    assert (status, problem["code"], problem["field"]) == (2, "unsupported_image", "reference")


def test_a_bad_setting_is_an_error_and_not_a_failed_match(larkface, monkeypatch):
    monkeypatch.setenv("LARKFACE_THREADS", "many")
    status, _, errors = larkface("verify", "collins.jpg", "hopper.jpg")
    assert status == 2
    assert "threads" in errors.lower()
    assert "Traceback" not in errors


def test_a_mistyped_data_directory_is_named_and_not_created(larkface, tmp_path, monkeypatch):
    monkeypatch.setenv("LARKFACE_DATA_DIR", str(tmp_path / "dtaa"))
    status, output, _ = larkface("verify", "collins.jpg", "--subject", "ada", "--json")
    assert (status, json.loads(output)["code"]) == (2, "unknown_subject")
    assert "dtaa" in json.loads(output)["detail"]
    assert not (tmp_path / "dtaa").exists()


def test_an_omitted_fmr_is_the_default_of_the_method(larkface, models, monkeypatch):
    monkeypatch.setitem(models.methods, "mcs", replace(models.methods["mcs"], default_fmr=0.005))
    for method, expected in (("lark-plus", 0.001), ("mcs", 0.005)):
        _, output, _ = larkface("verify", "collins.jpg", "hopper.jpg", "--json", "--method", method)
        assert json.loads(output)["fmr"] == expected


def test_a_copy_of_the_reference_is_reported(larkface):
    assert "copy" in larkface("verify", "collins.jpg", "collins.jpg")[2]
    assert larkface("verify", "collins.jpg", "hopper.jpg")[2] == ""


def test_a_subject_is_looked_up_in_its_collection(larkface, hopper):
    with Service() as service:
        service.enroll("grace", [hopper], collection="north")
    assert larkface("verify", "hopper.jpg", "--subject", "grace", "--collection", "north")[0] == 0
    assert larkface("verify", "hopper.jpg", "--subject", "grace")[0] == 2


def test_a_face_is_selected_by_the_index_that_the_error_lists(larkface):
    crops = (open_image(make_photo(person)) for person in ("collins", "hopper"))
    compose_scene((500, 250), (next(crops), 1, (0, 0)), (next(crops), 1, (250, 0))).save("two.jpg")
    faces = json.loads(larkface("verify", "two.jpg", "hopper.jpg", "--json")[1])["faces"]
    assert len(faces) == 2
    for face in faces:
        expected = int(face["box"]["x"] < 250)
        assert (
            larkface("verify", "two.jpg", "hopper.jpg", "--face-index", face["index"])[0]
            == expected
        )
        option = f"--reference-face-index={face['index']}"
        assert larkface("verify", "hopper.jpg", "two.jpg", option)[0] == expected
