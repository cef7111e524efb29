"""`larkface audit`: every accuracy and false-match figure of a served method, as Markdown."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.extras import require_extra


def audit_method(
    lfw: Annotated[Path, typer.Option(exists=True, help="LFW, with its lists.")],
    orl: Annotated[Path, typer.Option(exists=True, help="ORL, a directory per person.")],
    fairface: Annotated[Path, typer.Option(exists=True, help="FairFace, with its labels.")],
    method: Annotated[str | None, typer.Option(show_default="lark-plus")] = None,
    fmr: Annotated[float | None, typer.Option(show_default="per method")] = None,
    landmarks: Annotated[
        bool, typer.Option("--landmarks", help="Compare landmarks with Face Mesh's. Needs uv.")
    ] = False,
) -> None:
    """Measure a method at its served threshold, by group and by condition."""
    with require_extra("train"):
        from threadpoolctl import threadpool_limits

        from app.offline.evaluation.audit_report import AuditReport
        from app.settings import Settings

    with threadpool_limits(1):
        report = AuditReport(Settings().model_dir, method, fmr, lfw, orl, fairface)
        for line in report.generate_lines(landmarks):
            typer.echo(line)
