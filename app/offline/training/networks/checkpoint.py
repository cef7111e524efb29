"""Checkpoints: a network's weights in half precision, and the progress of its schedule."""

from pathlib import Path
from typing import NamedTuple

from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from app.errors import ModelError


class TrainingState(NamedTuple):
    progress: float = 0.0
    """The completed fraction of the learning-rate schedule."""
    step_count: int = 0


def save_checkpoint(network: nn.Module, state: TrainingState, path: Path) -> None:
    """Replace `path` atomically. A diverged network does not replace the last good checkpoint."""
    tensors = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).contiguous().cpu()
        for name, tensor in network.state_dict().items()
    }
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ModelError(f"Training diverged by step {state.step_count}. Lower learning_rate.")
    _write_tensors(tensors, state, path)


def load_checkpoint(network: nn.Module, path: Path) -> TrainingState:
    network.load_state_dict(load_file(path))
    with safe_open(path, "pt") as file:
        metadata = file.metadata()
    return TrainingState(float(metadata["progress"]), int(metadata["step_count"]))


def prepare_checkpoint(path: Path, initial: Path | None) -> None:
    """Unless `path` exists, start it from the weights in `initial`, with a new schedule."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if initial and not path.exists():
        _write_tensors(load_file(initial), TrainingState(), path)


def _write_tensors(tensors: dict[str, Tensor], state: TrainingState, path: Path) -> None:
    temporary = path.with_suffix(".tmp")
    save_file(tensors, temporary, {name: str(value) for name, value in state._asdict().items()})
    temporary.replace(path)
