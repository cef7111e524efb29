from contextlib import ExitStack

import pytest

from app.errors import InvalidRequest
from app.gallery.keys import ApiKey, KeyStore, Role


def test_another_replica_sees_a_key_and_its_revocation_at_once(open_collection):
    keys, other = KeyStore(open_collection().database), KeyStore(open_collection().database)
    assert not other.has_ever_had_key()
    secret = keys.create_key("door", Role.IDENTIFY, "site")
    assert [other.find_key(secret)] == other.list_keys() == [ApiKey("door", Role.IDENTIFY, "site")]
    assert [other.find_key(text) for text in (secret[:-1], "", "\ud800")] == [None] * 3
    keys.revoke_key("door")
    assert (other.find_key(secret), other.list_keys()) == (None, [])
    assert other.has_ever_had_key()


def test_a_name_belongs_to_one_active_key(replica):
    keys = KeyStore(replica.database)
    revoked = keys.create_key("door")
    with pytest.raises(InvalidRequest, match="exists"):
        keys.create_key("door", Role.ADMIN)
    keys.revoke_key("door")
    with pytest.raises(InvalidRequest, match="No active key"):
        keys.revoke_key("door")
    assert keys.find_key(keys.create_key("door")) == ApiKey("door", Role.VERIFY, None)
    assert keys.find_key(revoked) is None


@pytest.mark.parametrize("arguments", [("a b",), ("door", "root"), ("door", Role.ADMIN, "")])
def test_an_invalid_key_is_not_created(open_replica, sqlite_url, arguments):
    keys = KeyStore(open_replica(sqlite_url).database)
    with pytest.raises(InvalidRequest):
        keys.create_key(*arguments)
    assert not keys.has_ever_had_key()


def test_the_secret_is_not_stored(replica):
    secret = KeyStore(replica.database).create_key("door")
    with replica.database.connect() as connection:
        assert secret[3:20] not in str(connection.exec_driver_sql("SELECT * FROM api_keys").one())


def test_each_role_includes_those_before_it():
    included = {role: [other for other in Role if role.includes_role(other)] for role in Role}
    assert included["verify"] == ["verify"]
    assert included["enroll"] == ["verify", "identify", "enroll"]


def test_a_nonblocking_lookup_sees_each_commit_while_the_pool_is_exhausted(
    open_service, sqlite_url
):
    writer, service = (open_service(database_url=sqlite_url) for _ in range(2))
    with ExitStack() as stack:
        for _ in range(15):
            stack.enter_context(service.gallery.database.connect())
        assert not service.keys.has_ever_had_key(blocking=False)
        secret = writer.keys.create_key("door")
        with writer.gallery.database.begin_write():
            assert service.keys.find_key(secret, blocking=False).name == "door"
        writer.keys.revoke_key("door")
        assert service.keys.find_key(secret, blocking=False) is None


def test_a_nonblocking_lookup_does_not_migrate(open_service, tmp_path):
    with pytest.raises(BlockingIOError):
        open_service().keys.has_ever_had_key(blocking=False)
    assert not (tmp_path / "data").exists()


def test_a_nonblocking_lookup_never_reports_a_failure_as_no_key(open_service, database_url):
    service = open_service(database_url=database_url)
    with service.gallery.database.begin_write() as connection:
        connection.exec_driver_sql("DROP TABLE api_keys")
    with pytest.raises(BlockingIOError):
        service.keys.has_ever_had_key(blocking=False)
