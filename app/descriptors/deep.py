"""Any ONNX face model that takes one aligned crop and returns one vector."""

from pathlib import Path
from typing import Annotated, Literal, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field, model_validator

from app.arrays import Floats, Pixels, normalise_rows
from app.faces.align import estimate_similarity_transform
from app.onnx_session import open_session

_Positive = Annotated[float, Field(gt=0)]

ARCFACE_POINTS = (
    (38.2946, 51.6963),
    (73.5318, 51.5014),
    (56.0252, 71.7366),
    (41.5493, 92.3655),
    (70.7299, 92.2041),
)
"""Where most public models expect the eyes, nose tip and mouth corners in 112 x 112 pixels."""


def align_face(
    pixels: Pixels,
    five_points: Floats,
    template: ArrayLike = ARCFACE_POINTS,
    size: tuple[int, int] = (112, 112),
) -> tuple[Pixels, Floats]:
    """The crop with `five_points` on `template`, black outside the image, and the map to it."""
    to_crop = estimate_similarity_transform(five_points, np.asarray(template, np.float32))
    return np.asarray(cv2.warpAffine(pixels, to_crop, size), np.uint8), to_crop


class InputDescription(BaseModel):
    """What a model expects: `(pixel - mean) / deviation` per channel, with pixels in 0..255."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    width: int = Field(default=112, ge=16, le=1024)
    height: int = Field(default=112, ge=16, le=1024)
    channels: Literal["RGB", "BGR"] = "RGB"
    layout: Literal["NCHW", "NHWC"] = "NCHW"
    mean: tuple[float, float, float]
    deviation: tuple[_Positive, _Positive, _Positive]
    points: tuple[tuple[float, float], ...] = Field(
        default=ARCFACE_POINTS, min_length=5, max_length=5
    )
    """The five points of `app.faces.points.get_five_points`, as x and y in the crop."""

    @model_validator(mode="after")
    def _check_default_points(self) -> Self:
        if self.points == ARCFACE_POINTS and (self.width, self.height) != (112, 112):
            raise ValueError(
                f"points is required for {self.width} x {self.height}, a non-default size"
            )
        return self


MOBILEFACENET = InputDescription(mean=(123.675, 116.28, 103.53), deviation=(58.395, 57.12, 57.375))
SFACE = InputDescription(mean=(0, 0, 0), deviation=(1, 1, 1))


class DeepModel:
    """Embeddings at unit length. Thread-safe."""

    def __init__(self, path: Path, description: InputDescription) -> None:
        self.description = description
        self._session = open_session(path)
        self._input = self._session.get_inputs()[0].name

    def align(self, pixels: Pixels, five_points: Floats) -> Pixels:
        """The model's RGB crop of a face. What lies outside the image is black."""
        size = (self.description.width, self.description.height)
        return align_face(pixels, five_points, self.description.points, size)[0]

    def embed(self, pixels: Pixels, five_points: Floats) -> Floats:
        """The embedding of the face at these points of an RGB image."""
        return self.embed_aligned(self.align(pixels, five_points))

    def embed_aligned(self, crop: Pixels) -> Floats:
        expected = self.description
        ordered = crop if expected.channels == "RGB" else crop[..., ::-1]
        mean, deviation = np.array([expected.mean, expected.deviation], np.float32)
        scaled = (ordered - mean) / deviation
        if expected.layout == "NCHW":
            scaled = scaled.transpose(2, 0, 1)
        output = self._session.run(None, {self._input: np.ascontiguousarray(scaled[None])})[0]
        return normalise_rows(np.asarray(output, np.float32).ravel())
