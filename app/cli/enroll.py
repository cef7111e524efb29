"""`larkface enroll`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from app.cli import ERROR_STATUS
from app.cli.photos import FaceOption, JsonOption
from app.garbage_collection import pause_collection
from app.text import escape_unprintable


def enroll(
    directory: Annotated[
        Path,
        typer.Argument(
            exists=True, file_okay=False, help="Holds a directory of photos for each subject."
        ),
    ],
    subject: Annotated[
        str | None, typer.Option(help="The photos in DIRECTORY itself all show this subject.")
    ] = None,
    by_file_name: Annotated[
        bool,
        typer.Option("--by-file-name", help="Each photo in DIRECTORY is named after its subject."),
    ] = False,
    collection: Annotated[str, typer.Option(help="The collection to enrol into.")] = "default",
    method: Annotated[
        str | None, typer.Option(help="Also store this method's templates.", show_default=False)
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Enrol faces that do not match the subject's others.")
    ] = False,
    face: FaceOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Enrol a directory of photos. Safe to run again: a photo is never enrolled twice."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with pause_collection():
        from app import FaceChoice, Service

    progress = Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)
    )
    task = progress.add_task("Enrolling", total=None)
    with Service() as service, progress:
        result = service.enroll_directory(
            directory,
            subject=subject,
            by_file_name=by_file_name,
            collection=collection,
            method=method,
            force=force,
            face=FaceChoice(face),
            on_progress=lambda total: progress.update(task, total=total, advance=1),
        )
    if as_json:
        # Pydantic's encoder rejects a file name that is not valid UTF-8.
        typer.echo(json.dumps(result.model_dump(), default=str))
    else:
        for photo in result.skipped:
            typer.echo(escape_unprintable(f"Skipped {photo.path}: {photo.detail} ({photo.code})"))
        typer.echo(
            f"{result.added} added, {result.already_enrolled} already enrolled, "
            f"{len(result.skipped)} skipped."
        )
    if not result.added + result.already_enrolled:
        name = escape_unprintable(directory)
        typer.echo(f"Error: {name} has no photo that can be enrolled.", err=True)
        raise typer.Exit(ERROR_STATUS)
