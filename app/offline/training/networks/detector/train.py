"""Training of the detector from random weights."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from app.faces.detector import CELL_SIDE
from app.offline.training.networks.config import TrainingConfig
from app.offline.training.networks.detector.model import DetectorNetwork
from app.offline.training.networks.detector.sampler import (
    MAX_FACE_SIZE,
    MIN_FACE_SIZE,
    POSITIVE_SCORE,
    FaceLabels,
    ViewSampler,
)
from app.offline.training.networks.loop import run_training, select_device
from app.offline.training.networks.shards import read_shards

DEFAULT_CONFIG = Path(__file__).with_name("config.toml")
SCENE_FRACTION = 0.6
BATCH_FRACTIONS = {64: 1, 128: 1 / 6}
"""For each side in pixels, the views in a step as a multiple of `batch_size`."""
FREEZE_NORMALISATION_FROM = 0.8
"""Batch statistics differ between the sides, so the final steps use the running ones."""
_POSITIVE_RADIUS, _IGNORED_RADIUS = 0.2, 0.4
"""In face sizes. Cells between the two learn the box and the angle, but not the score."""


def compute_detection_loss(output: Tensor, labels: FaceLabels) -> Tensor:
    """`output` is the network's (views, 7, rows, columns) for square views."""
    axis = CELL_SIDE * (torch.arange(output.shape[-1], device=output.device) + 0.5)
    cells = torch.complex(*torch.meshgrid(axis, axis, indexing="xy")).view(1, -1)
    sizes = (labels.width * labels.height).sqrt()
    distances = (labels.centre[:, None] - cells[..., None]).abs()
    # Every point is within 0.71 cell sides of a cell's centre.
    relative = distances / (_IGNORED_RADIUS * sizes).clamp(min=1.1 * CELL_SIDE)[:, None]
    nearby = (relative < 1) & (labels.score > 0)[:, None]
    side = CELL_SIDE * len(axis)
    visible = ((labels.centre.real - side / 2).abs() < side / 2) & (
        (labels.centre.imag - side / 2).abs() < side / 2
    )
    valid = (sizes > 0.9 * MIN_FACE_SIZE) & (sizes < 1.1 * MAX_FACE_SIZE)
    valid &= visible & (labels.score >= POSITIVE_SCORE)
    nearest_distance, nearest = torch.where(valid[:, None], relative, torch.inf).min(2)
    face = FaceLabels(*(field.gather(1, nearest) for field in labels))
    size, offset = sizes.gather(1, nearest).clamp(min=1), (face.centre - cells) / CELL_SIDE
    radius = (_POSITIVE_RADIUS * size / CELL_SIDE).clamp(min=0.75)
    assigned = nearest_distance < 1
    positive = assigned & (offset.abs() < radius)
    # A large face has more cells than a small one, but not more total weight.
    weight = (0.75 / radius).square()

    logit, dx, dy, log_width, log_height, cosine, sine = output.flatten(2).unbind(1)
    entropy = functional.binary_cross_entropy_with_logits(logit, positive.float(), reduction="none")
    score_loss = entropy * torch.where(positive, 2 * weight.sqrt(), 1.0 * ~nearby.any(2))
    box_loss = (
        2 * ((dx - offset.real).abs() + (dy - offset.imag).abs()) * CELL_SIDE / size
        + (log_width - (face.width / CELL_SIDE).clamp(min=0.1).log()).abs()
        + (log_height - (face.height / CELL_SIDE).clamp(min=0.1).log()).abs()
    )
    angle_error = (cosine - face.direction.real).square() + (sine - face.direction.imag).square()
    regression_weight = weight * torch.where(positive, 1, 0.15 * assigned)
    regression_loss = regression_weight * (box_loss + 2 * (angle_error + 1e-3).sqrt())
    return (score_loss + regression_loss).sum() / (weight * positive).sum().clamp(min=1)


def load_sampler(data_directory: Path, device: torch.device) -> ViewSampler:
    images, faces, weights = [], [], []
    for name, fraction in (("scenes", SCENE_FRACTION), ("close-ups", 1 - SCENE_FRACTION)):
        shard_images, columns = read_shards(data_directory, name)
        images += shard_images
        faces.append(columns["faces"])
        weights.append(np.full(len(shard_images), fraction / len(shard_images)))
    return ViewSampler(images, np.concatenate(faces), np.concatenate(weights), device)


def train_detector(data_directory: Path, config: TrainingConfig, checkpoint: Path) -> None:
    device = select_device()
    torch.manual_seed(config.seed)
    sampler = load_sampler(data_directory, device)
    network = DetectorNetwork().to(device)

    def compute_loss(progress: float) -> Tensor:
        for module in network.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.train(progress < FREEZE_NORMALISATION_FROM)
        batches = (
            sampler.draw_batch(math.ceil(config.batch_size * fraction), side)
            for side, fraction in BATCH_FRACTIONS.items()
        )
        return sum(
            compute_detection_loss(network(views.permute(0, 2, 3, 1).contiguous()), labels)
            for views, labels in batches
        )

    run_training(network, compute_loss, config, checkpoint)
