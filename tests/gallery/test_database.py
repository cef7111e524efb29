import pytest
import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from app.errors import ConfigurationError, StorageUnavailable
from app.gallery.database import Database
from app.gallery.migrate import MIGRATIONS
from app.gallery.schema import REVISION, metadata
from app.main import create_app
from app.settings import Settings


def test_the_migrations_lead_to_the_schema(replica):
    assert ScriptDirectory(MIGRATIONS).get_current_head() == REVISION
    with replica.database.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_later_versions_database_is_left_alone(open_replica, database_url):
    with open_replica(database_url).database.begin_write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StorageUnavailable, match="later version"):
        open_replica(database_url).add_faces("ada", 1)


@pytest.mark.parametrize(
    "url", ["mysql://me:hunter2@db/x", "sqlite://", "sqlite:///:memory:", "postgres://hunter2:x/y"]
)
def test_a_url_that_would_keep_nothing_is_refused_unquoted(url):
    with pytest.raises(ConfigurationError, match="LARKFACE_DATABASE_URL") as refusal:
        Database(url)
    assert "hunter2" not in str(refusal.value)


def test_a_file_that_is_no_database_is_not_overwritten(open_replica, tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("precious " * 200)
    with pytest.raises(StorageUnavailable):
        open_replica(f"sqlite:///{path}").add_faces("ada", 1)
    assert path.read_text() == "precious " * 200


@pytest.mark.parametrize(
    ("table", "revision"),
    [
        ("alembic_version", "ab12"),
        ("alembic_version", "0001"),
        ("alembic_version", None),
        ("faces", None),
    ],
)
def test_another_applications_database_is_refused_at_start(
    database_url, models, tmp_path, table, revision
):
    (tmp_path / "data").mkdir()
    url = database_url.replace("postgresql:", "postgresql+psycopg:")
    engine = sql.create_engine(url, poolclass=sql.NullPool)
    with engine.begin() as connection:
        connection.exec_driver_sql(f"CREATE TABLE {table} (version_num TEXT)")
        if revision:
            connection.exec_driver_sql(f"INSERT INTO {table} VALUES ('{revision}')")
    with pytest.raises(StorageUnavailable, match=f"another application's table {table}"):
        create_app(Settings(database_url=database_url), models)
    assert sql.inspect(engine).get_table_names() == [table]
