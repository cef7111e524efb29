"""`larkface detector`: training the face detector."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli import network_options as options
from app.cli.extras import require_extra

app = typer.Typer(help="Train the face detector.", no_args_is_help=True)


@app.command("prepare")
def prepare_data(
    output: options.ShardDirectory,
    wider: Annotated[Path, typer.Option(exists=True, help="WIDER FACE's event directories.")],
    lfw: options.LfwDirectory,
    fairface: options.FairFaceDirectory,
    labeller: Annotated[Path, typer.Option(exists=True, dir_okay=False, help="YuNet, as ONNX.")],
) -> None:
    """Label the training images with YuNet, and write them as shards."""
    from app.offline.training.networks.detector.data import write_detector_data

    write_detector_data(labeller, wider, lfw, fairface, output)


@app.command("train")
def train_network(
    data: options.DataDirectory,
    checkpoint: options.Checkpoint,
    config: options.ConfigFile = None,
    initial: options.InitialCheckpoint = None,
) -> None:
    """Train on a GPU if there is one, and otherwise on the CPU."""
    with require_extra("networks"):
        from app.offline.training.networks.detector.train import DEFAULT_CONFIG, train_detector

    hyperparameters = options.prepare_training(config or DEFAULT_CONFIG, checkpoint, initial)
    train_detector(data, hyperparameters, checkpoint)


@app.command("export")
def export_network(
    data: options.DataDirectory, checkpoint: options.ExistingFile, output: options.ModelDirectory
) -> None:
    """Write a copy of the models in LARKFACE_MODEL_DIR with this detector, in 8 bits."""
    with require_extra("networks"):
        from app.model_store.directory import stage_directory
        from app.offline.training.networks.detector.export import export_detector
        from app.settings import Settings

    with stage_directory(Settings().model_dir, output) as model_dir:
        export_detector(checkpoint, data, model_dir)
    typer.echo(f"Done. Serve it with LARKFACE_MODEL_DIR={output.resolve()}")
