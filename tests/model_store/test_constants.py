import shutil

import pytest

from app.errors import ModelError
from app.model_store import constants
from app.model_store.directory import SHIPPED_MODEL_DIR
from app.model_store.loading import Models, compute_model_fingerprint


@pytest.fixture
def edit_source(tmp_path, monkeypatch):
    """Replaces text in a copy of the source, from which fingerprints are then computed."""
    ignored = shutil.ignore_patterns("__pycache__", "offline", "web")
    shutil.copytree(constants.SOURCE_ROOT / "app", tmp_path / "app", ignore=ignored)
    monkeypatch.setattr(constants, "SOURCE_ROOT", tmp_path)

    def replace_text(file, old, new):
        path = tmp_path / "app" / file
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    return replace_text


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("descriptors/lark.py", "DISTANCE_SCALE = 0.1", "DISTANCE_SCALE = 0.2"),
        ("descriptors/lark.py", "DISTANCE_SCALE = 0.1", "DISTANCE_SCALE = -0.1"),
        ("descriptors/lark.py", "= 80.0", "= 40.0"),
        ("matchers/scoring/cohort.py", "NEIGHBOUR_COUNT = 30", "NEIGHBOUR_COUNT = 31"),
        ("faces/align.py", "WIDTH, HEIGHT = 96", "WIDTH, HEIGHT = 100"),
        ("faces/quality.py", '"yaw_degrees", 10', '"yaw_degrees", 11'),
    ],
)
def test_a_changed_constant_invalidates_the_calibration(edit_source, file, old, new):
    edit_source(file, old, new)
    with pytest.raises(ModelError, match="another model"):
        Models.load(SHIPPED_MODEL_DIR)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("descriptors/lark.py", "DISTANCE_SCALE", "DISTANCE_FACTOR"),
        ("faces/quality.py", "Move closer", "Come closer"),
        ("matchers/second_order.py", "\nclass ", "\nUNRELATED = 7\nclass "),
    ],
)
def test_names_text_and_other_methods_leave_the_fingerprint(edit_source, models, file, old, new):
    edit_source(file, old, new)
    assert compute_model_fingerprint(SHIPPED_MODEL_DIR, "lark-plus") == models.get_method().model
