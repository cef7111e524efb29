"""Deep models for which a negative set and a calibration are shipped, by their SHA-256."""

import shutil
from pathlib import Path

from app.descriptors.deep import InputDescription
from app.matchers.deep import (
    DEEP_INPUT_FILE,
    DEEP_MODEL_FILE,
    DEEP_NEGATIVES_FILE,
    load_deep_model,
    read_description,
)
from app.matchers.registry import MATCHER_SPECS
from app.model_store.directory import SHIPPED_MODEL_DIR, compute_checksum, record_checksums
from app.model_store.loading import get_calibration_file

KNOWN_MODEL_DIR = SHIPPED_MODEL_DIR / "deep"
"""A subdirectory per checksum, with the files of `deep` except the model."""


def find_known_model(onnx: Path) -> Path | None:
    """The shipped files for `onnx`, unless a description beside it specifies another input."""
    known, description = KNOWN_MODEL_DIR / compute_checksum(onnx), onnx.with_suffix(".json")
    if not known.is_dir() or (
        description.exists()
        and read_description(description) != read_description(known / DEEP_INPUT_FILE)
    ):
        return None
    return known


def copy_known_model(onnx: Path, known: Path, model_dir: Path) -> None:
    """`known` is from `find_known_model`."""
    shutil.copyfile(onnx, model_dir / DEEP_MODEL_FILE)
    calibration_file = get_calibration_file("deep")
    for name in (DEEP_INPUT_FILE, DEEP_NEGATIVES_FILE, calibration_file):
        shutil.copyfile(known / name, model_dir / name)
    record_checksums(model_dir, [*MATCHER_SPECS["deep"].files, calibration_file])


def copy_unknown_model(onnx: Path, description: InputDescription, model_dir: Path) -> None:
    """Raises ModelError if the model does not run on the input that `description` specifies."""
    shutil.copyfile(onnx, model_dir / DEEP_MODEL_FILE)
    (model_dir / DEEP_INPUT_FILE).write_text(description.model_dump_json() + "\n")
    load_deep_model(model_dir)
