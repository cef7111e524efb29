import shutil

import pytest

from app.errors import ModelError
from app.matchers.registry import MATCHER_SPECS
from app.model_store.directory import SHIPPED_MODEL_DIR, record_checksums
from app.model_store.loading import Models, load_method


def test_a_matcher_is_loaded_once_and_only_from_the_calibrated_files(tmp_path):
    directory = shutil.copytree(SHIPPED_MODEL_DIR, tmp_path / "models")
    used, unused = (load_method(directory, "mcs") for _ in range(2))
    matcher = used.matcher
    files = MATCHER_SPECS["mcs"].files
    with (directory / files[0]).open("ab") as file:
        file.write(b"retrained")
    record_checksums(directory, files)
    assert used.matcher is matcher
    with pytest.raises(ModelError, match="changed after startup"):
        _ = unused.matcher


def test_only_selects_one_method_unless_it_is_unknown(models):
    assert list(Models.load(only="mcs").methods) == ["mcs"]
    assert list(Models.load(only="unknown").methods) == list(models.methods)
