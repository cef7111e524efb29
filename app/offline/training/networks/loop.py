"""The training loop: optimisers, the learning-rate schedule, checkpoints and resume."""

import logging
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from app.offline.training.networks.checkpoint import TrainingState, load_checkpoint, save_checkpoint
from app.offline.training.networks.config import TrainingConfig

log = logging.getLogger(__name__)

DECAY_FRACTION = 0.75
"""The learning rate falls linearly to zero over this final fraction of the schedule."""


def select_device() -> torch.device:
    torch.backends.cudnn.benchmark = True
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def supports_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has it: emulated, it is far slower than float32."""
    return bool(device.type == "cuda" or torch.cpu._is_avx512_bf16_supported())


def _view_as_matrix(weight: Tensor) -> Tensor:
    """A linear or channels-last convolution weight as (outputs, inputs), sharing its storage."""
    return weight.movedim(1, -1).view(len(weight), -1)


class _Optimiser:
    """Muon for the hidden layers' weights, and AdamW for the output layer and all vectors."""

    def __init__(self, network: nn.Module, config: TrainingConfig) -> None:
        parameters = list(network.parameters())
        self._hidden = [each for each in parameters if each.ndim > 1][:-1]
        # torch.optim.Muon accepts only matrices, so it updates views of the weights.
        self._matrices = [_view_as_matrix(weight.detach()) for weight in self._hidden]
        others = [each for each in parameters if all(each is not w for w in self._hidden)]
        muon = partial(torch.optim.Muon, adjust_lr_fn="match_rms_adamw")
        create_optimiser = muon if config.use_muon else torch.optim.AdamW
        self._optimisers = (
            create_optimiser(self._matrices, weight_decay=config.weight_decay),
            torch.optim.AdamW(others, weight_decay=0, fused=True),
        )

    def step(self, learning_rate: float) -> None:
        for matrix, weight in zip(self._matrices, self._hidden, strict=True):
            matrix.grad = weight.grad.movedim(1, -1).reshape(matrix.shape)
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = learning_rate
            optimiser.step()


def run_training(
    network: nn.Module,
    compute_loss: Callable[[float], Tensor],
    config: TrainingConfig,
    checkpoint: Path | None,
    validate: Callable[[], str] = str,
) -> None:
    """Train to the end of the schedule, resuming from `checkpoint` if it exists.

    `compute_loss` takes the schedule's progress and draws a new batch. `validate` returns text
    for the log. Optimiser moments are
    not saved, so a resumed run repeats the warm-up.
    """
    network.to(memory_format=torch.channels_last).train()
    initial = TrainingState()
    if checkpoint and checkpoint.exists():
        initial = load_checkpoint(network, checkpoint)
    torch.manual_seed(config.seed + initial.step_count)
    optimiser = _Optimiser(network, config)
    progress, step, losses = initial.progress, 0, []
    start_time = checkpoint_time = time.monotonic()
    while progress < 1:
        network.zero_grad()
        loss = compute_loss(progress)
        loss.backward()
        step += 1
        factor = min(step / config.warmup_steps, 1, (1.002 - progress) / DECAY_FRACTION)
        optimiser.step(config.learning_rate * factor)
        losses.append(loss.detach())
        now = time.monotonic()
        advance = max(step / config.steps, (now - start_time) / config.max_seconds)
        progress = min(initial.progress + advance, 1)
        if progress == 1 or now - checkpoint_time >= config.checkpoint_seconds:
            state = TrainingState(progress, initial.step_count + step)
            if checkpoint:
                save_checkpoint(network, state, checkpoint)
            with torch.no_grad():
                network.eval()
                report = validate()
                network.train()
            values = state.step_count, progress, torch.stack(losses).mean(), report
            log.info("step %d, progress %.3f: loss %.4f %s", *values)
            checkpoint_time, losses = now, []
    network.eval()
