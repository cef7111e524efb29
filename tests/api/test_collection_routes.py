from app.gallery.keys import Role
from benchmarks.server.harness import enroll_subject, make_photo, verify_subject
from tests.serving import make_auth_headers, parse_problem


def test_collections_are_created_by_enrolment_and_erased_whole(open_client, database_url):
    client = open_client(database_url=database_url)
    enroll_subject(client, "ada", make_photo(), make_photo(variant=1), collection="north")
    enroll_subject(client, "ada", make_photo("hopper"))
    assert client.get("/collections").json()["collections"] == [
        {"name": "default", "subject_count": 1, "face_count": 1},
        {"name": "north", "subject_count": 1, "face_count": 2},
    ]
    assert verify_subject(client, "ada", make_photo(), collection="north").json()["match"]
    assert not verify_subject(client, "ada", make_photo()).json()["match"]
    assert client.delete("/collections/north").status_code == 204
    assert client.get("/subjects?collection=north").json()["total"] == 0
    assert parse_problem(client.delete("/collections/north"))[:2] == (404, "unknown_collection")
    assert client.get("/subjects").json()["total"] == 1


def test_an_empty_collection_in_the_query_does_not_select_the_default(client):
    enroll_subject(client, "ada", make_photo()).raise_for_status()
    response = client.delete("/subjects/ada?collection=")
    assert parse_problem(response) == (422, "invalid_request", "collection")
    assert client.get("/subjects/ada").is_success


def test_an_event_names_the_key_and_the_request(open_client, database_url):
    client = open_client(database_url=database_url, api_keys="first, second")
    door_key = client.app.state.service.keys.create_key("door", Role.VERIFY, None)
    client.headers.update(make_auth_headers("second") | {"x-request-id": "enrolment-1"})
    face_id = enroll_subject(client, "ada", make_photo(), make_photo(variant=1)).json()["faces"][0][
        "id"
    ]
    client.headers.update(make_auth_headers(door_key) | {"x-request-id": "entry-1"})
    result = verify_subject(client, "ada", make_photo(variant=25)).json()
    client.headers.update(make_auth_headers("first") | {"x-request-id": "deletion-1"})
    client.delete(f"/subjects/ada/faces/{face_id}").raise_for_status()

    events = {
        event["request_id"]: event for event in client.get("/audit?subject=ada").json()["events"]
    }
    assert {request_id: event["key"] for request_id, event in events.items()} == {
        "enrolment-1": "LARKFACE_API_KEYS[1]",
        "entry-1": "door",
        "deletion-1": "LARKFACE_API_KEYS[0]",
    }
    assert all(events["entry-1"][name] == result[name] for name in ("score", "threshold", "model"))

    first = client.get("/audit", params={"subject": "ada", "limit": 2}).json()
    second = client.get("/audit", params={"subject": "ada", "after": first["next"]}).json()
    assert first["events"] + second["events"] == list(events.values())


def test_a_bad_audit_cursor_is_refused(client):
    for after in ("x", "-1", "9" * 30):
        assert parse_problem(client.get(f"/audit?after={after}")) == (
            422,
            "invalid_request",
            "after",
        )
