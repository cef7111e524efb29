"""The options that the commands for photos share."""

from typing import Annotated, Literal

import typer

FaceName = Literal["auto", "largest", "center"]
"""The values of `FaceChoice`, whose module would make --help import NumPy."""
FaceOption = Annotated[
    FaceName,
    typer.Option(help="Which face to take from a photo that shows several."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
