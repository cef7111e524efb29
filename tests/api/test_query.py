import pytest

from benchmarks.server.harness import enroll_subject, make_photo
from tests.serving import parse_problem


def test_every_route_refuses_an_unknown_query_field(client):
    for template, operations in client.get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            response = client.request(
                method, template.format(subject="a", id="1", collection="c"), params={"x": ""}
            )
            assert parse_problem(response)[:2] == (422, "invalid_request"), (method, template)
            assert "URL" in response.text or "query field `x`" in response.text
            assert "422" in operation["responses"]


@pytest.mark.parametrize(
    "arguments",
    [
        {"params": {"face_id": "1"}},
        {"json": {"face_id": "1"}},
        {"data": {"id": "1"}},
        {"content": iter([b"id=1"])},
    ],
)
def test_a_misplaced_face_id_does_not_erase_the_subject(client, arguments):
    enroll_subject(client, "ada", make_photo()).raise_for_status()
    response = client.request("DELETE", "/subjects/ada", **arguments)
    assert client.get("/subjects/ada").json()["face_count"] == 1
    assert parse_problem(response)[:2] == (422, "invalid_request")
    assert client.request("DELETE", "/subjects/ada", json={}).status_code == 204


def test_a_known_query_field_is_accepted_once(client):
    assert client.get("/subjects?limit=1&after=a").status_code == 200
    assert parse_problem(client.get("/subjects?limit=1&limit=2")) == (
        422,
        "invalid_request",
        "limit",
    )


def test_a_link_to_the_page_may_carry_tracking_parameters(client):
    assert client.get("/?utm_source=mail").status_code == 200
