import hashlib
import re
import shutil
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from app.descriptors.deep import MOBILEFACENET, DeepModel
from app.model_store import download
from app.model_store.directory import SHIPPED_MODEL_DIR, read_manifest
from app.model_store.loading import Models
from app.offline.datasets.splits import limit_per_subject, split_lfw_training

WEIGHTS = b"stands in for a model"


@pytest.fixture
def hub(monkeypatch):
    """The hub's own client against a local server. Gives the files to serve, by path."""
    files, requested_paths = {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requested_paths.append(self.path)
            body = files.get(self.path, b"")
            self.send_response(200 if body else 403)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("X-Repo-Commit", "0" * 40)
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}"
        local = partial(download.hf_hub_download, endpoint=url)
        monkeypatch.setattr(download, "hf_hub_download", local)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
        yield files
        server.shutdown()
    assert requested_paths, "the client did not come to the local server"


@pytest.fixture
def model_dir(tmp_path):
    return tmp_path / "models"


@pytest.fixture
def onnx(shared_file, tmp_path):
    shutil.copyfile(shared_file("models/MobileFaceNet.onnx"), tmp_path / "mine.onnx")
    (tmp_path / "mine.json").write_text(MOBILEFACENET.model_dump_json())
    return tmp_path / "mine.onnx"


def get_url_path(file):
    return f"/{file.repository}/resolve/{file.revision}/{file.name}"


def list_added_files(model_dir):
    return {f.name for f in model_dir.iterdir()} - {f.name for f in SHIPPED_MODEL_DIR.iterdir()}


def test_the_model_is_downloaded_once(larkface, hub, model_dir, monkeypatch):
    file = download.SFACE._replace(sha256=hashlib.sha256(WEIGHTS).hexdigest())
    monkeypatch.setattr(download, "SFACE", file)
    hub[get_url_path(file)] = WEIGHTS
    assert larkface("models", "--model-dir", model_dir)[0] == 0
    hub.clear()
    assert larkface("models", "--model-dir", model_dir)[0] == 0
    assert (model_dir / file.name).read_bytes() == WEIGHTS
    assert read_manifest(model_dir) == read_manifest(SHIPPED_MODEL_DIR)
    assert not (model_dir / "checkpoints").exists()


@pytest.mark.parametrize(("served", "cause"), [(WEIGHTS, "wrong SHA-256"), (b"", "403")])
def test_a_wrong_or_refused_download_leaves_nothing(larkface, hub, model_dir, served, cause):
    hub[get_url_path(download.SFACE)] = served
    shutil.copytree(SHIPPED_MODEL_DIR, model_dir, ignore=shutil.ignore_patterns("face_*"))
    status, _, errors = larkface("models", "--model-dir", model_dir)
    assert (status, list_added_files(model_dir)) == (2, set())
    assert cause in errors


@pytest.fixture
def photo_directory(lfw, tmp_path, monkeypatch):
    # The conditions take minutes, and have their own tests.
    monkeypatch.setattr("app.offline.calibration.calibrate.CONDITIONS", {})
    monkeypatch.setattr("app.offline.training.fit_deep.MAX_COPY_ROUNDS", 1)
    for photo in limit_per_subject(split_lfw_training(lfw).calibration, 4)[:400]:
        (tmp_path / "people" / photo.subject).mkdir(parents=True, exist_ok=True)
        shutil.copy(photo.path, tmp_path / "people" / photo.subject)
    (tmp_path / "people" / photo.subject / "broken.jpg").write_bytes(b"")
    return tmp_path / "people"


def assert_samples_are_classified(model_dir, samples):
    installed = Models.load(model_dir)
    deep = installed.get_method("deep")
    names = ("collins.jpg", "collins-2.jpg", "hopper.jpg")
    templates = np.stack([deep.matcher.embed(installed.finder.find(samples[n])) for n in names])
    genuine, impostor = deep.matcher.compute_scores(templates[:1], templates[1:])[0]
    assert genuine > deep.calibration.get_threshold(deep.default_fmr) > impostor


def test_a_known_model_serves_without_photos_or_a_description(larkface, model_dir, onnx, samples):
    onnx.with_suffix(".json").unlink()
    status, output, _ = larkface("models", "--model-dir", model_dir, "--onnx", onnx)
    assert status == 0
    assert float(re.search(r"rejects (\S+)%", output)[1]) < 17
    assert_samples_are_classified(model_dir, samples)


def test_a_known_model_with_another_description_needs_calibrating(larkface, model_dir, onnx):
    as_bgr = MOBILEFACENET.model_copy(update={"channels": "BGR"})
    onnx.with_suffix(".json").write_text(as_bgr.model_dump_json())
    status, _, errors = larkface("models", "--model-dir", model_dir, "--onnx", onnx)
    assert status == 2
    assert "--calibrate" in errors


def test_a_high_fnmr_is_refused(larkface, model_dir, onnx, monkeypatch):
    monkeypatch.setattr("app.cli.models.MAX_FNMR", 0.001)
    status, _, errors = larkface("models", "--model-dir", model_dir, "--onnx", onnx)
    assert (status, list_added_files(model_dir)) == (2, set())
    assert "FNMR" in errors


def test_an_unknown_model_serves_once_calibrated(
    larkface, model_dir, onnx, photo_directory, samples, caplog
):
    with onnx.open("ab") as file:
        file.write(b"\x32\x01x")  # An ONNX doc_string, which changes only the checksum.
    options = ("--model-dir", model_dir, "--onnx", onnx, "--calibrate", photo_directory)
    status, output, errors = larkface("models", *options)
    assert status == 0, errors
    assert "broken.jpg" in caplog.text
    assert "(FNMR)" in output
    assert_samples_are_classified(model_dir, samples)


@pytest.mark.parametrize(
    ("description", "cause"),
    [
        (MOBILEFACENET.model_dump_json(), "Calibration needs at least"),
        (MOBILEFACENET.model_copy(update={"layout": "NHWC"}).model_dump_json(), "does not run"),
        ('{"mean": [0, 0, 0], "deviation": [1, 0, 1]}', "deviation.1"),
        ('{"mean": [0, 0, 0], "deviation": [1, 1, 1], "width": 160}', "points is required"),
    ],
)
def test_a_failed_installation_changes_nothing(larkface, model_dir, onnx, description, cause):
    onnx.with_suffix(".json").write_text(description)
    options = ("--model-dir", model_dir, "--onnx", onnx, "--calibrate", SHIPPED_MODEL_DIR)
    status, _, errors = larkface("models", *options)
    assert status == 2
    assert cause in errors
    assert not model_dir.exists() or not list_added_files(model_dir)


def test_an_unknown_model_needs_calibrating(larkface, tmp_path):
    (tmp_path / "mine.onnx").write_bytes(WEIGHTS)
    status, _, errors = larkface("models", "--onnx", tmp_path / "mine.onnx")
    assert status == 2
    assert "--calibrate" in errors


def test_channel_order_follows_the_description(onnx):
    crop = np.random.default_rng(0).integers(0, 256, (112, 112, 3), np.uint8)
    as_bgr = DeepModel(onnx, MOBILEFACENET.model_copy(update={"channels": "BGR"}))
    expected = DeepModel(onnx, MOBILEFACENET).embed_aligned(crop[..., ::-1])
    assert np.array_equal(as_bgr.embed_aligned(crop), expected)
