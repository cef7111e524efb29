import base64
import io
from dataclasses import replace

import pytest
from PIL import Image

from benchmarks.server.harness import enroll_subject, make_photo, verify_subject
from tests.images import encode_image
from tests.serving import parse_problem


@pytest.fixture(scope="module")
def blank():
    file = io.BytesIO()
    Image.new("RGB", (200, 200), "grey").save(file, "JPEG")
    return file.getvalue()


def make_group_photo(*photos):
    composite = Image.new("RGB", (250 * len(photos), 250))
    for index, photo in enumerate(photos):
        composite.paste(Image.open(io.BytesIO(photo)), (250 * index, 0))
    return encode_image(composite)


@pytest.fixture(scope="module")
def group_photo():
    return make_group_photo(make_photo(), make_photo("hopper"))


def test_verify_tells_people_apart(client, astronaut, astronaut_again, hopper):
    same = client.post("/verify", files={"image": astronaut, "reference": astronaut_again}).json()
    other = client.post("/verify", files={"image": astronaut, "reference": hopper}).json()
    assert (same["match"], other["match"]) == (True, False)
    assert same["score"] >= same["threshold"] > other["score"]
    assert (same["method"], same["fmr"]) == ("lark-plus", 0.001)
    assert set(same["faces"]) == {"image", "reference"}
    box, landmarks = (same["faces"]["image"][name] for name in ("box", "landmarks"))
    assert box["x"] < 224 < box["x"] + box["width"] and box["y"] < 120 < box["y"] + box["height"]
    assert len(landmarks) == 39


def test_a_lower_rate_raises_the_threshold(client):
    files = {"image": make_photo(), "reference": make_photo()}
    lenient, strict = (
        client.post("/verify", files=files, data={"fmr": r}) for r in ("0.01", "1e-4")
    )
    assert lenient.json()["threshold"] < strict.json()["threshold"]


@pytest.mark.parametrize("field", ["image", "reference"])
def test_a_refusal_names_the_photo_at_fault(client, blank, group_photo, field):
    cases = {
        blank: (422, "no_face"),
        group_photo: (422, "multiple_faces"),
        b"%PDF-1.7": (415, "unsupported_image"),
        b"": (415, "unsupported_image"),
    }
    for path in ("/verify", "/explain"):
        for image, expected in cases.items():
            response = client.post(
                path, files={"image": make_photo(), "reference": make_photo(), field: image}
            )
            assert parse_problem(response) == (*expected, field)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"subject": "nobody"}, (404, "unknown_subject", "subject")),
        ({}, (422, "invalid_request", "reference")),
        ({"subject": "a", "reference_template": "b"}, (422, "invalid_request", "reference")),
        ({"reference_template": "[0.1]"}, (422, "invalid_request", "reference_template")),
        ({"reference_template": "lark-plus.00.AA"}, (409, "stale_template", "reference_template")),
        ({"subject": "a", "method": "magic"}, (422, "invalid_request", "method")),
        ({"subject": "a", "face": "nicest"}, (422, "invalid_request", "face")),
        ({"subject": "a", "fmr": "1e-30"}, (422, "invalid_request", "fmr")),
        ({"subject": "a", "fmr": "nan"}, (422, "invalid_request", "fmr")),
        ({"subject": "a", "fmr": "0"}, (422, "invalid_request", "fmr")),
        ({"subject": "a", "frm": "0.00001"}, (422, "invalid_request", "frm")),
    ],
)
def test_verify_refuses_bad_fields(client, fields, expected):
    assert (
        parse_problem(client.post("/verify", files={"image": make_photo()}, data=fields))
        == expected
    )


def test_a_batch_has_a_result_or_a_problem_for_each_image(client, blank):
    images = [
        base64.b64encode(entry).decode() for entry in (make_photo(), blank, make_photo("hopper"))
    ]
    results = client.post("/embed/batch", json={"image": [*images, "?"]}).json()["results"]
    assert [entry.get("code") for entry in results] == [None, "no_face", None, "invalid_request"]
    assert results[0] == client.post("/embed", files={"image": make_photo()}).json()
    unknown = client.post("/embed/batch", json={"image": images, "method": "magic"})
    assert parse_problem(unknown) == (422, "invalid_request", "method")


def test_compare_scores_a_thousand_templates_and_no_more(client):
    files = [("image", make_photo()), ("image", make_photo("hopper"))]
    a, b = (
        entry["template"] for entry in client.post("/embed/batch", files=files).json()["results"]
    )
    answer = client.post("/compare", json={"probes": [a, b], "references": [b] * 999 + [a]}).json()
    matches = [[score >= answer["threshold"] for score in row] for row in answer["scores"]]
    assert matches == [[False] * 999 + [True], [True] * 999 + [False]]
    too_many = client.post("/compare", json={"probes": [a] * 1001, "references": [b]})
    assert parse_problem(too_many) == (422, "invalid_request", "probes")


def test_enrol_verify_and_identify(open_client, database_url):
    client = open_client(database_url=database_url)
    enrolled = enroll_subject(client, "collins", make_photo(), make_photo(variant=1))
    assert (enrolled.status_code, enrolled.json()["face_count"]) == (201, 2)
    enroll_subject(client, "hopper", make_photo("hopper"), force="true")
    assert verify_subject(client, "collins", make_photo(variant=25)).json()["match"]
    assert not verify_subject(client, "hopper", make_photo(variant=25)).json()["match"]
    found = client.post(
        "/identify", files={"image": make_photo("hopper")}, data={"limit": "1"}
    ).json()
    assert [(entry["subject"], entry["match"]) for entry in found["candidates"]] == [
        ("hopper", True)
    ]


def test_explain_gives_five_images(client):
    answer = client.post(
        "/explain", files={"image": make_photo(), "reference": make_photo("hopper")}
    ).json()
    formats = [Image.open(io.BytesIO(base64.b64decode(png))).format for png in answer.values()]
    assert formats == ["PNG"] * 5


def test_detect_lists_the_faces_that_multiple_faces_reports(client, blank, group_photo):
    assert client.post("/detect", files={"image": blank}).json() == {"faces": []}
    faces = client.post("/detect", files={"image": group_photo}).json()["faces"]
    assert [set(face) for face in faces] == [{"index", "box", "landmarks", "quality"}] * 2
    problem = client.post("/embed", files={"image": group_photo}).json()
    assert problem["faces"] == [{"index": face["index"], "box": face["box"]} for face in faces]


def test_face_index_selects_an_entry_of_detect_on_every_route(client, group_photo):
    def post_group(path, **fields):
        files = {"image": group_photo}
        if "reference_face_index" in fields:
            files["reference"] = group_photo
        return client.post(path, files=files, data=fields)

    for face in post_group("/detect").json()["faces"]:
        index = face["index"]
        pair = {"face_index": index, "reference_face_index": 0}
        verification = post_group("/verify", **pair).json()
        assert verification["match"] == (index == 0)
        assert post_group("/explain", **pair).is_success
        selected = [
            verification["faces"]["image"],
            post_group("/embed", face_index=index).json()["face"],
            post_group("/embed/batch", face_index=index).json()["results"][0]["face"],
            post_group("/identify", face_index=index).json()["face"],
            post_group("/enroll", face_index=index, subject=f"s{index}").json()["faces"][0],
        ]
        assert [entry["box"] for entry in selected] == [face["box"]] * 5
    for fields, field in [
        ({"face_index": 2, "reference_face_index": 0}, "face_index"),
        ({"face_index": -1, "reference_face_index": 0}, "face_index"),
        ({"face_index": 0, "reference_face_index": 2}, "reference_face_index"),
        ({"face": "all", "reference_face_index": 0}, "face"),
    ]:
        assert parse_problem(post_group("/verify", **fields)) == (422, "invalid_request", field)


def test_identify_gives_a_result_or_a_problem_for_each_face(client, blank):
    for person in ("collins", "hopper"):
        enroll_subject(client, person, make_photo(person)).raise_for_status()
    dark = Image.open(io.BytesIO(make_photo())).point(lambda value: value // 12)
    group = make_group_photo(make_photo(), make_photo("hopper"), encode_image(dark))

    def identify_all(image):
        return client.post("/identify", files={"image": image}, data={"face": "all"}).json()

    results = identify_all(group)["results"]
    outcomes = [entry.get("code") or entry["candidates"][0]["subject"] for entry in results]
    faces = client.post("/detect", files={"image": group}).json()["faces"]
    assert outcomes == [
        ("collins", "hopper", "low_quality")[int(face["box"]["x"] // 250)] for face in faces
    ]
    assert len(outcomes) == 3
    assert identify_all(blank)["results"] == []


def test_an_omitted_fmr_is_the_default_of_the_method(client, models, monkeypatch):
    monkeypatch.setitem(models.methods, "mcs", replace(models.methods["mcs"], default_fmr=0.005))
    default_rates = {
        entry["name"]: entry["default_fmr"] for entry in client.get("/methods").json()["methods"]
    }
    assert (default_rates["lark-plus"], default_rates["mcs"]) == (0.001, 0.005)
    assert enroll_subject(client, "collins", make_photo(), method="mcs").status_code == 201
    assert verify_subject(client, "collins", make_photo(), method="mcs").json()["fmr"] == 0.005
    explicit = verify_subject(client, "collins", make_photo(), method="mcs", fmr="0.001")
    assert explicit.json()["fmr"] == 0.001
    unknown = enroll_subject(client, "collins", make_photo(), method="magic")
    assert parse_problem(unknown) == (422, "invalid_request", "method")
