"""`larkface serve`."""

from typing import Annotated

import typer


def serve(
    host: Annotated[str | None, typer.Option(show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, show_default="8000")] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Processes.", show_default="one per core, up to 4")
    ] = None,
) -> None:
    """Start the HTTP service. Callers on other machines need LARKFACE_API_KEYS to be set."""
    from app.server import run_server
    from app.settings import Settings

    options = {"host": host, "port": port, "workers": workers}
    overrides = {name: value for name, value in options.items() if value is not None}
    run_server(Settings().model_copy(update=overrides))
