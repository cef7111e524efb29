"""`larkface verify`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli import ERROR_STATUS
from app.cli.photos import FaceOption, JsonOption
from app.errors import (
    LarkfaceError,
    MissingGallery,
    MultipleFaces,
    UnknownSubject,
    attach_error_field,
)
from app.garbage_collection import pause_collection
from app.imaging.files import read_photo
from app.text import escape_unprintable

if TYPE_CHECKING:
    from app.gallery.database import Database
    from app.verification import Verifier

NO_MATCH_STATUS = 1


@pause_collection()
def verify(
    image: Annotated[Path, typer.Argument(help="A photo of the person to check.")],
    reference: Annotated[Path | None, typer.Argument(help="A photo to compare it with.")] = None,
    subject: Annotated[
        str | None, typer.Option(help="Compare with this enrolled subject instead.")
    ] = None,
    collection: Annotated[str, typer.Option(help="The collection of --subject.")] = "default",
    method: Annotated[str | None, typer.Option(show_default="lark-plus")] = None,
    fmr: Annotated[
        float | None,
        typer.Option(help="The false-match rate to accept.", show_default="per method"),
    ] = None,
    face: FaceOption = "auto",
    face_index: Annotated[
        int | None, typer.Option(min=0, help="The face in IMAGE, counted from 0, largest first.")
    ] = None,
    reference_face_index: Annotated[
        int | None, typer.Option(min=0, help="The same for REFERENCE.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Say whether two photos show the same person. Exits with 0 (match), 1 (none) or 2 (error)."""
    if (reference is None) == (subject is None):
        raise typer.BadParameter("Give a second photo or --subject, but not both.")

    from app import FaceChoice

    paths, choice = {"image": image, "reference": reference}, FaceChoice(face)
    try:
        photos = [
            _read_image_file(path, field) for field, path in paths.items() if path is not None
        ]
        if subject is None:
            result = _create_verifier(method, fmr).verify_images(
                photos[0], photos[1], choice, face_index, reference_face_index
            )
        else:
            from app import Service

            with Service() as service:
                _require_gallery(service.gallery.database, subject)
                result = service.verify(
                    photos[0],
                    subject=subject,
                    collection=collection,
                    method=method,
                    fmr=fmr,
                    face=choice,
                    face_index=face_index,
                    reference_face_index=reference_face_index,
                )
    except LarkfaceError as error:
        _print_error(error, paths.get(error.field or ""), as_json)
        raise typer.Exit(ERROR_STATUS) from error
    if as_json:
        typer.echo(result.model_dump_json())
    else:
        typer.echo(
            f"{'match' if result.match else 'no match'}: score {result.score:.3f}, threshold "
            f"{result.threshold:.3f} ({result.method}, false-match rate {result.fmr:g})"
        )
        if result.same_photo:
            typer.echo(
                "Warning: IMAGE is a copy of the reference or of an enrolled photo.", err=True
            )
    raise typer.Exit(0 if result.match else NO_MATCH_STATUS)


def _create_verifier(name: str | None, fmr: float | None) -> Verifier:
    """Unlike `Service`, this imports no gallery and checks the files of only one method."""
    from app.matchers.registry import DEFAULT_METHOD
    from app.model_store.loading import Models
    from app.pipeline import FacePipeline
    from app.settings import Settings
    from app.verification import Verifier

    models = Models.load(Settings().model_dir, only=name or DEFAULT_METHOD)
    pipeline, method = FacePipeline(models, lambda stage, seconds: None), models.get_method(name)
    return Verifier(pipeline, method, method.resolve_fmr(fmr))


def _require_gallery(database: Database, subject: str) -> None:
    try:
        database.require_gallery()
    except MissingGallery as error:
        raise UnknownSubject(f"{UnknownSubject.from_id(subject)} {error}", "subject") from error


def _read_image_file(path: Path, field: str) -> bytes:
    with attach_error_field(field):
        return read_photo(path)


def _print_error(error: LarkfaceError, path: Path | None, as_json: bool) -> None:
    if as_json:
        names = ("code", "detail", "field", "reasons")
        problem = {name: getattr(error, name) for name in names}
        if isinstance(error, MultipleFaces):
            boxes = [asdict(face) for face in error.faces]
            problem["faces"] = [{"index": box.pop("index"), "box": box} for box in boxes]
        typer.echo(json.dumps(problem))
    else:
        prefix = f"{escape_unprintable(path)}: " if path else ""
        typer.echo(f"Error: {prefix}{error.detail}", err=True)
