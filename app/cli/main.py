"""The `larkface` command."""

import sys
import traceback

import typer

from app.cli import (
    ERROR_STATUS,
    audit,
    backup,
    detector,
    embedding,
    enroll,
    evaluate,
    keys,
    models,
    serve,
    tables,
    train,
    verify,
)
from app.errors import LarkfaceError

app = typer.Typer(
    help="Face verification on a plain CPU, with a calibrated false-match rate.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(serve.serve)
app.command()(verify.verify)
app.command()(enroll.enroll)
app.command()(evaluate.evaluate)
app.command("train")(train.train_methods)
app.add_typer(detector.app, name="detector")
app.add_typer(embedding.app, name="embedding")
app.command("audit")(audit.audit_method)
app.command()(models.models)
app.command()(tables.tables)
app.add_typer(keys.app, name="keys")
app.command("export")(backup.export_gallery)
app.command("import")(backup.import_gallery)


def main() -> None:
    try:
        app()
    except (LarkfaceError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(ERROR_STATUS)
    except Exception:  # An uncaught exception would exit with status 1.
        traceback.print_exc()
        sys.exit(ERROR_STATUS)
