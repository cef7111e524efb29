"""`larkface keys`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from app.gallery.keys import KeyStore

app = typer.Typer(help="Manage API keys. Changes apply at once.", no_args_is_help=True)

RoleName = Literal["verify", "identify", "enroll", "admin"]
"""The values of `Role`, whose module would make --help import SQLAlchemy."""
NameArgument = Annotated[str, typer.Argument(help="Identifies the key in the audit log.")]


@contextmanager
def _open_key_store(must_exist: bool = True) -> Iterator[tuple[KeyStore, str]]:
    """Yields the store and the description of its database."""
    from app.gallery.database import Database
    from app.gallery.keys import KeyStore
    from app.settings import Settings

    with closing(Database(Settings().database)) as database:
        if must_exist:
            database.require_gallery()
        yield KeyStore(database), database.description


@app.command("create")
def create_key(
    name: NameArgument,
    role: Annotated[RoleName, typer.Option(help="Each role includes those before it.")] = "verify",
    collection: Annotated[
        str | None, typer.Option(help="Restrict the key to this collection.", show_default="all")
    ] = None,
) -> None:
    """Print a new key, once. From then on the service refuses callers without a key."""
    from app.gallery.keys import Role

    with _open_key_store(must_exist=False) as (keys, description):
        typer.echo(keys.create_key(name, Role(role), collection))
        typer.echo(f"Created the {role} key {name} in {description}", err=True)


@app.command("list")
def list_keys() -> None:
    """Print each active key's name, role, collection (* for all) and creation time."""
    with _open_key_store() as (keys, _):
        for key in keys.list_keys():
            created_at = f"{key.created_at:%Y-%m-%dT%H:%M:%SZ}"
            typer.echo("\t".join((key.name, key.role, key.collection or "*", created_at)))


@app.command("revoke")
def revoke_key(name: NameArgument) -> None:
    """Revoke a key on every worker and replica."""
    with _open_key_store() as (keys, description):
        keys.revoke_key(name)
        typer.echo(f"Revoked the key {name} in {description}")
