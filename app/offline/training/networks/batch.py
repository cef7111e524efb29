"""Primitives on batches of square images, (count, channels, side, side) on 0..255."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional


@cache
def _get_resize_matrix(
    source_side: int, side: int, mode: str, align_corners: bool | None, device: torch.device
) -> Tensor:
    identity = torch.eye(source_side, device=device)[None, None]
    resized = functional.interpolate(identity, (side, source_side), None, mode, align_corners)
    return resized[0, 0]


def resize_maps(maps: Tensor, side: int, mode: str, align_corners: bool | None = None) -> Tensor:
    """Two matrix products: on CUDA, `interpolate` is slow for large batches."""
    rows, columns = (
        _get_resize_matrix(each, side, mode, align_corners, maps.device) for each in maps.shape[2:]
    )
    return (rows @ maps @ columns.T).contiguous()


def sample_uniform(images: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    """A value per image: (count, channels, 1, 1)."""
    return torch.empty(len(images), channels, 1, 1, device=images.device).uniform_(low, high)


def sample_mask(images: Tensor, probability: float) -> Tensor:
    return sample_uniform(images, 0, 1) < probability


def get_axes(images: Tensor) -> tuple[Tensor, Tensor]:
    """Pixel x and y coordinates, which broadcast against `images`."""
    axis = torch.arange(images.shape[-1], device=images.device, dtype=torch.float32)
    return axis.view(1, 1, 1, -1), axis.view(1, 1, -1, 1)


def make_noise(images: Tensor, cell_count: int, channels: int = 1) -> Tensor:
    """Smooth unit Gaussian noise, with `cell_count` independent values along each side."""
    noise = torch.randn(len(images), channels, cell_count, cell_count, device=images.device)
    return resize_maps(noise, images.shape[-1], "bicubic")


def compute_luma(images: Tensor) -> Tensor:
    return 0.299 * images[:, :1] + 0.587 * images[:, 1:2] + 0.114 * images[:, 2:]


def blur_images(images: Tensor, sigma: Tensor) -> Tensor:
    x, y = get_axes(images)
    kernel = (-(x - y).square() / (2 * sigma.square())).softmax(3)
    return kernel @ images @ kernel.transpose(2, 3)
