import json
import shutil

import pytest

from app.errors import ModelError
from app.model_store.directory import MANIFEST, SHIPPED_MODEL_DIR, read_manifest, record_checksums
from app.model_store.loading import Models


@pytest.fixture
def model_dir(tmp_path):
    return shutil.copytree(SHIPPED_MODEL_DIR, tmp_path / "models")


def test_shipped_models_fit_in_40_megabytes():
    assert sum(file.stat().st_size for file in SHIPPED_MODEL_DIR.iterdir()) <= 40e6


@pytest.mark.parametrize(
    "name", ["detector.onnx", "landmarks.onnx", "oss.npz", "lark-plus.calibration.json"]
)
def test_a_damaged_file_is_named(model_dir, name):
    (model_dir / name).write_bytes((model_dir / name).read_bytes()[:-1])
    with pytest.raises(ModelError, match=name):
        Models.load(model_dir)


def test_another_models_calibration_is_never_served(model_dir):
    shutil.copyfile(model_dir / "mcs.calibration.json", model_dir / "oss.calibration.json")
    record_checksums(model_dir, ["oss.calibration.json"])
    with pytest.raises(ModelError, match="another model"):
        Models.load(model_dir)


def test_a_directory_without_the_detector_gets_the_upgrade_step(model_dir):
    manifest = read_manifest(model_dir)
    del manifest["detector.onnx"]
    (model_dir / MANIFEST).write_text(json.dumps(manifest))
    with pytest.raises(ModelError, match="earlier version"):
        Models.load(model_dir)
