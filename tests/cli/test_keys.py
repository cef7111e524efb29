from typing import get_args

from app.cli.keys import RoleName
from app.gallery.keys import ApiKey, Role
from app.service import Service


def test_a_key_is_printed_once_then_listed_and_revoked(larkface, models):
    assert larkface("keys", "list")[0] == 2
    status, output, _ = larkface("keys", "create", "door", "--collection", "site")
    larkface("keys", "create", "operator", "--role", "admin")
    (secret,) = output.split()
    listing = larkface("keys", "list")[1]
    assert status == 0 and secret not in listing
    assert [line.split("\t")[:3] for line in listing.splitlines()] == [
        ["door", "verify", "site"],
        ["operator", "admin", "*"],
    ]
    with Service(models=models) as service:
        assert service.keys.find_key(secret) == ApiKey("door", Role.VERIFY, "site")
        assert [larkface("keys", "revoke", "door")[0] for _ in range(2)] == [0, 2]
        assert service.keys.find_key(secret) is None


def test_the_option_lists_every_role():
    assert get_args(RoleName) == tuple(Role)
