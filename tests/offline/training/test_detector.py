"""The detector's labels, and with the networks extra its training, resume and export."""

import numpy as np
import pytest
from typer.testing import CliRunner

from app.cli.main import app
from app.errors import ConfigurationError, DatasetError, ModelError
from app.faces.detector import Detector
from app.model_store.directory import SHIPPED_MODEL_DIR
from app.offline.training.networks.config import TrainingConfig
from app.offline.training.networks.detector.labels import YuNetLabeller
from app.offline.training.networks.shards import read_shards, write_shards
from tests.images import open_image

SHIPPED_CHECKPOINT = SHIPPED_MODEL_DIR / "checkpoints/detector.safetensors"


@pytest.fixture(scope="module")
def labeller(shared_file):
    return YuNetLabeller(shared_file("models/face_detection_yunet_2023mar.onnx"))


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch", reason="needs the networks extra")


@pytest.fixture(scope="module")
def data_directory(labeller, astronaut, tmp_path_factory):
    directory, pixels = tmp_path_factory.mktemp("shards"), np.asarray(open_image(astronaut))
    for name in ("scenes", "close-ups"):
        faces = labeller.label_faces(pixels)[:1].astype(np.float32)
        write_shards([(pixels, {"faces": faces})], directory, name, 90)
    return directory


def run_command(*arguments):
    result = CliRunner().invoke(app, ["detector", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output


def test_a_label_has_the_centre_and_a_clockwise_angle(labeller, astronaut):
    images = (open_image(astronaut).rotate(-degrees, center=(224, 120)) for degrees in (-20, 0, 20))
    x, y, _, _, angles, scores = np.transpose(
        [labeller.label_faces(np.asarray(i))[0] for i in images]
    )
    assert np.hypot(x - 224, y - 120).max() < 10
    assert angles[0] < angles[1] < angles[2] and abs(np.degrees(angles[1]) - 3) < 8
    assert scores.min() > 0.8


def test_shards_keep_images_and_labels_together(tmp_path, monkeypatch):
    monkeypatch.setattr("app.offline.training.networks.shards.MAX_SHARD_BYTES", 200)
    records = [(np.full((8, 8 + n, 3), (9 * n, 0, 200), np.uint8), {"n": n}) for n in range(24)]
    write_shards(records, tmp_path, "test", 95)
    images, columns = read_shards(tmp_path, "test")
    assert len(list(tmp_path.iterdir())) > 3 and sorted(columns["n"]) == list(range(24))
    for image, n in zip(images, columns["n"], strict=True):
        np.testing.assert_allclose(image.astype(int), records[n][0], atol=6)
    with pytest.raises(DatasetError, match="prepare"):
        read_shards(tmp_path, "other")


@pytest.mark.parametrize("text", ["steps = 1", "steps = ", "step = 1\nbatch_size = 1"])
def test_a_bad_config_is_refused_by_name(tmp_path, text):
    (tmp_path / "run.toml").write_text(text)
    with pytest.raises(ConfigurationError, match=r"run\.toml"):
        TrainingConfig.read_toml(tmp_path / "run.toml")


def test_the_shipped_checkpoint_exports_as_the_shipped_detector(
    torch, data_directory, astronaut, tmp_path
):
    run_command("export", data_directory, "--checkpoint", SHIPPED_CHECKPOINT, "--output", tmp_path)
    pixels = np.asarray(open_image(astronaut).reduce(3))
    exported, shipped = (Detector(d).detect_faces(pixels)[0] for d in (tmp_path, SHIPPED_MODEL_DIR))
    assert exported.box == pytest.approx(shipped.box, abs=1)


def test_an_interrupted_run_resumes_at_its_step(torch, data_directory, tmp_path):
    from app.offline.training.networks.checkpoint import (
        TrainingState,
        load_checkpoint,
        save_checkpoint,
    )
    from app.offline.training.networks.detector.model import DetectorNetwork

    checkpoint, config, network = (
        tmp_path / "run.safetensors",
        tmp_path / "run.toml",
        DetectorNetwork(),
    )
    config.write_text("steps = 8\nbatch_size = 12\nlearning_rate = 1e-4\nweight_decay = 0")
    load_checkpoint(network, SHIPPED_CHECKPOINT)
    before = network.head[1].weight.detach().clone()
    save_checkpoint(network, TrainingState(0.75, 6), checkpoint)
    run_command("train", data_directory, "--checkpoint", checkpoint, "--config", config)
    assert load_checkpoint(network, checkpoint) == TrainingState(1, 8)
    assert (network.head[1].weight - before).abs().max() < 0.01

    network.head[1].weight.data[0] = torch.nan
    with pytest.raises(ModelError, match="diverged"):
        save_checkpoint(network, TrainingState(), checkpoint)
    assert load_checkpoint(network, checkpoint).step_count == 8


def test_a_view_is_labelled_where_the_shipped_detector_finds_its_face(torch, data_directory):
    from app.offline.training.networks.detector.sampler import ViewSampler

    torch.manual_seed(0)
    images, columns = read_shards(data_directory, "scenes")
    sampler = ViewSampler(images, columns["faces"], np.ones(1), torch.device("cpu"))
    views, labels = sampler.draw_batch(60, 128)
    detector, agreements = Detector(SHIPPED_MODEL_DIR), []
    for view, centre, direction in zip(
        views, labels.centre[:, 0], labels.direction[:, 0], strict=True
    ):
        for box, angle, score, _ in detector.detect_faces(view.permute(1, 2, 0).byte().numpy()):
            detected_centre = complex(box.x + box.width / 2, box.y + box.height / 2)
            if score > 0.8 and abs(detected_centre - centre.item()) < box.width / 4:
                agreements.append(abs(np.angle(np.exp(1j * angle) / direction.item())) < np.pi / 4)
    assert len(agreements) > 20 and np.mean(agreements) > 0.75
