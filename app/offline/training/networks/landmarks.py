"""Training of the landmark network."""

from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from app.arrays import Floats, Pixels
from app.faces import landmarks as model
from app.faces.align import estimate_similarity_transform
from app.faces.points import COUNT, MIRROR_ORDER, transform_points
from app.model_store.directory import record_checksums
from app.offline.augmentation import degradations
from app.offline.augmentation.degradations import OCCLUSIONS, choose_degradation
from app.offline.augmentation.occlusions import draw_spectacles, measure_covered_fractions
from app.offline.datasets.landmark_labels import LabelledFace
from app.offline.training.networks.config import TrainingConfig
from app.offline.training.networks.export import export_quantised
from app.offline.training.networks.layers import make_convolution
from app.offline.training.networks.loop import run_training, supports_bfloat16

CONFIG = TrainingConfig(
    steps=16_000, batch_size=128, learning_rate=4e-3, weight_decay=0.05, warmup_steps=480
)
_CENTRE = (model.SIDE - 1) / 2


class LandmarkNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            make_convolution(3, 32, stride=4, size=6),
            make_convolution(32, 32),
            make_convolution(32, 64, stride=2),
            make_convolution(64, 64),
            make_convolution(64, 96, stride=2),
            make_convolution(96, 64),
            nn.Flatten(),
            nn.Linear(64 * 4 * 4, 192, bias=False),
            nn.BatchNorm1d(192),
            nn.ReLU(),
        )
        self.last = nn.Linear(192, model.OUTPUTS)

    def forward(self, views: Tensor) -> Tensor:
        hidden = self.layers(views.permute(0, 3, 1, 2))
        # bfloat16 has too few mantissa bits for a coordinate.
        with torch.autocast("cpu", enabled=False):
            return self.last(hidden.float())


def _sample_misalignment(placement: str, rng: Generator) -> Floats:
    """A random affine map from the aligned view to a view with that `placement`."""
    angle, zoom, shift = rng.normal(0, 3), rng.normal(0, 0.04), rng.normal(0, 1, 2)
    if placement != "aligned":
        angle = rng.uniform(-50, 50) if rng.random() < 0.35 else rng.normal(0, 10)
        zoom, shift = rng.normal(0, 0.14), rng.normal(0, 4, 2)
    if placement == "rotated":
        angle = rng.uniform(70, 290)
    elif placement == "off_face":
        direction = rng.uniform(0, 2 * np.pi)
        zoom = rng.uniform(-1.3, 0)
        shift = rng.uniform(34 + 18 * zoom, 55) * np.array([np.cos(direction), np.sin(direction)])
    affine = np.asarray(cv2.getRotationMatrix2D((_CENTRE, _CENTRE), angle, np.exp(zoom)), float)
    affine[:, 2] += shift
    return affine


def _mask_outside_crop(view: Pixels, points: Floats, rng: Generator) -> None:
    """Zero, in place, the pixels of `view` outside a random tight crop around `points`."""
    margins = rng.uniform((-4, 0, -4, -6), (14, 24, 14, 14))
    left, top = np.maximum(points.min(axis=0) - margins[:2], 0).astype(int)
    right, bottom = np.maximum(points.max(axis=0) + margins[2:], 1).astype(int)
    view[:top], view[bottom:], view[:, :left], view[:, right:] = 0, 0, 0, 0


def make_training_example(face: LabelledFace, rng: Generator) -> tuple[Floats, Floats]:
    """An augmented, standardised view of `face`, and the target output for it."""
    target = np.zeros(model.OUTPUTS, np.float32)
    pixels, points, yaw = face.pixels, face.points, face.yaw
    # Clear lenses are hard negatives: without them, heavy frames are classified as sunglasses.
    if rng.random() < 0.12:
        pixels = draw_spectacles(pixels, points, rng)
    if rng.random() < 0.25:
        occluded = choose_degradation(OCCLUSIONS, rng)(pixels, points, rng)
        fractions = measure_covered_fractions(pixels, occluded, points)
        target[[model.EYES_COVERED, model.MOUTH_COVERED]], pixels = fractions, occluded
    if rng.random() < 0.3:
        degradation = choose_degradation(degradations.DEGRADATIONS, rng)
        pixels = pixels if degradation in OCCLUSIONS.values() else degradation(pixels, points, rng)
    shape = model.VIEW_SHAPE
    placement = str(
        rng.choice(["aligned", "box", "rotated", "off_face"], p=[0.52, 0.38, 0.06, 0.04])
    )
    to_aligned = cv2.invertAffineTransform(estimate_similarity_transform(shape, points))
    to_view = _sample_misalignment(placement, rng) @ np.vstack([to_aligned, (0, 0, 1)])
    view_points = transform_points(points, to_view)
    # The image border would leak the rotation, so it is padded, and a random crop replaces it.
    border = (cv2.BORDER_REFLECT, cv2.BORDER_REPLICATE)[rng.integers(2)]
    view = model.warp_view(pixels, cv2.invertAffineTransform(to_view).astype(np.float32), border)
    view = degradations.jitter_exposure(view, rng)
    if rng.random() < 0.1:
        view = degradations.apply_greyscale(view, view_points, rng)
    if rng.random() < 0.3:
        _mask_outside_crop(view, view_points if placement != "off_face" else shape, rng)
    if rng.random() < 0.5:
        view = np.asarray(cv2.flip(view, 1), np.uint8)
        view_points, yaw = view_points[MIRROR_ORDER] * (-1, 1) + (2 * _CENTRE, 0), -yaw
    target[: 2 * COUNT] = ((view_points - shape) / model.OFFSET_UNIT).ravel()
    target[model.CONFIDENCE] = placement in ("aligned", "box")
    target[[model.YAW, model.PITCH]] = yaw / model.ANGLE_UNIT, face.pitch / model.ANGLE_UNIT
    return model.standardise_view(view), target


def compute_landmark_loss(output: Tensor, target: Tensor) -> Tensor:
    residual = output - target
    distances = residual[:, : 2 * COUNT].reshape(-1, COUNT, 2).norm(dim=2)
    error = model.OFFSET_UNIT * distances.mean(dim=1)
    error_estimate_loss = (output[:, model.LOG_ERROR] - error.detach().log()).abs()
    pose_loss = residual[:, [model.YAW, model.PITCH]].abs().sum(dim=1)
    binary_outputs = [model.CONFIDENCE, model.EYES_COVERED, model.MOUTH_COVERED]
    entropy = functional.binary_cross_entropy_with_logits(
        output[:, binary_outputs], target[:, binary_outputs], reduction="none"
    )
    # The logarithm makes the loss robust to outliers in Face Mesh's labels.
    face_loss = (
        2 * (error + 0.7).log()
        + 0.1 * error_estimate_loss
        + 0.2 * pose_loss
        + 0.4 * entropy[:, 1:].sum(dim=1)
    )
    return (face_loss * target[:, model.CONFIDENCE] + 0.6 * entropy[:, 0]).mean()


def train_landmarks(faces: list[LabelledFace], config: TrainingConfig, model_dir: Path) -> None:
    """Train on the CPU, where the views are made, and write the network into `model_dir`."""
    torch.manual_seed(config.seed)
    rng = np.random.default_rng(config.seed)
    network = LandmarkNetwork()
    # Oversample LFW, which is the only source with real backgrounds.
    weights = np.array([3.0 if face.group == "LFW" else 1.0 for face in faces])

    def sample_batch() -> tuple[Floats, Floats]:
        indices = rng.choice(len(faces), config.batch_size, p=weights / weights.sum())
        views, targets = zip(*(make_training_example(faces[i], rng) for i in indices), strict=True)
        return np.stack(views), np.stack(targets)

    def compute_loss(progress: float) -> Tensor:
        views, targets = sample_batch()
        with torch.autocast("cpu", enabled=supports_bfloat16(torch.device("cpu"))):
            return compute_landmark_loss(
                network(torch.from_numpy(views)), torch.from_numpy(targets)
            )

    run_training(network, compute_loss, config, checkpoint=None)
    export_quantised(network, sample_batch()[0], model_dir / model.LANDMARKS_FILE)
    record_checksums(model_dir, [model.LANDMARKS_FILE])
