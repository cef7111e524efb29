"""`larkface embedding`: training the network of `lark-plus`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli import network_options as options
from app.cli.extras import require_extra

app = typer.Typer(help="Train the network of lark-plus.", no_args_is_help=True)


@app.command("prepare")
def prepare_data(
    output: options.ShardDirectory, lfw: options.LfwDirectory, fairface: options.FairFaceDirectory
) -> None:
    """Find the training faces, and write them as shards."""
    from app.offline.training.networks.embedding.data import write_embedding_data
    from app.settings import Settings

    write_embedding_data(Settings().model_dir, lfw, fairface, output)


@app.command("train")
def train_network(
    data: options.DataDirectory,
    teacher: Annotated[Path, typer.Option(exists=True, help="MobileFaceNet, as ONNX.")],
    checkpoint: options.Checkpoint,
    config: options.ConfigFile = None,
    initial: options.InitialCheckpoint = None,
) -> None:
    """Train on a GPU if there is one, and otherwise on the CPU."""
    with require_extra("networks"):
        from app.offline.training.networks.embedding.train import DEFAULT_CONFIG, train_embedding
        from app.settings import Settings

    hyperparameters = options.prepare_training(config or DEFAULT_CONFIG, checkpoint, initial)
    train_embedding(data, teacher, Settings().model_dir, hyperparameters, checkpoint)


@app.command("export")
def export_network(
    data: options.DataDirectory, checkpoint: options.ExistingFile, output: options.ModelDirectory
) -> None:
    """Write a copy of the models in LARKFACE_MODEL_DIR with this network, in 8 bits."""
    with require_extra("networks"):
        from app.model_store.directory import stage_directory
        from app.offline.training.networks.embedding.export import export_embedding
        from app.settings import Settings

    with stage_directory(Settings().model_dir, output) as model_dir:
        export_embedding(checkpoint, data, model_dir)
    typer.echo(
        f"Exported. Now fit and calibrate it: LARKFACE_MODEL_DIR={output} larkface train "
        f"--method lark-plus --output {output} --lfw LFW --fairface FAIRFACE"
    )
