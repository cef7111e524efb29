"""The key file's creation, unusual Authorization headers, and each reason to refuse a caller."""

import re
import stat
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from app.api.authentication import load_or_create_key_file
from app.api.authorization import Caller
from app.api.local_callers import find_remote_reason
from app.errors import Forbidden
from app.gallery.keys import Role
from benchmarks.server.harness import make_photo
from tests.serving import parse_problem

UNAUTHORIZED = (401, "unauthorized", None)


def test_a_key_file_is_created_in_a_new_or_an_existing_directory(tmp_path):
    directory = tmp_path / "new" / "keys"
    keys = {load_or_create_key_file(directory / name) for name in ("first", "second")}
    assert len(keys) == 2
    assert stat.S_IMODE(directory.stat().st_mode) == 0o700
    assert {path.name for path in directory.iterdir()} == {"first", "second"}


def test_a_key_file_is_linked_complete_and_from_its_own_directory(tmp_path, monkeypatch):
    """A hard link cannot cross file systems, and another replica may read it at once."""
    path, link, sources = tmp_path / "key", Path.hardlink_to, []

    def record_link(self, source):
        sources.append((Path(source).parent, Path(source).read_text().strip()))
        link(self, source)

    monkeypatch.setattr(Path, "hardlink_to", record_link)
    key = load_or_create_key_file(path)
    assert sources == [(tmp_path, key)]


def test_the_replica_that_creates_the_key_file_first_sets_the_key(tmp_path, monkeypatch):
    link = Path.hardlink_to

    def link_after_another_replica(self, source):
        self.write_text("first\n")
        link(self, source)

    monkeypatch.setattr(Path, "hardlink_to", link_after_another_replica)
    assert load_or_create_key_file(tmp_path / "key") == "first"


def test_a_byte_order_mark_is_not_part_of_the_key(tmp_path):
    (tmp_path / "key").write_text("secret\r\n", encoding="utf-8-sig")
    assert load_or_create_key_file(tmp_path / "key") == "secret"


def test_the_authorization_header_is_parsed_leniently_but_compared_exactly(open_client):
    client = open_client(api_keys="secret")
    for value in (b"bearer secret", b"BEARER  secret"):
        assert client.get("/methods", headers={"authorization": value}).status_code == 200
    for value, detail in [
        (b"Basic secret", "Authorization: Bearer"),
        (b"Bearer SECRET", "unknown"),
    ]:
        response = client.get("/methods", headers={"authorization": value})
        assert parse_problem(response) == UNAUTHORIZED
        assert detail in response.json()["detail"]


def test_the_scripts_of_the_api_page_need_no_key(open_client):
    client = open_client(api_keys="secret")
    paths = re.findall(r"docs-static/[\w.-]+", client.get("/docs").text)
    assert {client.get(f"/{path}").status_code for path in paths} == {200}


@pytest.mark.parametrize("caller", ["127.0.0.2", "::1", "::ffff:127.0.0.1"])
def test_a_loopback_caller_needs_no_origin_header(open_client, caller):
    assert open_client(caller).get("/methods").status_code == 200


def test_a_refusal_states_why_the_caller_is_not_local(client):
    for caller, headers, reason in [
        (None, {}, "another machine"),
        (("::ffff:192.0.2.7", 1), {}, "another machine"),
        (("127.0.0.1", 1), {"x-original-forwarded-for": "192.0.2.7"}, "proxy"),
        (("127.0.0.1", 1), {"true-client-ip": "192.0.2.7"}, "proxy"),
        (("127.0.0.1", 1), {"host": "localhost:port"}, "other than localhost"),
        (("127.0.0.1", 1), {"origin": "https://localhost"}, "another site"),
    ]:
        other = TestClient(client.app, base_url="http://localhost", client=caller)
        for path in ("/", "/methods"):
            response = other.get(path, headers=headers)
            assert parse_problem(response) == UNAUTHORIZED
            assert reason in response.json()["detail"]


def test_a_request_without_a_host_header_is_refused():
    scope = {"scheme": "http", "client": ("127.0.0.1", 1)}
    assert "other than localhost" in find_remote_reason(scope, {})


def test_a_key_that_is_not_utf8_is_unknown(open_client):
    app = open_client(api_keys="secret").app

    # The test client would re-encode the header as UTF-8.
    async def add_raw_header(scope, receive, send):
        scope["headers"].append((b"authorization", b"Bearer secret\xff"))
        await app(scope, receive, send)

    assert parse_problem(TestClient(add_raw_header).get("/methods")) == UNAUTHORIZED


def test_each_key_is_audited_by_name_in_its_collection(open_client, tmp_path):
    client = open_client(api_keys="a, b", verify_keys="c", api_key_file=tmp_path / "key")
    service = client.app.state.service
    stored_key = service.keys.create_key("door", Role.VERIFY, "staff")
    for key in ("b", "c", load_or_create_key_file(tmp_path / "key"), stored_key):
        headers, files = {"authorization": f"Bearer {key}"}, {"image": make_photo()}
        client.post("/verify", headers=headers, data={"subject": "ada"}, files=files)
    default, staff = (
        [event.key for event in service.list_audit_events(collection=collection).events]
        for collection in ("default", "staff")
    )
    assert default == ["LARKFACE_API_KEYS[1]", "LARKFACE_VERIFY_KEYS[0]", "LARKFACE_API_KEY_FILE"]
    assert staff == ["door"]


@pytest.mark.parametrize(("field", "operation"), [(None, "This endpoint"), ("force", "`force`")])
def test_a_role_error_names_the_operation_and_both_roles(field, operation):
    with pytest.raises(Forbidden, match=f"^{operation} needs .*`admin`.*`verify`") as error:
        Caller("door", Role.VERIFY).require_role(Role.ADMIN, field)
    assert error.value.field == field


def test_a_collection_error_names_the_collection_of_the_key():
    with pytest.raises(Forbidden, match="'staff'") as error:
        Caller("door", Role.VERIFY, "staff").resolve_collection("other")
    assert error.value.field == "collection"
