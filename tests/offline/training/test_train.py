import pytest
from typer.testing import CliRunner

from app.cli.main import app
from app.errors import DatasetError
from app.faces.face import FaceChoice
from app.model_store.loading import Models
from app.offline.calibration import calibrate
from app.offline.datasets import splits


def run_train(*arguments):
    return CliRunner().invoke(app, ["train", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def photos(lfw, tmp_path, monkeypatch):
    """130 people with five photos each, and one file that is no photo."""
    monkeypatch.setattr(calibrate, "FACES_PER_VARIANT", 4)
    fitting = splits.split_lfw_training(lfw).fitting
    directories = dict.fromkeys(p.path.parent for p in fitting if p.path.stem.endswith("0005"))
    for directory in list(directories)[:130]:
        (tmp_path / "photos" / directory.name).mkdir(parents=True)
        for photo in sorted(directory.iterdir())[:5]:
            (tmp_path / "photos" / directory.name / photo.name).symlink_to(photo)
    (tmp_path / "photos" / directory.name / "notes.txt").write_text("no photo")
    return tmp_path / "photos"


def test_own_photos_give_a_directory_that_serves(
    photos, tmp_path, models, samples, caplog, monkeypatch
):
    # Six methods in every condition take minutes. The recalibration test runs every condition.
    conditions = {name: calibrate.CONDITIONS[name] for name in ("side light", "beard", "lens")}
    monkeypatch.setattr(calibrate, "CONDITIONS", conditions)
    run_train(photos, "--output", tmp_path / "trained")
    assert "notes.txt" in caplog.text
    trained = Models.load(tmp_path / "trained")
    assert trained.methods.keys() == models.methods.keys()
    faces = [trained.finder.find(photo, FaceChoice.AUTO) for photo in samples.values()]
    for name, method in trained.methods.items():
        assert method.model != models.get_method(name).model
        collins, again, hopper = (method.matcher.embed(face)[None] for face in faces)
        threshold = method.calibration.get_threshold(method.default_fmr)
        assert method.matcher.compute_scores(collins, again) >= threshold
        assert method.matcher.compute_scores(collins, hopper) < threshold


def test_recalibrating_keeps_templates_valid(photos, tmp_path, models):
    run_train(photos, "--output", tmp_path / "trained", "--recalibrate", "--method", "lark-plus")
    trained = Models.load(tmp_path / "trained")
    assert trained.get_method().model == models.get_method().model
    assert trained.get_method().calibration != models.get_method().calibration
    assert trained.get_method("oss").calibration == models.get_method("oss").calibration


@pytest.mark.parametrize("options", [[], ["--recalibrate"]])
def test_too_little_data_says_how_much_is_needed(tmp_path, samples, options):
    for name, photo in samples.items():
        (tmp_path / "photos" / name[:6]).mkdir(parents=True, exist_ok=True)
        (tmp_path / "photos" / name[:6] / name).write_bytes(photo)
    with pytest.raises(DatasetError, match="260 usable photos of 50 people"):
        run_train(tmp_path / "photos", "--output", tmp_path / "trained", *options)
    assert not list((tmp_path / "trained").iterdir())
