"""Distillation of the teacher's embedding, which needs no identity labels."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from app.descriptors import pooled
from app.descriptors.deep import MOBILEFACENET, DeepModel
from app.descriptors.lark import fit_basis
from app.faces.align import warp_to_mean_shape
from app.faces.landmarks import Landmarker
from app.faces.points import get_five_points
from app.offline.training.networks.checkpoint import load_checkpoint
from app.offline.training.networks.config import TrainingConfig
from app.offline.training.networks.embedding.data import read_faces
from app.offline.training.networks.embedding.model import (
    EMBEDDING_SIZE,
    LARK_WINDOW,
    HalfFaceNetwork,
)
from app.offline.training.networks.embedding.sampler import (
    Example,
    compute_halves,
    generate_examples,
)
from app.offline.training.networks.loop import run_training, select_device, supports_bfloat16

DEFAULT_CONFIG = Path(__file__).with_name("config.toml")
REUSE_FACTOR, BUFFER_BATCH_COUNT = 2, 64
"""Replay buffer: each example is used twice, since generating it costs as much as a step."""
_FITTING_FACE_COUNT = 1000
_OVERLAY_LOSS_WEIGHT = 0.05
_VALIDATION_RATES = (1e-3, 1e-4)


def _generate_batches(
    examples: Iterator[Example], batch_size: int, rng: np.random.Generator
) -> Iterator[list[Tensor]]:
    buffer: list[Example] = []
    while True:
        capacity = min(len(buffer) + 4 * batch_size, BUFFER_BATCH_COUNT * batch_size)
        while len(buffer) < capacity:
            buffer += [next(examples)] * REUSE_FACTOR
        indices = sorted(rng.choice(len(buffer), batch_size, replace=False), reverse=True)
        batch = [buffer.pop(index) for index in indices]
        yield [torch.from_numpy(np.stack(column)) for column in zip(*batch, strict=True)]


def _format_error_rates(embeddings: Tensor, subjects: list[str]) -> str:
    """FNMR at each of `_VALIDATION_RATES`, over all pairs."""
    scores = (embeddings @ embeddings.T).cpu().numpy()
    same = np.equal.outer(subjects, subjects)
    genuine, impostor = scores[np.triu(same, 1)], scores[np.triu(~same, 1)]
    return ", ".join(
        f"{np.mean(genuine <= np.quantile(impostor, 1 - rate)):.2%} at {rate:g}"
        for rate in _VALIDATION_RATES
    )


def train_embedding(
    data_directory: Path,
    teacher_path: Path,
    model_dir: Path,
    config: TrainingConfig,
    checkpoint: Path,
) -> None:
    """The examples are generated on the CPU, with the landmark model in `model_dir`."""
    device, teacher = select_device(), DeepModel(teacher_path, MOBILEFACENET)
    torch.manual_seed(config.seed)
    network = HalfFaceNetwork()
    faces = read_faces(data_directory, "faces")[0]
    step_count = 0
    if checkpoint.exists():
        step_count = load_checkpoint(network, checkpoint).step_count
    else:
        selected = faces[:: max(1, len(faces) // _FITTING_FACE_COUNT)]
        warped = (warp_to_mean_shape(face.pixels, face.points)[pooled.TOP :] for face in selected)
        greys = map(pooled.normalise_grey, warped)
        network.set_basis(fit_basis(greys, LARK_WINDOW, pooled.PATCH, pooled.COMPONENTS))
        embeddings = [teacher.embed(f.pixels, get_five_points(f.points)) for f in selected]
        network.teacher_mean.copy_(torch.from_numpy(np.mean(embeddings, axis=0)))
    basis, rng = network.get_basis(), np.random.default_rng([config.seed, step_count])
    examples = generate_examples(faces, teacher, Landmarker(model_dir), basis, rng)
    batches = _generate_batches(examples, config.batch_size, rng)
    network.to(device)

    validation_faces, subjects = read_faces(data_directory, "validation")
    inputs = np.stack([compute_halves(f.pixels, f.points, basis) for f in validation_faces])

    def validate() -> str:
        outputs = [network(each.to(device))[0] for each in torch.from_numpy(inputs).split(128)]
        return f"FNMR {_format_error_rates(functional.normalize(torch.cat(outputs)), subjects)}"

    def compute_loss(progress: float) -> Tensor:
        halves, embeddings, has_overlay = (each.to(device) for each in next(batches))
        targets = functional.normalize(embeddings - network.teacher_mean) * EMBEDDING_SIZE**0.5
        with torch.autocast(device.type, torch.bfloat16, enabled=supports_bfloat16(device)):
            outputs, _, logits = network(halves)
        # The per-sample root keeps unrecognisable copies from dominating the gradient.
        error = (outputs.float() - targets).square().mean(1).sqrt().mean()
        entropy = functional.binary_cross_entropy_with_logits(logits.float(), has_overlay.float())
        return error + _OVERLAY_LOSS_WEIGHT * entropy

    run_training(network, compute_loss, config, checkpoint, validate)
