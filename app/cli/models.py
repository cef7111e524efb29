"""`larkface models`: install a third-party deep model into a model directory."""

import logging
import shutil
from pathlib import Path
from typing import Annotated

import typer

from app.cli.extras import require_extra
from app.errors import ConfigurationError, DatasetError

MAX_FNMR = 0.25
"""At the default fmr. A calibration above it is refused."""


def models(
    model_dir: Annotated[
        Path | None,
        typer.Option(
            file_okay=False,
            help="A new directory starts as a copy of the shipped models.",
            show_default="LARKFACE_MODEL_DIR",
        ),
    ] = None,
    calibrate: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            file_okay=False,
            help="A directory of photos per person. Needed unless a calibration is shipped.",
        ),
    ] = None,
    onnx: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            help="A model in place of SFace. An unknown one needs NAME.json beside NAME.onnx.",
        ),
    ] = None,
) -> None:
    """Download the SFace model, or install a deep model as `deep`."""
    from app.descriptors.deep import SFACE
    from app.matchers.deep import read_description
    from app.model_store import known_models
    from app.model_store.directory import stage_directory
    from app.settings import Settings

    known = known_models.find_known_model(onnx) if onnx else None
    if onnx and not (known or calibrate):
        raise ConfigurationError(f"No calibration is shipped for {onnx}. Add --calibrate PHOTOS.")
    description = read_description(onnx.with_suffix(".json")) if onnx and not known else SFACE
    model_dir = _prepare_model_directory(model_dir or Settings().model_dir)
    onnx = onnx or _download_sface(model_dir)
    if not (known or calibrate):
        typer.echo("To serve SFace as `deep`, run this again with --calibrate PHOTOS.")
        return
    # Staged, since a model beside another's calibration stops the service.
    with stage_directory(model_dir, model_dir) as staging:
        if known:
            known_models.copy_known_model(onnx, known, staging)
        else:
            known_models.copy_unknown_model(onnx, description, staging)
        if calibrate:
            with require_extra("train"):
                from app.offline.training.fit_deep import calibrate_deep

            logging.basicConfig(level=logging.INFO, format="%(message)s")
            calibrate_deep(staging, calibrate, fit_negatives=not known)
        summary = _check_calibration(staging)
    typer.echo(f"Installed `deep`. {summary}")
    typer.echo(f"Start the service with LARKFACE_MODEL_DIR={model_dir}")


def _check_calibration(model_dir: Path) -> str:
    """Describe the FNMR at the default fmr, or raise DatasetError if it exceeds `MAX_FNMR`."""
    from app.model_store.loading import load_method

    method = load_method(model_dir, "deep")
    fnmr = next(p.fnmr for p in method.calibration.points if p.fmr == method.default_fmr)
    summary = (
        f"At the default fmr of {method.default_fmr:g}, it rejects {fnmr:.1%} of the "
        "calibration's genuine pairs (FNMR)."
    )
    if fnmr > MAX_FNMR:
        raise DatasetError(
            f"The model was not installed. {summary} The limit is {MAX_FNMR:.0%}. Calibrate on "
            "more people, and check that the input description is the model's."
        )
    return summary


def _prepare_model_directory(model_dir: Path) -> Path:
    from app.model_store.directory import MANIFEST, SHIPPED_MODEL_DIR
    from app.model_store.loading import require_detector

    if not (model_dir / MANIFEST).exists():
        ignore = shutil.ignore_patterns("checkpoints", "deep")
        shutil.copytree(SHIPPED_MODEL_DIR, model_dir, ignore=ignore, dirs_exist_ok=True)
    require_detector(model_dir)
    return model_dir


def _download_sface(model_dir: Path) -> Path:
    with require_extra("deep"):
        from app.model_store.download import SFACE, download_file

    path = download_file(SFACE, model_dir)
    typer.echo(f"{path} is in place, and its SHA-256 is right.")
    return path
