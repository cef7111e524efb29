from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sql

from app.background import MaintenanceTask
from app.errors import StorageUnavailable
from benchmarks.server.harness import enroll_subject, make_photo
from tests.serving import wait_until


@pytest.fixture(autouse=True)
def _shorten_interval(monkeypatch):
    monkeypatch.setattr("app.background.INTERVAL_SECONDS", 0.05)


def test_a_server_erases_an_expired_subject_without_a_request(client):
    def count_faces():
        with client.app.state.service.gallery.database.connect() as connection:
            return connection.scalar(sql.text("SELECT count(*) FROM faces"))

    for subject in ("employee", "visitor"):
        enroll_subject(client, subject, make_photo()).raise_for_status()
    assert count_faces() == 2
    expires_at = datetime.now(UTC) + timedelta(seconds=1)
    client.patch(
        "/subjects/visitor", json={"expires_at": expires_at.isoformat()}
    ).raise_for_status()
    wait_until(lambda: count_faces() == 1)
    assert client.get("/subjects/employee").is_success


def test_a_server_applies_the_audit_retention(open_client):
    client = open_client(audit_retention_days=1e-6)
    enroll_subject(client, "ada", make_photo()).raise_for_status()
    wait_until(lambda: client.get("/audit?subject=ada").json()["events"] == [])


def test_a_task_continues_after_an_error(open_service, monkeypatch, caplog):
    service, errors = open_service(), [KeyError("last"), KeyError("bug"), StorageUnavailable("")]

    def raise_next_error():
        if errors:
            raise errors.pop()

    monkeypatch.setattr(service, "run_maintenance", raise_next_error)
    with MaintenanceTask(service):
        wait_until(lambda: not errors)
    assert "MaintenanceTask failed" in caplog.text
