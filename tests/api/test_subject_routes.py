import json
from urllib.parse import quote

import pytest

from benchmarks.server.harness import enroll_subject, make_photo, verify_subject
from tests.serving import parse_problem

UNUSUAL_IDS = [
    "José (HR) [2]",
    "team/alice",
    "a/faces/b",
    "a/faces",
    "../up",
    "/rooted/",
    "a//b",
    "...",
    "100%25 & more?#+",
    "back\\slash",
    "'); DROP TABLE faces; --",
    "<b>名前</b> 🙂",
    "می\u200cشود",
    "😀" * 200,
]


def test_any_id_that_can_be_enrolled_can_be_read_and_deleted(open_client, database_url):
    client = open_client(database_url=database_url)
    images = make_photo(), make_photo(variant=1)
    faces = {name: enroll_subject(client, name, *images).json()["faces"] for name in UNUSUAL_IDS}
    listed = client.get("/subjects").json()["subjects"]
    assert [each["subject"] for each in listed] == sorted(UNUSUAL_IDS)
    for name, (first, second) in faces.items():
        path = f"/subjects/{quote(name, safe='')}"
        assert client.delete(f"{path}/faces/{first['id']}").status_code == 204
        subject = client.get(path).json()
        assert (subject["subject"], [f["id"] for f in subject["faces"]]) == (name, [second["id"]])
        assert parse_problem(client.delete(f"{path}/faces/{first['id']}")) == (
            404,
            "unknown_face",
            "id",
        )
        assert client.delete(path).status_code == 204
        assert parse_problem(client.get(path)) == (404, "unknown_subject", "subject")
    assert client.get("/subjects").json() == {"subjects": [], "total": 0, "next": None}


def test_an_accent_typed_either_way_is_one_subject(client):
    assert enroll_subject(client, "Jose\u0301/x", make_photo()).json()["subject"] == "Jos\u00e9/x"
    assert verify_subject(client, "Jos\u00e9/x", make_photo()).json()["match"]
    assert client.delete("/subjects/Jose\u0301/x").status_code == 204


def test_pages_follow_one_another(client):
    for name in "abc":
        enroll_subject(client, name, make_photo())
    first = client.get("/subjects", params={"limit": 2}).json()
    second = client.get("/subjects", params={"limit": 2, "after": first["next"]}).json()
    assert [each["subject"] for each in first["subjects"] + second["subjects"]] == list("abc")
    assert (second["total"], second["next"]) == (3, None)


@pytest.mark.parametrize(
    ("path", "field"),
    [
        ("/subjects/%00", "subject"),
        ("/subjects/%FF", "subject"),
        ("/subjects/", "subject"),
        ("/subjects?after=%00", "after"),
        ("/subjects?limit=0", "limit"),
    ],
)
def test_bad_ids_and_pages_are_refused(client, path, field):
    assert parse_problem(client.get(path)) == (422, "invalid_request", field)


def test_search_ignores_case_and_accents(client):
    for name in ("José Ortiz", "Josephine", "100%"):
        enroll_subject(client, name, make_photo()).raise_for_status()

    def search_subjects(text):
        page = client.get("/subjects", params={"search": text}).json()
        return [row["subject"] for row in page["subjects"]]

    assert search_subjects("JOSE ") == ["José Ortiz"]
    assert search_subjects("osé") == ["Josephine", "José Ortiz"]
    assert search_subjects("%") == ["100%"]
    assert client.get("/subjects?search=%00").status_code in (200, 422)


def test_patch_changes_only_the_fields_that_it_names(open_client, database_url):
    client = open_client(database_url=database_url)
    fields = {"metadata": '{"badge": 7}', "expires_at": "2099-01-01T01:00:00+01:00"}
    enroll_subject(client, "a/b", make_photo(), **fields).raise_for_status()

    def patch_subject(path, **body):
        result = client.patch(path, json=body).raise_for_status().json()
        return result["subject"], result["metadata"], result["expires_at"]

    expiry = "2099-01-01T00:00:00Z"
    assert patch_subject("/subjects/a%2Fb", subject="ada") == ("ada", {"badge": 7}, expiry)
    assert patch_subject("/subjects/ada", metadata={"site": "é"}) == ("ada", {"site": "é"}, expiry)
    assert patch_subject("/subjects/ada", expires_at=None) == ("ada", {"site": "é"}, None)
    found = client.post("/identify", files={"image": make_photo()}).json()
    assert found["candidates"][0]["metadata"] == {"site": "é"}
    assert patch_subject("/subjects/ada", metadata=None) == ("ada", {}, None)
    assert client.get("/subjects/a%2Fb").status_code == 404


def test_a_duplicate_is_reported_and_can_be_merged(client):
    enroll_subject(client, "ada", make_photo()).raise_for_status()
    duplicate = enroll_subject(client, "a.lovelace", make_photo(variant=25)).json()
    assert [entry["subject"] for entry in duplicate["possible_duplicates"]] == ["ada"]
    response = client.patch("/subjects/a.lovelace", json={"subject": "ada"})
    assert parse_problem(response) == (409, "subject_exists", "subject")
    merged = client.patch("/subjects/a.lovelace", json={"subject": "ada", "merge": True}).json()
    assert (merged["subject"], merged["face_count"]) == ("ada", 2)
    enroll_subject(client, "grace", make_photo("hopper")).raise_for_status()
    merge = {"subject": "ada", "merge": True}
    assert parse_problem(client.patch("/subjects/grace", json=merge))[1] == "different_person"
    assert client.patch("/subjects/grace", json=merge | {"force": True}).json()["face_count"] == 3


def test_invalid_changes_are_refused(client):
    enroll_subject(client, "ada", make_photo()).raise_for_status()
    original = client.get("/subjects/ada").json()
    for body, field in [
        ('{"metadata": [1]}', "metadata"),
        ('{"metadata": "{"}', "metadata"),
        ('{"metadata": {"a": NaN}}', "metadata"),
        (json.dumps({"metadata": {"a": "x" * 5000}}), "metadata"),
        ('{"expires_at": "2099-01-01T00:00:00"}', "expires_at"),
        ('{"expires_at": "9999-12-31T23:59:59-23:00"}', "expires_at"),
        ('{"subject": ""}', "subject"),
        ('{"collection": "north"}', "collection"),
    ]:
        response = client.patch("/subjects/ada", content=body)
        assert parse_problem(response) == (422, "invalid_request", field), body
    assert client.patch("/subjects/ada", content=bytes(1_000_001)).status_code == 413
    assert client.get("/subjects/ada").json() == original
    assert parse_problem(client.patch("/subjects/nobody", json={}))[1] == "unknown_subject"


def test_the_stored_crop_is_a_jpeg_of_the_subject(client):
    face_id = enroll_subject(client, "a/b", make_photo()).json()["faces"][0]["id"]
    enroll_subject(client, "other", make_photo("hopper")).raise_for_status()
    response = client.get(f"/subjects/a%2Fb/faces/{face_id}/image")
    assert (response.headers["content-type"], response.content[:2]) == ("image/jpeg", b"\xff\xd8")
    assert verify_subject(client, "a/b", response.content).json()["match"]
    misplaced = client.get(f"/subjects/other/faces/{face_id}/image")
    assert parse_problem(misplaced) == (404, "unknown_face", "id")
