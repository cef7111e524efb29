"""Training the landmark and `lark-plus` networks in one run, with their default configs."""

import tempfile
from dataclasses import replace
from pathlib import Path

from app.offline.datasets import splits
from app.offline.datasets.landmark_labels import load_labelled_faces
from app.offline.training.networks import landmarks
from app.offline.training.networks.config import TrainingConfig
from app.offline.training.networks.embedding.data import write_embedding_data
from app.offline.training.networks.embedding.export import export_embedding
from app.offline.training.networks.embedding.train import DEFAULT_CONFIG, train_embedding


def train_networks(lfw: Path, fairface: Path, teacher: Path, model_dir: Path, seed: int) -> None:
    photos = splits.split_fairface_training(fairface).network
    faces = load_labelled_faces(photos + splits.split_lfw_training(lfw).network)
    landmarks.train_landmarks(faces, replace(landmarks.CONFIG, seed=seed), model_dir)
    config = replace(TrainingConfig.read_toml(DEFAULT_CONFIG), seed=seed)
    with tempfile.TemporaryDirectory() as name:
        shards, checkpoint = Path(name), Path(name, "lark-plus.safetensors")
        write_embedding_data(model_dir, lfw, fairface, shards)
        train_embedding(shards, teacher, model_dir, config, checkpoint)
        export_embedding(checkpoint, shards, model_dir)
