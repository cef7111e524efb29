import json

import pytest

from app.service import Service
from tests.images import encode_image, open_image


@pytest.fixture
def write_directory(tmp_path):
    def write_files(files):
        for name, data in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(data)
        return tmp_path

    return write_files


@pytest.fixture
def count_faces(models):
    def read_counts():
        with Service(models=models) as service:
            return {each.subject: each.face_count for each in service.subjects().subjects}

    return read_counts


def test_a_directory_per_subject_is_enrolled_once(larkface, write_directory, count_faces, samples):
    directory = write_directory(
        {
            "Eileen [b]/1.jpg": samples["collins.jpg"],
            "Eileen [b]/2": samples["collins-2.jpg"],
            "Eileen [b]/cv.pdf": b"%PDF-1.7",
            "Eileen [b]/.DS_Store": b"\0",
            "Grâce/写真.jpg": samples["hopper.jpg"],
            "Grâce/Thumbs.db": b"\0",
            "Grâce/friends/1.jpg": samples["collins.jpg"],
        }
    )
    status, output, _ = larkface("enroll", directory)
    assert status == 0
    assert "Eileen [b]/cv.pdf: The file is a PDF" in output.replace("\\", "/")
    assert "friends: It is not a file" in output
    assert output.endswith("3 added, 0 already enrolled, 2 skipped.\n")
    assert larkface("enroll", directory)[1].endswith("0 added, 3 already enrolled, 2 skipped.\n")
    assert count_faces() == {"Eileen [b]": 2, "Grâce": 1}
    assert larkface("verify", directory / "Grâce/写真.jpg", "--subject", "Grâce")[0] == 0
    assert larkface("verify", directory / "Grâce/写真.jpg", "--subject", "Eileen [b]")[0] == 1


def test_a_misfiled_photo_is_left_out_even_if_it_comes_first(larkface, write_directory, samples):
    names = ("hopper.jpg", "collins.jpg", "collins-2.jpg")
    directory = write_directory({f"eileen/{n}.jpg": samples[name] for n, name in enumerate(names)})
    report = json.loads(larkface("enroll", directory, "--json")[1])
    assert report["added"] == 2
    assert [(each["path"], each["code"]) for each in report["skipped"]] == [
        (str(directory / "eileen/0.jpg"), "different_person")
    ]
    assert json.loads(larkface("enroll", directory, "--json", "--force")[1])["added"] == 1


def test_top_level_photos_need_a_subject_option(larkface, write_directory, count_faces, hopper):
    directory = write_directory(
        {"IMG_1.jpg": hopper, "IMG_2.jpg": encode_image(open_image(hopper).rotate(5))}
    )
    status, output, _ = larkface("enroll", directory)
    assert (status, count_faces()) == (2, {})
    assert "--by-file-name" in output
    larkface("enroll", directory, "--subject", "grace")
    larkface("enroll", directory, "--by-file-name")
    assert count_faces() == {"grace": 2, "IMG_1": 1, "IMG_2": 1}


def test_control_characters_in_a_name_are_escaped(larkface, write_directory, hopper):
    output = larkface("enroll", write_directory({"a\x1b[2J/1.jpg": hopper}))[1]
    assert "\x1b" not in output
    assert "control characters" in output


def test_unusable_storage_ends_the_run(larkface, write_directory, hopper, monkeypatch):
    directory = write_directory({"grace/1.jpg": hopper})
    monkeypatch.setenv("LARKFACE_DATA_DIR", str(directory / "grace/1.jpg"))
    status, output, errors = larkface("enroll", directory)
    assert (status, output) == (2, "")
    assert "Error" in errors


def test_by_file_name_takes_no_subject_from_a_directory(
    larkface, write_directory, count_faces, samples
):
    directory = write_directory(
        {
            "Grace Hopper.jpg": samples["hopper.jpg"],
            "E. Collins": samples["collins.jpg"],
            "retired/Eileen Collins.jpg": samples["collins-2.jpg"],
        }
    )
    output = larkface("enroll", directory, "--by-file-name")[1]
    assert count_faces() == {"Grace Hopper": 1, "E. Collins": 1}
    assert "retired: It is not a file" in output
