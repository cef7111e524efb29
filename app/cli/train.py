"""`larkface train`: a model directory, from your own photos or from the public data sets."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from app.cli.extras import require_extra
from app.cli.network_options import enable_progress_log
from app.errors import ConfigurationError


def _make_directory_option(text: str) -> Any:
    return typer.Option(exists=True, file_okay=False, help=text)


def train_methods(
    output: Annotated[Path, typer.Option(file_okay=False, help="The model directory to write.")],
    photos: Annotated[
        Path | None, typer.Argument(exists=True, file_okay=False, help="A directory per person.")
    ] = None,
    recalibrate: Annotated[
        bool, typer.Option("--recalibrate", help="Keep the models, and only set thresholds.")
    ] = False,
    method: Annotated[
        list[str] | None, typer.Option(help="Leave all other methods as they are. May repeat.")
    ] = None,
    lfw: Annotated[
        Path | None, _make_directory_option("LFW with its lists, in place of PHOTOS.")
    ] = None,
    fairface: Annotated[
        Path | None, _make_directory_option("FairFace with its labels, beside --lfw.")
    ] = None,
    teacher: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="MobileFaceNet: train the networks too."),
    ] = None,
    ksr_lighting: Annotated[
        Literal["none", "self-quotient", "tan-triggs"], typer.Option(help="Preprocessing for ksr.")
    ] = "none",
    seed: int = 0,
) -> None:
    """Fit and calibrate the methods, starting from the models in LARKFACE_MODEL_DIR."""
    with require_extra("train"):
        from app.matchers.deep import DEEP_MODEL_FILE
        from app.model_store.directory import stage_directory
        from app.offline.datasets.samples import Fitter
        from app.offline.training import pipeline
        from app.offline.training.fit_deep import fit_deep
        from app.offline.training.fit_lark_plus import fit_lark_plus
        from app.offline.training.fitters import create_fitters
        from app.settings import Settings

    if teacher and (photos or recalibrate or method):
        raise ConfigurationError("--teacher rebuilds every method, from --lfw and --fairface.")
    if photos and not (lfw or fairface):
        plan = pipeline.plan_custom_training(photos, recalibrate)
    elif lfw and fairface and not photos:
        plan = pipeline.plan_public_training(lfw, fairface)
    else:
        raise ConfigurationError("Give either a directory of photos, or both --lfw and --fairface.")
    base = Settings().model_dir
    all_fitters: dict[str, Fitter] = {
        "lark-plus": partial(fit_lark_plus, adapt=photos is not None),
        **create_fitters(ksr_lighting),
    }
    if lfw and (base / DEEP_MODEL_FILE).exists():
        all_fitters["deep"] = fit_deep
    fitters = {} if recalibrate else all_fitters
    known = list(dict.fromkeys([*fitters, *pipeline.list_installed_methods(base)]))
    if unknown := set(method or ()) - set(known):
        raise ConfigurationError(
            f"Unknown method {min(unknown)!r}. Choose from: {', '.join(known)}."
        )
    names = method or known

    enable_progress_log()
    with stage_directory(base, output) as model_dir:
        if teacher and lfw and fairface:
            with require_extra("networks"):
                from app.offline.training.networks.from_scratch import train_networks
            train_networks(lfw, fairface, teacher, model_dir, seed)
        selected = {name: fit for name, fit in fitters.items() if name in names}
        pipeline.fit_and_calibrate(model_dir, plan, selected, names, seed)
    typer.echo(f"Done. Serve it with LARKFACE_MODEL_DIR={output.resolve()}")
