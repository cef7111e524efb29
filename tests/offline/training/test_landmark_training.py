"""A short training run of the landmark network, with export. It needs the networks extra."""

import logging
from dataclasses import replace

import numpy as np
import pytest

from app.faces.landmarks import Landmarker
from app.faces.points import measure_eye_distance
from app.offline.datasets.landmark_labels import LabelledFace

STEP_COUNT = 16


def test_training_lowers_the_loss_and_exports_a_model_that_serves(
    finder, samples, tmp_path, caplog
):
    pytest.importorskip("torch", reason="needs the networks extra")
    from app.offline.training.networks import landmarks, loop

    faces = [finder.find(photo) for photo in samples.values()]
    labelled = [LabelledFace(face.pixels, face.points, 0, 10, "all") for face in faces]
    config = replace(
        landmarks.CONFIG, steps=STEP_COUNT, batch_size=32, warmup_steps=2, checkpoint_seconds=0
    )
    with caplog.at_level(logging.INFO, loop.__name__):
        landmarks.train_landmarks(labelled, config, tmp_path)

    losses = [float(record.args[2]) for record in caplog.records if record.name == loop.__name__]
    assert len(losses) == STEP_COUNT
    assert np.mean(losses[-5:]) < 0.9 * np.mean(losses[:5])
    for face in faces:
        predicted = Landmarker(tmp_path).refine_landmarks(face.pixels, face.points).points
        error = np.linalg.norm(predicted - face.points, axis=1).mean()
        assert error < 0.15 * measure_eye_distance(face.points)
