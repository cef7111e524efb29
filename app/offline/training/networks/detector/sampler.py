"""Training views: random similarity transforms of labelled images, rendered on the device."""

import math
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from app.arrays import Floats, Pixels
from app.offline.training.networks.batch import (
    blur_images,
    compute_luma,
    get_axes,
    make_noise,
    sample_mask,
    sample_uniform,
)

POSITIVE_SCORE = 0.75
"""A face that YuNet scored lower is neither a positive nor a negative."""
MIN_FACE_SIZE, MAX_FACE_SIZE = 11, 96
"""The sizes of face that the detector learns, as the side of a square of the box's area."""
_LEVEL_COUNT = 5
_MAX_ZOOM = 3.0
_MIN_IMAGE_FRACTION = 0.45


class FaceLabels(NamedTuple):
    """Each field is (views, faces). Points and directions are complex: x + iy."""

    centre: Tensor
    width: Tensor
    height: Tensor
    direction: Tensor
    score: Tensor
    """Zero in padding."""


class ViewSampler:
    """Samples image `i` with a probability proportional to `weights[i]`."""

    def __init__(
        self, images: list[Pixels], faces: Floats, weights: Floats, device: torch.device
    ) -> None:
        levels = [images]
        for _ in range(_LEVEL_COUNT - 1):
            levels.append([_halve_image(image) for image in levels[-1]])
        flat = [image for level in levels for image in level]
        shapes = torch.tensor([image.shape[:2] for image in flat], device=device)
        self._pixels = torch.from_numpy(np.concatenate([i.reshape(-1, 3) for i in flat])).to(device)
        self._shapes = shapes.view(_LEVEL_COUNT, -1, 2)
        self._offsets = (shapes.prod(1).cumsum(0) - shapes.prod(1)).view(_LEVEL_COUNT, -1)
        self._faces = torch.from_numpy(faces).to(device)
        self._weights = torch.from_numpy(weights).to(device)

    def draw_batch(self, count: int, side: int) -> tuple[Tensor, FaceLabels]:
        """RGB views (count, 3, side, side) on 0..255, and their faces."""
        indices = torch.multinomial(self._weights, count, replacement=True)
        x, y, width, height, angle, score = self._faces[indices].unbind(2)
        size, centre = (width * height).sqrt(), torch.complex(x, y)

        def sample_column(low: float, high: float) -> Tensor:
            return torch.empty(count, 1, device=x.device).uniform_(low, high)

        # 80% of views contain an anchor face at `target_size`. The rest are random crops.
        anchor = torch.multinomial((score >= POSITIVE_SCORE) * size + 1e-9, 1)
        anchored = (score.gather(1, anchor) >= POSITIVE_SCORE) & (sample_column(0, 1) < 0.8)
        target_size = sample_column(
            math.log(MIN_FACE_SIZE), math.log(min(MAX_FACE_SIZE, 1.2 * side))
        ).exp()
        rows, columns = self._shapes[0, indices].split(1, 1)
        zoom = torch.where(
            anchored, target_size / size.gather(1, anchor), sample_column(-2, 1).exp()
        )
        # A small image on a plain background would make any small patch predict a face.
        zoom = zoom.clamp(max=_MAX_ZOOM).maximum(_MIN_IMAGE_FRACTION * side / rows)
        random_point = torch.complex(sample_column(0, 1) * columns, sample_column(0, 1) * rows)
        source = torch.where(anchored, centre.gather(1, anchor), random_point)
        extent = (side - 0.5 * target_size).clamp(min=0)
        target = torch.complex(*(side / 2 + extent * sample_column(-0.5, 0.5) for _ in range(2)))
        # A uniform angle in 45% of views, and otherwise a multiple of 90 degrees.
        quarter_turns = (sample_column(0, 1) < 0.4) * sample_column(1, 4).floor() * (math.pi / 2)
        rotation_angle = torch.where(
            sample_column(0, 1) < 0.45, sample_column(-math.pi, math.pi), quarter_turns
        )
        rotation = torch.polar(torch.ones_like(rotation_angle), rotation_angle)

        labels = FaceLabels(
            (centre - source) * zoom * rotation + target,
            width * zoom,
            height * zoom,
            torch.polar(torch.ones_like(angle), angle + rotation_angle),
            score,
        )
        level = (sample_column(-0.2, 0.9) - zoom.log2()).floor().clamp(0, _LEVEL_COUNT - 1).long()
        views, inside = self._render_views(
            indices,
            level[:, 0],
            rotation.conj() / zoom,
            source - target * rotation.conj() / zoom,
            side,
        )
        views = _occlude_faces(views, FaceLabels(*(field.gather(1, anchor) for field in labels)))
        views, labels = _fill_background(views, inside, labels)
        return _mirror_even_views(_degrade_views(views), labels)

    def _render_views(
        self, indices: Tensor, level: Tensor, scale: Tensor, shift: Tensor, side: int
    ) -> tuple[Tensor, Tensor]:
        """Bilinear samples at `scale * point + shift`, and the mask of those within the image."""
        axis = torch.arange(side, device=indices.device) + 0.5
        points = torch.complex(*torch.meshgrid(axis, axis, indexing="xy"))
        points = scale[..., None] * points + shift[..., None]
        full_rows, full_columns = self._shapes[0, indices].T[..., None, None]
        rows, columns = self._shapes[level, indices].T[..., None, None]
        x, y = points.real / full_columns, points.imag / full_rows
        inside = (x >= 0) & (x < 1) & (y >= 0) & (y < 1)
        x, y = x * columns - 0.5, y * rows - 0.5
        offsets, left, top = self._offsets[level, indices][:, None, None], x.floor(), y.floor()

        def read_row(row: Tensor) -> Tensor:
            start = offsets + row.long().clamp(min=0).minimum(rows - 1) * columns
            first, second = (
                self._pixels[start + column.long().clamp(min=0).minimum(columns - 1)].float()
                for column in (left, left + 1)
            )
            return torch.lerp(first, second, (x - left)[..., None])

        views = torch.lerp(read_row(top), read_row(top + 1), (y - top)[..., None])
        return views.permute(0, 3, 1, 2), inside[:, None]


def _halve_image(image: Pixels) -> Pixels:
    size = [-(-side // 2) for side in image.shape[1::-1]]
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)


def _sample_colour(views: Tensor) -> Tensor:
    saturation = sample_uniform(views, 0, 1) ** 2
    return sample_uniform(views, -20, 290) * (1 - saturation * sample_uniform(views, 0, 1, 3))


def _occlude_faces(views: Tensor, anchor: FaceLabels) -> Tensor:
    """In 12% of views, occlude the anchor face's mouth, its eyes or a random ellipse."""
    centre, width, height, direction, _ = (field[..., None, None] for field in anchor)
    points = (torch.complex(*torch.broadcast_tensors(*get_axes(views))) - centre) * direction.conj()
    across, down = 2 * points.real / (width + 1e-3), 2 * points.imag / (height + 1e-3)
    mask = (across / 1.05) ** 4 + ((down - 0.6) / sample_uniform(views, 0.4, 0.7)) ** 4
    glasses = ((across.abs() - 0.45) / 0.42) ** 4 + ((down + 0.2) / 0.19) ** 4
    patch = sum(
        ((axis - sample_uniform(views, -1, 1)) / sample_uniform(views, 0.2, 0.7)) ** 2
        for axis in (across, down)
    )
    selector = sample_uniform(views, 0, 1)
    distance = torch.where(selector < 0.04, mask, torch.where(selector < 0.06, glasses, patch))
    colour = torch.where((selector >= 0.04) & (selector < 0.06), 20, _sample_colour(views))
    return torch.where((distance < 1) & (selector < 0.12), colour, views)


def _fill_background(
    views: Tensor, inside: Tensor, labels: FaceLabels
) -> tuple[Tensor, FaceLabels]:
    """Outside its image a view is black, one colour, or another view, whose faces are ignored."""
    flat_colour = _sample_colour(views) * sample_mask(views, 0.6)
    composite = sample_mask(views, 0.35)
    background = torch.where(composite & inside.roll(1, 0), views.roll(1, 0), flat_colour)
    ignored_score = labels.score.clamp(max=POSITIVE_SCORE / 2).roll(1, 0) * composite[:, 0, 0]
    ignored = FaceLabels(*(field.roll(1, 0) for field in labels))._replace(score=ignored_score)
    merged = FaceLabels(*(torch.cat(pair, 1) for pair in zip(labels, ignored, strict=True)))
    return torch.where(inside, views, background).clamp(0, 255), merged


def _degrade_views(views: Tensor) -> Tensor:
    views = blur_images(views, sample_uniform(views, -4, 1.2).clamp(min=0.05))
    saturation = sample_uniform(views, 0.5, 1.4) * sample_mask(views, 0.8)
    views = torch.lerp(compute_luma(views), views, saturation).clamp(0, 255)
    strength = sample_uniform(views, 0, 1) ** 2
    shading = make_noise(views, 6) * sample_uniform(views, -0.4, 0.4).clamp(min=0)
    gain = strength * (sample_uniform(views, -1.6, 0.7) + sample_uniform(views, -0.25, 0.25, 3))
    views = 255 * (views / 255) ** (strength * sample_uniform(views, -0.8, 0.8)).exp()
    views = (views * (gain + shading).exp()).clamp(max=255)
    fading = sample_uniform(views, -4, 0.7).clamp(min=0)
    views = torch.lerp(views, sample_uniform(views, 130, 255), fading)
    noise = sample_uniform(views, -20, 10).clamp(min=0) * torch.randn_like(views[:, :1])
    return (views + noise).clamp(0, 255).round()


def _mirror_even_views(views: Tensor, labels: FaceLabels) -> tuple[Tensor, FaceLabels]:
    views[::2] = views[::2].flip(3)
    labels.centre[::2] = views.shape[-1] - labels.centre[::2].conj()
    labels.direction[::2] = labels.direction[::2].conj_physical()
    return views, labels
