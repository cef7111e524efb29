"""`larkface tables`: the papers' experiments, run again."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.extras import require_extra
from app.errors import ConfigurationError


def tables(
    lfw: Annotated[Path | None, typer.Option(exists=True, help="LFW, with its lists.")] = None,
    lfw_a: Annotated[Path | None, typer.Option(exists=True, help="LFW-a, with the lists.")] = None,
    orl: Annotated[
        Path | None, typer.Option(exists=True, help="ORL, a directory per person.")
    ] = None,
    mobilefacenet: Annotated[Path | None, typer.Option(exists=True, help="Its ONNX file.")] = None,
    section: Annotated[
        list[str] | None, typer.Option(help="Only this section of the table. May repeat.")
    ] = None,
    page: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Update the table in this Markdown file.")
    ] = None,
    cache: Annotated[
        Path | None, typer.Option(file_okay=False, help="Cache features in this directory.")
    ] = None,
) -> None:
    """Reproduce the tables of both papers."""
    with require_extra("train"):
        from app.faces.face import FaceChoice
        from app.offline.evaluation.served import FaceSource
        from app.offline.evaluation.tables.document import (
            HEADER,
            format_rows,
            replace_section,
            split_page,
        )
        from app.offline.evaluation.tables.sections import SECTIONS, Inputs
        from app.settings import Settings

    if unknown := set(section or ()) - set(SECTIONS):
        known = ", ".join(SECTIONS)
        raise ConfigurationError(f"Unknown section {min(unknown)!r}. Choose from: {known}.")
    if page:
        split_page(page)
    source = FaceSource(Settings().model_dir, FaceChoice.CENTER, gate=False, cache_dir=cache)
    inputs = Inputs(
        source, {"lfw": lfw, "lfw-a": lfw_a, "orl": orl, "mobilefacenet": mobilefacenet}
    )
    pending = {name: SECTIONS[name](inputs) for name in section or SECTIONS}
    typer.echo("\n".join(HEADER))
    for name, rows in pending.items():
        lines = format_rows(name, rows)
        typer.echo("\n".join(lines))
        if page:
            replace_section(page, name, lines, list(SECTIONS))
