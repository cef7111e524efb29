import stat
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from app.api.authentication import load_or_create_key_file
from app.errors import ConfigurationError
from app.gallery.keys import Role
from benchmarks.server.harness import enroll_subject, make_photo, verify_subject
from tests.serving import make_auth_headers, parse_problem

UNAUTHORIZED = (401, "unauthorized", None)
UNAVAILABLE = (503, "storage_unavailable", None)


def test_with_no_key_direct_local_callers_are_served(client):
    for host in ("localhost", "LOCALHOST:1", "127.0.0.1:8000", "[::1]:8000"):
        headers = {"host": host, "origin": f"http://{host}"}
        assert client.get("/subjects", headers=headers).status_code == 200


def test_with_no_key_proxies_and_foreign_pages_are_refused(client):
    for name, value in [
        ("x-forwarded-for", "127.0.0.1"),
        ("x-forwarded-proto", "https"),
        ("forwarded", "for=127.0.0.1"),
        ("x-real-ip", "127.0.0.1"),
        ("cf-connecting-ip", "192.0.2.1"),
        ("via", "1.1 proxy"),
        ("host", "site.example"),
        ("host", "localhost.site.example"),
        ("host", "127.0.0.1.site.example:8000"),
        ("host", ""),
        ("origin", "https://site.example"),
        ("origin", "http://127.0.0.1:3000"),
        ("origin", "null"),
    ]:
        response = client.get("/subjects", headers={name: value})
        assert parse_problem(response) == UNAUTHORIZED, (name, value)
        assert "LARKFACE_API_KEYS" in response.json()["detail"]


def test_with_no_key_another_machine_gets_only_the_probes(open_client):
    client = open_client(caller="192.0.2.7")
    for path in ("/", "/docs", "/subjects", "/metrics", "/methods"):
        assert parse_problem(client.get(path)) == UNAUTHORIZED
    assert [client.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]


@pytest.mark.parametrize("caller", ["127.0.0.1", "192.0.2.7"])
def test_with_keys_every_caller_needs_one(open_client, caller):
    client = open_client(caller, api_keys="first, second")
    for headers in (
        {},
        make_auth_headers(""),
        make_auth_headers("firs"),
        make_auth_headers("first,"),
        {"authorization": "first"},
    ):
        response = client.get("/subjects", headers=headers)
        assert parse_problem(response) == UNAUTHORIZED
        assert response.headers["www-authenticate"] == "Bearer"
    proxied = {"host": "faces.example", "x-forwarded-for": "192.0.2.9"}
    for key in ("first", "second"):
        assert client.get("/subjects", headers=make_auth_headers(key) | proxied).status_code == 200


def test_only_the_pages_and_probes_need_no_key(open_client):
    client = open_client(api_keys="secret")
    for path in ("/", "/static/main.js", "/docs", "/openapi.json"):
        assert client.get(path).status_code == 200
    paths = client.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods]
    unguarded = [route for route in routes if client.request(*route).status_code != 401]
    assert unguarded == [("get", "/healthz"), ("get", "/readyz")]
    assert client.get("/static/..%2Fsettings.py").status_code == 404


def test_a_verify_key_cannot_read_or_change_the_gallery(open_client):
    client = open_client(api_keys="admin", verify_keys="door")
    client.headers.update(make_auth_headers("admin"))
    enroll_subject(client, "collins", make_photo())
    client.headers.update(make_auth_headers("door"))
    assert verify_subject(client, "collins", make_photo()).json()["match"]
    for response in (
        enroll_subject(client, "collins", make_photo("hopper"), force="true"),
        client.post("/identify", files={"image": make_photo()}),
        client.post("/embed", files={"image": make_photo()}),
        client.get("/subjects"),
        client.delete("/subjects/collins"),
    ):
        assert parse_problem(response) == (403, "forbidden", None)


def test_a_key_file_is_made_once_and_kept_private(open_client, tmp_path):
    path = tmp_path / "keys" / "api-key"
    first = open_client(api_key_file=path)
    key = path.read_text().strip()
    assert len(key) >= 40 and stat.S_IMODE(path.stat().st_mode) == 0o600
    for client in (first, open_client(api_key_file=path)):
        assert parse_problem(client.get("/subjects")) == UNAUTHORIZED
        assert client.get("/subjects", headers=make_auth_headers(key)).status_code == 200


def test_an_empty_key_file_does_not_open_the_service(tmp_path):
    (tmp_path / "key").write_text("\n")
    with pytest.raises(ConfigurationError, match="no key"):
        load_or_create_key_file(tmp_path / "key")


def test_a_stored_key_applies_to_every_replica_without_a_restart(
    open_client, open_service, database_url
):
    replicas = [open_client(database_url=database_url) for _ in range(2)]

    def get_statuses(headers):
        return [client.get("/subjects", headers=headers).status_code for client in replicas]

    assert get_statuses({}) == [200, 200]
    keys = open_service(database_url=database_url).keys
    headers = make_auth_headers(keys.create_key("operator", Role.ADMIN, None))
    assert (get_statuses({}), get_statuses(headers)) == ([401, 401], [200, 200])
    keys.revoke_key("operator")
    replicas.append(open_client(database_url=database_url))
    assert get_statuses({}) == get_statuses(headers) == [401, 401, 401]


def test_a_stored_key_opens_the_service_to_other_machines(open_client):
    client = open_client(caller="192.0.2.7")
    key = client.app.state.service.keys.create_key("operator", Role.ADMIN, None)
    assert client.get("/").status_code == 200
    assert client.get("/subjects", headers=make_auth_headers(key)).status_code == 200
    for credentials in (b"\xff\x00", key.encode() + b"x", key[:-1].encode(), b"a" * 60_000):
        response = client.get("/subjects", headers={"authorization": b"Bearer " + credentials})
        assert parse_problem(response) == UNAUTHORIZED


def test_a_key_in_both_settings_has_the_lower_role(open_client):
    client = open_client(api_keys="secret", verify_keys="secret")
    assert client.get("/subjects", headers=make_auth_headers("secret")).status_code == 403


def test_without_the_database_only_keys_in_settings_are_accepted(open_client, tmp_path):
    (tmp_path / "volume").write_text("a file where the directory is expected")
    data_dir = tmp_path / "volume" / "data"
    assert parse_problem(open_client(data_dir=data_dir).get("/methods")) == UNAVAILABLE
    client = open_client(data_dir=data_dir, api_keys="secret")
    assert client.get("/methods", headers=make_auth_headers("secret")).status_code == 200
    assert parse_problem(client.get("/methods", headers=make_auth_headers("other"))) == UNAVAILABLE
    assert parse_problem(client.get("/methods")) == UNAUTHORIZED


def test_a_blocked_key_lookup_delays_no_other_request(open_client, monkeypatch):
    client = open_client(api_keys="secret")
    keys, has_started, may_finish = client.app.state.service.keys, Event(), Event()
    headers = make_auth_headers(keys.create_key("operator", Role.ADMIN, None))
    find_key = keys.find_key

    def find_key_when_released(secret, blocking=True):
        if not blocking:
            raise BlockingIOError
        has_started.set()
        assert may_finish.wait(30)
        return find_key(secret)

    monkeypatch.setattr(keys, "find_key", find_key_when_released)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(client.get, "/subjects", headers=headers)
        assert has_started.wait(30)
        assert client.get("/subjects", headers=make_auth_headers("secret")).status_code == 200
        may_finish.set()
        assert call.result().status_code == 200
