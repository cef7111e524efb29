"""Duplicates, merges, methods and maintenance, through `Service`."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from app import errors
from app.gallery.index import Timeouts
from app.gallery.schema import audit_events, subjects


@pytest.fixture
def service(open_service):
    return open_service()


def test_an_enrolment_lists_matching_subjects_of_its_own_collection(service, samples):
    assert service.enroll("collins", [samples["collins.jpg"]]).possible_duplicates == []
    assert service.enroll("hopper", [samples["hopper.jpg"]]).possible_duplicates == []
    probe = samples["collins-2.jpg"]
    assert service.enroll("eileen", [probe], collection="other").possible_duplicates == []
    (duplicate,) = service.enroll("eileen", [probe]).possible_duplicates
    expected_score = pytest.approx(service.verify(probe, subject="collins").score, abs=1e-5)
    assert (duplicate.subject, duplicate.score) == ("collins", expected_score)


def test_enrolment_continues_while_templates_are_rebuilt(service, tmp_path, hopper, monkeypatch):
    service.enroll("hopper", [hopper], collection="other")
    service.export_gallery(tmp_path / "backup.zip")
    service.import_gallery(tmp_path / "backup.zip", collection="default")
    monkeypatch.setattr("app.enrollment.DUPLICATE_SEARCH_TIMEOUTS", Timeouts(lock=1, rebuild=-1))
    assert service.enroll("grace", [hopper]).possible_duplicates is None
    assert service.subjects().total == 2


def test_merging_two_people_needs_force(service, samples):
    for name, image in samples.items():
        service.enroll(name, [image], collection="site")
    options = {"new_subject": "collins.jpg", "merge": True, "collection": "site"}
    with pytest.raises(errors.DifferentPerson):
        service.update_subject("hopper.jpg", **options)
    assert service.update_subject("collins-2.jpg", **options).face_count == 2
    assert service.update_subject("hopper.jpg", force=True, **options).face_count == 3


def test_a_rejected_enrolment_changes_no_attribute(service, astronaut, astronaut_again, hopper):
    tomorrow = datetime.now(UTC) + timedelta(1)
    service.enroll("collins", [astronaut], metadata={"badge": 7}, expires_at=tomorrow)
    with pytest.raises(errors.DifferentPerson):
        service.enroll("collins", [hopper], metadata={}, expires_at=tomorrow + timedelta(1))
    with pytest.raises(errors.InvalidRequest, match="future"):
        service.enroll("collins", [astronaut], expires_at=tomorrow - timedelta(2))
    enrolment = service.enroll("collins", [astronaut_again])
    assert (enrolment.metadata, enrolment.expires_at) == ({"badge": 7}, tomorrow)


def test_an_enrolment_can_postpone_an_expiry_but_not_advance_it(service, hopper):
    first, second = (datetime.now(UTC) + timedelta(days) for days in (1, 2))
    service.enroll("permanent", [hopper])
    for expires_at in (first, first, second):
        assert service.enroll("visitor", [hopper], expires_at=expires_at).expires_at == expires_at
    for subject in ("permanent", "visitor"):
        with pytest.raises(errors.InvalidRequest, match="earlier"):
            service.enroll(subject, [hopper], expires_at=first)


@pytest.mark.parametrize(("default_fmr", "check_method"), [(0.001, "mcs"), (0.01, "lark-plus")])
def test_a_methods_templates_are_stored_at_enrolment(
    open_service, models, astronaut, hopper, default_fmr, check_method
):
    method = replace(models.get_method("mcs"), default_fmr=default_fmr)
    service = open_service(replace(models, methods=models.methods | {"mcs": method}))
    assert service.enroll("collins", [astronaut], method="mcs").model == method.model
    for each in (method, models.get_method()):
        assert service.templates.read_entries_after("default", 0, 9, each)[0].vector
    with pytest.raises(errors.DifferentPerson):
        service.enroll("collins", [hopper], method="mcs")
    assert service.list_audit_events().events[-1].model == models.get_method(check_method).model


@pytest.mark.parametrize(
    ("retention_days", "expected_actions"),
    [(1, ["expire"]), (3, ["enroll", "expire"]), (0, ["enroll", "expire"])],
)
def test_maintenance_applies_expiry_and_retention(
    open_service, tmp_path, hopper, retention_days, expected_actions
):
    service = open_service(audit_retention_days=retention_days)
    service.enroll("visitor-0815", [hopper])
    earlier = datetime.now(UTC) - timedelta(2)
    with service.gallery.database.begin_write() as connection:
        connection.execute(subjects.update().values(expires_at=earlier))
        connection.execute(audit_events.update().values(time=earlier))
    service.run_maintenance()
    assert [event.action for event in service.list_audit_events().events] == expected_actions
    assert not any(b"visitor-0815" in path.read_bytes() for path in (tmp_path / "data").iterdir())


def test_a_bulk_enrolment_names_its_caller_and_checks_its_options(service, tmp_path, hopper):
    (directory := tmp_path / "photos").mkdir()
    (directory / "hopper.jpg").write_bytes(hopper)
    with service.audit_as(key="operator"):
        assert service.enroll_directory(directory, by_file_name=True, collection="site").added == 1
    assert [e.key for e in service.list_audit_events(collection="site").events] == ["operator"]
    for options in ({"collection": "a/b"}, {"method": "retired"}, {"subject": "grace"}):
        with pytest.raises(errors.InvalidRequest):
            service.enroll_directory(directory, by_file_name=True, **options)
