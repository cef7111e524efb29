from itertools import islice

import numpy as np
import pytest
from typer.testing import CliRunner

from app.arrays import normalise_rows
from app.cli.main import app
from app.descriptors.deep import MOBILEFACENET, DeepModel
from app.faces.landmarks import Landmarker
from app.faces.points import measure_eye_distance
from app.matchers.lark_plus import LARK_PLUS_NETWORK_FILE, FeatureExtractor, load_basis
from app.model_store.directory import SHIPPED_MODEL_DIR
from app.offline.datasets import splits
from app.offline.training.networks.embedding.blend import generate_blends, mirror_face
from app.offline.training.networks.embedding.data import read_faces
from app.offline.training.networks.embedding.sampler import generate_examples
from app.onnx_session import open_session

SHIPPED_CHECKPOINT = SHIPPED_MODEL_DIR / "checkpoints" / "lark-plus.safetensors"


def run_command(*arguments):
    result = CliRunner().invoke(app, ["embedding", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output


def extract_features(model_dir, face):
    output = FeatureExtractor(model_dir, load_basis(model_dir)).describe(face)
    return normalise_rows(output.features)


@pytest.fixture(scope="module")
def teacher_path(shared_file):
    return shared_file("models/MobileFaceNet.onnx")


@pytest.fixture(scope="module")
def data_directory(lfw, tmp_path_factory):
    """Shards of a few LFW training photos, without FairFace."""
    directory, split = tmp_path_factory.mktemp("shards"), splits.split_lfw_training(lfw)
    subset = splits.Split(split.network[:40], split.fitting[:200], [])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splits, "split_lfw_training", lambda _: subset)
        patch.setattr(splits, "split_fairface_training", lambda _: splits.Split([], [], []))
        run_command("prepare", "--output", directory, "--lfw", lfw, "--fairface", directory)
    return directory


def test_a_blend_has_the_landmarks_that_the_finder_measures(data_directory, finder):
    first, second = read_faces(data_directory, "faces")[0][:2]
    blends = generate_blends(
        [first, mirror_face(second)], np.full(2, 0.5), np.random.default_rng(1)
    )
    for blend in islice(blends, 8):
        points = finder.find_in(blend.pixels, "center").landmarks
        error = np.linalg.norm(points - blend.points, axis=1).mean()
        assert error < 0.06 * measure_eye_distance(points)


def test_the_shipped_network_predicts_the_examples_targets(data_directory, teacher_path):
    examples = generate_examples(
        read_faces(data_directory, "faces")[0],
        DeepModel(teacher_path, MOBILEFACENET),
        Landmarker(SHIPPED_MODEL_DIR),
        load_basis(SHIPPED_MODEL_DIR),
        np.random.default_rng(0),
    )
    network = open_session(SHIPPED_MODEL_DIR / LARK_PLUS_NETWORK_FILE)
    cosines = [
        normalise_rows(network.run(None, {"input": halves[None]})[0][0]) @ embedding
        for halves, embedding, _ in islice(examples, 40)
    ]
    assert np.median(cosines) > 0.7


def test_the_shipped_checkpoint_exports_the_shipped_network(
    data_directory, finder, hopper, tmp_path
):
    pytest.importorskip("torch", reason="needs the networks extra")
    run_command("export", data_directory, "--checkpoint", SHIPPED_CHECKPOINT, "--output", tmp_path)
    face = finder.find(hopper)
    assert extract_features(tmp_path, face) @ extract_features(SHIPPED_MODEL_DIR, face) > 0.99
    sizes = [(d / LARK_PLUS_NETWORK_FILE).stat().st_size for d in (tmp_path, SHIPPED_MODEL_DIR)]
    assert sizes[0] < 1.1 * sizes[1]


def test_training_from_random_weights_lowers_the_loss(
    data_directory, teacher_path, tmp_path, caplog
):
    pytest.importorskip("torch", reason="needs the networks extra")
    config = tmp_path / "run.toml"
    config.write_text(
        "steps = 8\nbatch_size = 8\nlearning_rate = 1e-3\nweight_decay = 0\nwarmup_steps = 1\n"
        "checkpoint_seconds = 0\nuse_muon = false"
    )
    options = "--teacher", teacher_path, "--config", config, "--checkpoint", tmp_path / "run"
    with caplog.at_level("INFO", "app.offline.training.networks.loop"):
        run_command("train", data_directory, *options)
    losses = [float(line.split("loss ")[1].split()[0]) for line in caplog.messages]
    assert len(losses) == 8
    assert np.mean(losses[-3:]) < losses[0]
