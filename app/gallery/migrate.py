"""Identifying the schema that a database holds, and upgrading it to `REVISION`."""

import threading
from pathlib import Path

import sqlalchemy as sql

from app.errors import IncompatibleDatabase
from app.gallery.schema import metadata

MIGRATIONS = Path(__file__).parent / "migrations"
VERSION_TABLE = "alembic_version"

# Alembic keeps its context in module globals.
_alembic_lock = threading.Lock()


def read_revisions(connection: sql.Connection, description: str) -> set[str]:
    """The gallery's Alembic revisions: empty where the database has no gallery yet."""
    table_names = set(sql.inspect(connection).get_table_names())
    if {VERSION_TABLE, "head", "faces"} <= table_names:
        return set(connection.scalars(sql.text(f"SELECT version_num FROM {VERSION_TABLE}")))
    if conflicts := table_names & {VERSION_TABLE, *metadata.tables}:
        raise IncompatibleDatabase(
            f"{description} holds another application's table {min(conflicts)}. "
            "Give larkface a database of its own."
        )
    return set()


def upgrade_schema(connection: sql.Connection) -> None:
    # Imported here because it is slow, and most starts have nothing to migrate.
    from alembic import command, config, util

    options = config.Config(attributes={"connection": connection})
    options.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    try:
        with _alembic_lock:
            command.upgrade(options, "head")
    except util.CommandError as error:
        raise IncompatibleDatabase("A later version of larkface wrote this database.") from error
