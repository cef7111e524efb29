"""Visualisation of two aligned faces and their LARK maps. It does not affect any score."""

import io
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from app.arrays import Floats, Pixels
from app.descriptors.lark import compute_lark_features
from app.faces.align import warp_to_mean_shape
from app.faces.face import Face
from app.matchers.lark_plus import load_basis

WINDOW_SIGMA = 3.0
"""The standard deviation, in pixels, of the Gaussian window within which two maps are compared."""
LOW_COSINE, HIGH_COSINE = -0.05, 0.65
"""The ends of the colour scale. Its middle is about the median for an impostor pair."""
_LOW_COLOUR = np.array([232, 130, 30], np.float32)
_HIGH_COLOUR = np.array([47, 125, 225], np.float32)
_ZOOM = 2


@dataclass(frozen=True)
class Explanation:
    """PNG files."""

    probe_face: bytes
    reference_face: bytes
    probe_lark: bytes
    reference_lark: bytes
    agreement: bytes


class Explainer:
    def __init__(self, model_dir: Path) -> None:
        self._basis = load_basis(model_dir)

    def explain(self, probe: Face, reference: Face) -> Explanation:
        crops = [warp_to_mean_shape(face.pixels, face.points) for face in (probe, reference)]
        greys = [cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY).astype(np.float32) for crop in crops]
        first, second = (
            np.moveaxis(compute_lark_features(grey, self._basis, patch=3, c=None), 0, -1)
            for grey in greys
        )
        return Explanation(
            probe_face=_encode_png(crops[0]),
            reference_face=_encode_png(crops[1]),
            probe_lark=_encode_png(_map_to_colours(first)),
            reference_lark=_encode_png(_map_to_colours(second)),
            agreement=_encode_png(
                _overlay_heatmap((greys[0] + greys[1]) / 2, _compute_local_cosine(first, second))
            ),
        )


def _compute_local_cosine(first: Floats, second: Floats) -> Floats:
    """The cosine between two (rows, columns, components) maps around each pixel."""

    def compute_local_product(one: Floats, other: Floats) -> Floats:
        summed = (one * other).sum(axis=-1)
        return np.asarray(cv2.GaussianBlur(summed, (0, 0), WINDOW_SIGMA), np.float32)

    norms = np.sqrt(compute_local_product(first, first) * compute_local_product(second, second))
    cosine: Floats = compute_local_product(first, second) / (norms + 1e-12)
    return cosine


def _map_to_colours(features: Floats) -> Floats:
    """The three leading components as red, green and blue."""
    leading = features[..., :3]
    colours: Floats = 128 + 127 * np.tanh(leading / (1.5 * leading.std() + 1e-9))
    return colours


def _overlay_heatmap(grey: Floats, cosine: Floats) -> Floats:
    position = np.interp(cosine, (LOW_COSINE, HIGH_COSINE), (-1, 1))[..., None]
    colour = np.where(position > 0, _HIGH_COLOUR, _LOW_COLOUR)
    opacity = 0.7 * np.abs(position)
    blended: Floats = (1 - opacity) * grey[..., None] + opacity * colour
    return blended


def _encode_png(pixels: Floats | Pixels) -> bytes:
    image = Image.fromarray(pixels.astype(np.uint8))
    file = io.BytesIO()
    zoomed = image.resize((_ZOOM * image.width, _ZOOM * image.height), Image.Resampling.LANCZOS)
    zoomed.save(file, "PNG", compress_level=1)
    return file.getvalue()
