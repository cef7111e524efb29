"""The arguments and set-up that `larkface detector` and `larkface embedding` share."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from app.offline.training.networks.config import TrainingConfig

DataDirectory = Annotated[
    Path, typer.Argument(exists=True, file_okay=False, help="The output of `prepare`.")
]
ShardDirectory = Annotated[
    Path, typer.Option(file_okay=False, help="The directory for the shards.")
]
ModelDirectory = Annotated[
    Path, typer.Option(file_okay=False, help="The model directory to write.")
]
LfwDirectory = Annotated[Path, typer.Option(exists=True, help="LFW, with its lists.")]
FairFaceDirectory = Annotated[Path, typer.Option(exists=True, help="FairFace, with its labels.")]
Checkpoint = Annotated[
    Path, typer.Option(dir_okay=False, help="Written regularly. An existing one is resumed.")
]
ExistingFile = Annotated[Path, typer.Option(exists=True, dir_okay=False)]
ConfigFile = Annotated[
    Path | None,
    typer.Option(exists=True, help="Hyperparameters, as TOML.", show_default="config.toml"),
]
InitialCheckpoint = Annotated[
    Path | None, typer.Option(exists=True, help="A checkpoint whose weights start a new run.")
]


def enable_progress_log() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%X")


def prepare_training(config: Path, checkpoint: Path, initial: Path | None) -> TrainingConfig:
    """Read `config`, and start `checkpoint` from `initial`. Needs the networks extra."""
    from app.offline.training.networks.checkpoint import prepare_checkpoint
    from app.offline.training.networks.config import TrainingConfig

    hyperparameters = TrainingConfig.read_toml(config)
    enable_progress_log()
    prepare_checkpoint(checkpoint, initial)
    return hyperparameters
