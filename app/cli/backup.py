"""`larkface export` and `larkface import`."""

import signal
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from app.gallery.store import Gallery


def export_gallery(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="The ZIP file to write.")],
    collection: Annotated[
        str | None, typer.Option(help="Export only this collection.", show_default="all")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier backup.")] = False,
) -> None:
    """Back up the gallery. The service can keep running."""
    from app.gallery import backup_export

    with _unwind_on_termination(), _open_gallery() as gallery:
        count = backup_export.export_gallery(gallery, file, force, collection)
        typer.echo(f"Exported {count} face(s) from {gallery.database.description} to {file}")


def import_gallery(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="An exported file.")],
    collection: Annotated[
        str | None,
        typer.Option(
            help="The destination of a backup of one collection, or the one to take from several.",
            show_default="all, under their own names",
        ),
    ] = None,
    merge: Annotated[
        bool, typer.Option("--merge", help="Take equal subject ids to be the same people.")
    ] = False,
    allow_excess_faces: Annotated[
        bool,
        typer.Option("--allow-excess-faces", help="Accept subjects that exceed the face limit."),
    ] = False,
    restore_erased: Annotated[
        bool,
        typer.Option("--restore-erased", help="Also import faces that were erased since."),
    ] = False,
) -> None:
    """Add the faces of a backup to the gallery, all or none. Safe to run again."""
    from app.gallery import backup_import

    options = backup_import.ImportOptions(collection, merge, allow_excess_faces, restore_erased)
    with _open_gallery() as gallery:
        summary = backup_import.import_gallery(gallery, file, options)
        typer.echo(
            f"Imported {summary.added} face(s) into {gallery.database.description}, "
            f"which had {summary.already_enrolled} already"
        )
    if summary.erased:
        hint = "" if restore_erased else " To import the erased ones, add --restore-erased."
        typer.echo(f"Skipped {summary.erased} erased or expired face(s).{hint}")


def _open_gallery() -> closing[Gallery]:
    """Without a `Service`, since a backup needs no model."""
    from app.gallery.database import Database
    from app.gallery.store import Gallery
    from app.settings import Settings

    return closing(Gallery(Database(Settings().database)))


@contextmanager
def _unwind_on_termination() -> Iterator[None]:
    """Raise SystemExit on SIGTERM and SIGHUP, whose default action leaves temporary files."""
    numbers = [
        number
        for number in signal.Signals
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL
    ]
    for number in numbers:
        signal.signal(number, lambda received, frame: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
