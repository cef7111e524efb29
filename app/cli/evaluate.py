"""`larkface evaluate`: error rates on labelled photos."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.extras import require_extra
from app.cli.photos import FaceName
from app.errors import ConfigurationError
from app.text import escape_unprintable

if TYPE_CHECKING:
    from app.offline.evaluation.result import Results

_JSON_PREFIX = '{\n  "data": '


class Protocol(StrEnum):
    SERVED = "served"
    UNSUPERVISED = "unsupervised"
    OSS = "oss"
    FUSION = "fusion"


def evaluate(
    data: Annotated[
        Path,
        typer.Argument(
            exists=True, help="LFW's directory, a directory per person, or a CSV of pairs."
        ),
    ],
    method: Annotated[
        list[str] | None, typer.Option(help="A method, or 'all'. May repeat.")
    ] = None,
    pairs: Annotated[
        Path | None, typer.Option(help="One of LFW's lists, or a CSV, of photos in DATA.")
    ] = None,
    protocol: Annotated[
        Protocol, typer.Option(help="The serving pipeline, or a protocol of the LARK paper.")
    ] = Protocol.SERVED,
    face: Annotated[
        FaceName | None, typer.Option(help="Which face to take.", show_default="center for LFW")
    ] = None,
    gate: Annotated[bool, typer.Option(help="Refuse poor photos, as the service does.")] = True,
    json: Annotated[Path | None, typer.Option(dir_okay=False, help="Write JSON here.")] = None,
    html: Annotated[Path | None, typer.Option(dir_okay=False, help="Write a report here.")] = None,
    cache: Annotated[bool, typer.Option(help="Keep templates for the next run.")] = True,
) -> None:
    """Measure accuracy and error rates on labelled photos."""
    with require_extra("train"):
        from platformdirs import user_cache_path

        from app.faces.face import FaceChoice
        from app.offline.datasets.pairs import VIEW_1_TEST, VIEW_2
        from app.offline.evaluation import evaluate as evaluation
        from app.offline.evaluation.report import HTML_PREFIX, render_html_report
        from app.offline.evaluation.result import Results
        from app.offline.evaluation.served import FaceSource
        from app.settings import Settings

    for output, prefix in ((json, _JSON_PREFIX), (html, HTML_PREFIX)):
        if output:
            _check_output_path(output, prefix)
    if protocol is Protocol.SERVED:
        dataset = evaluation.read_dataset(data, pairs, VIEW_1_TEST)
        source = FaceSource(
            Settings().model_dir,
            FaceChoice(face or ("center" if dataset.is_lfw else "auto")),
            gate,
            user_cache_path("larkface", appauthor=False) if cache else None,
        )
        evaluations = evaluation.evaluate_served(dataset.pairs, method or [], source)
        notes = [*dataset.notes, *evaluation.find_training_overlap(dataset)]
    elif method or face:
        raise ConfigurationError("--method and --face apply only to --protocol served.")
    else:
        dataset = evaluation.read_dataset(data, pairs, VIEW_2)
        evaluations, notes = evaluation.evaluate_protocol(dataset, protocol), []

    results = Results(
        data=escape_unprintable(dataset.source),
        notes=notes,
        results=[each.result for each in evaluations],
    )
    _print_results(results)
    if json:
        json.write_text(results.model_dump_json(indent=2) + "\n", encoding="utf-8")
    if html:
        html.write_text(render_html_report(results, evaluations), encoding="utf-8")


def _check_output_path(path: Path, report_prefix: str) -> None:
    """Only an earlier report, which begins with `report_prefix`, is ever replaced."""
    if not path.parent.is_dir():
        raise ConfigurationError(f"Cannot write {path}: {path.parent} is not a directory.")
    if path.is_file():
        with path.open(encoding="utf-8", errors="replace") as file:
            if file.read(len(report_prefix)) not in ("", report_prefix):
                raise ConfigurationError(
                    f"{path} is not an earlier report, so it is not replaced. Choose another name."
                )


def _print_results(results: Results) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    for refused in results.list_refused_photos():
        typer.echo(f"Refused {refused.photo}: {refused.detail}", err=True)
    header, *rows = results.build_table()
    figures = (Column(name, justify="right", overflow="fold") for name in header[1:])
    table = Table(Column(overflow="fold"), *figures, box=box.SIMPLE)
    for row in rows:
        table.add_row(*row)
    typer.echo(results.data)
    Console().print(table)
    for note in results.notes:
        typer.echo(note)
