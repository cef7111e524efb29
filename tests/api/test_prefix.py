import re

import pytest

from app.errors import ConfigurationError
from benchmarks.server.harness import make_photo
from tests.serving import parse_problem


@pytest.mark.parametrize("sent_prefix", ["/api/faces", ""], ids=["kept", "removed by the proxy"])
def test_the_service_works_under_a_prefix(open_client, sent_prefix):
    client = open_client(root_path="api/faces/")
    body = {"data": {"subject": "a/b"}, "files": {"image": make_photo()}}
    assert client.post(f"{sent_prefix}/enroll", **body).status_code == 201
    assert client.get(f"{sent_prefix}/subjects/a%2Fb").json()["subject"] == "a/b"
    assert client.get(f"{sent_prefix}/openapi.json").json()["servers"] == [{"url": "/api/faces"}]
    assert client.get(f"{sent_prefix}/static/main.js").is_success
    docs = client.get(f"{sent_prefix}/docs")
    assert "unsafe-inline" in docs.headers["content-security-policy"]
    urls = re.findall(r'(?:href=|src=|url: )"(.*?)"', docs.text)
    assert len(urls) == 4 and all(client.get(docs.url.join(url)).is_success for url in urls)
    assert not any(url.startswith("/") for url in urls)


def test_the_prefix_alone_redirects_to_the_page(open_client):
    response = open_client(root_path="/faces").get("/faces", follow_redirects=False)
    assert (response.status_code, response.headers["location"]) == (307, "/faces/")


def test_keys_apply_under_a_prefix(open_client):
    client = open_client(root_path="/faces", api_keys="full", verify_keys="limited")
    limited = {"authorization": "Bearer limited"}
    assert [client.get(f"/faces{path}").status_code for path in ("/", "/readyz")] == [200, 200]
    assert client.get("/faces/methods", headers=limited).status_code == 200
    for path in ("/faces/subjects", "/subjects", "/faces/faces/subjects"):
        assert parse_problem(client.get(path))[0] == 401
        expected = 404 if path == "/faces/faces/subjects" else 403
        assert parse_problem(client.get(path, headers=limited))[0] == expected


@pytest.mark.parametrize(
    "prefix", ["https://example.invalid/a", "/a b", "/..", "/subjects", "/embed/v1"]
)
def test_an_unusable_prefix_is_refused_at_start(open_client, prefix):
    with pytest.raises(ConfigurationError, match="LARKFACE_ROOT_PATH"):
        open_client(root_path=prefix)
