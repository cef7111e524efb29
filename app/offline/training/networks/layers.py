"""Layers that the networks share."""

import torch
from torch import Tensor, nn


def make_convolution(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Sequential:
    """Convolution, batch normalisation and ReLU. The output side is `ceil(side / stride)`."""
    padding = (size - stride + 1) // 2
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            make_convolution(width, width), make_convolution(width, width)[:2]
        )
        nn.init.constant_(self.branch[1][1].weight, 0.2)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(maps + self.branch(maps))
