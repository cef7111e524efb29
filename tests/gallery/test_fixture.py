"""Galleries that earlier versions wrote must keep opening, whatever the models have become.

Never regenerate the files in `fixtures`. They hold the public-domain portraits of Eileen Collins
(NASA) and Grace Hopper (US Navy). Revision 0002 and format 2 add the collection `site`, into which
`format-1.zip` was imported before Collins was erased and Hopper renamed.
"""

import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
import sqlalchemy as sql
from alembic import command, config

from app.gallery.keys import ApiKey, Role
from app.gallery.migrate import MIGRATIONS
from app.gallery.schema import SQLITE_PAGE_BYTES

FIXTURES = Path(__file__).parent / "fixtures"
COLLINS, HOPPER = "NASA/Eileen Collins (é)", "hopper"
DOOR_KEY = "lf_-S9HN-Q7m6949Is5GeG3mDlDqTO_RnpGfJMfgzI_7eE"


def read_fixture_rows(query):
    uri = f"{(FIXTURES / '0001.sqlite').as_uri()}?immutable=1"
    with closing(sqlite3.connect(uri, uri=True)) as connection:
        return connection.execute(query).fetchall()


def assert_default_collection_works(service, samples):
    listed = service.subjects().subjects
    assert [(each.subject, each.face_count) for each in listed] == [(COLLINS, 2), (HOPPER, 1)]
    assert service.verify(samples["collins-2.jpg"], subject=COLLINS).match
    assert not service.verify(samples["hopper.jpg"], subject=COLLINS).match
    best = service.identify(samples["hopper.jpg"]).candidates[0]
    assert (best.subject, best.match) == (HOPPER, True)
    assert service.enroll(COLLINS, [samples["collins-2.jpg"]]).face_count == 3
    service.delete(HOPPER)
    assert service.import_gallery(FIXTURES / "format-1.zip").added == 0
    assert service.subjects().total == 1


def assert_site_collection_works(service, samples):
    grace = service.subject("grace", collection="site")
    assert (grace.metadata, grace.expires_at) == ({"badge": "é7"}, datetime(2999, 1, 1, tzinfo=UTC))
    assert service.verify(samples["hopper.jpg"], subject="grace", collection="site").match
    summary = service.import_gallery(FIXTURES / "format-1.zip", collection="site")
    assert dict(summary) == {"added": 0, "already_enrolled": 1, "erased": 2}


def write_postgres_0001(url):
    """The rows of `0001.sqlite` in PostgreSQL, where values have no padding."""
    engine = sql.create_engine(
        url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sql.NullPool
    )
    with engine.begin() as connection:
        options = config.Config(attributes={"connection": connection})
        options.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(options, "0001")
        for table in ("head", "faces", "portraits", "templates", "removals", "template_keys"):
            connection.exec_driver_sql(f"DELETE FROM {table}")
            for row in read_fixture_rows(f"SELECT * FROM {table}"):
                values = tuple(v[SQLITE_PAGE_BYTES:] if isinstance(v, bytes) else v for v in row)
                placeholders = ", ".join(["%s"] * len(row))
                connection.exec_driver_sql(f"INSERT INTO {table} VALUES ({placeholders})", values)


def test_revision_0001_migrates_whole(open_service, database_url, tmp_path, samples):
    if database_url.startswith("sqlite"):
        database_url = f"sqlite:///{shutil.copy(FIXTURES / '0001.sqlite', tmp_path)}"
    else:
        write_postgres_0001(database_url)
    service = open_service(database_url=database_url)
    assert service.gallery.list_template_keys() == [
        key for (key,) in read_fixture_rows("SELECT key FROM template_keys")
    ]
    query = "SELECT subject, id, enrolled_at, image FROM faces JOIN portraits ON face = serial"
    for subject, face_id, enrolled_at, image in read_fixture_rows(query):
        times = {face.id: face.enrolled_at for face in service.subject(subject).faces}
        assert times[face_id] == datetime.fromisoformat(enrolled_at)
        assert service.get_face_image(subject, face_id) == image[SQLITE_PAGE_BYTES:]
    assert_default_collection_works(service, samples)
    with service.gallery.database.connect() as connection:
        # The deletion cascaded, so the foreign keys survived the migration.
        for table in ("portraits", "templates"):
            assert (
                connection.exec_driver_sql(f"SELECT count(DISTINCT face) FROM {table}").scalar()
                == 3
            )


def test_revision_0002_opens(open_service, tmp_path, samples):
    service = open_service(
        database_url=f"sqlite:///{shutil.copy(FIXTURES / '0002.sqlite', tmp_path)}"
    )
    assert service.keys.list_keys() == [ApiKey("door", Role.IDENTIFY, "site")]
    assert service.keys.find_key(DOOR_KEY).name == "door"
    (event,) = service.list_audit_events(subject="grace", collection="site").events
    assert (event.action, event.key, event.request_id) == ("rename", "door", "request-1")
    assert_default_collection_works(service, samples)
    assert_site_collection_works(service, samples)


@pytest.mark.parametrize("version", [1, 2])
def test_each_backup_format_imports(open_service, database_url, samples, version):
    service = open_service(database_url=database_url)
    service.import_gallery(FIXTURES / f"format-{version}.zip")
    assert_default_collection_works(service, samples)
    if version > 1:
        assert_site_collection_works(service, samples)
