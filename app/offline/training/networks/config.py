"""The hyperparameters of one training run."""

import math
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from app.errors import ConfigurationError


@dataclass(frozen=True)
class TrainingConfig:
    steps: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    max_seconds: float = math.inf
    """The schedule is compressed where `steps` would take longer than this."""
    warmup_steps: int = 200
    checkpoint_seconds: float = 60
    seed: int = 0
    use_muon: bool = True
    """Otherwise AdamW throughout. Muon works in bfloat16, which some processors emulate slowly."""

    @classmethod
    def read_toml(cls, path: Path) -> Self:
        try:
            return cls(**tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except (TypeError, ValueError) as error:
            raise ConfigurationError(f"{path} is not a training config: {error}") from error
