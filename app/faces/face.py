"""The result types of face finding, and the face selection policy."""

from dataclasses import dataclass
from enum import StrEnum

from app.arrays import Floats, Pixels
from app.faces.points import transform_points
from app.imaging.geometry import Box


class FaceChoice(StrEnum):
    """Which face to select from a photo that shows several."""

    AUTO = "auto"
    LARGEST = "largest"
    CENTER = "center"
    ALL = "all"
    """Every face, which only identification accepts."""


@dataclass(frozen=True)
class Quality:
    """The result of `app.faces.quality.assess_quality`."""

    score: float
    """From 0 (unusable) to 1."""
    reasons: tuple[str, ...]
    """Why the face cannot be compared. Empty when it can."""
    enrolment_reasons: tuple[str, ...]
    """Why it cannot be enrolled, which has stricter limits."""
    measures: dict[str, float]


@dataclass(frozen=True)
class Face:
    pixels: Pixels
    """The region around the face, within 48 degrees of upright, downscaled if the face is large."""
    points: Floats
    """The landmarks of `app.faces.points`, (39, 2), as x and y in `pixels`."""
    to_photo: Floats
    """The (2, 3) affine map from `pixels` to the upright photo at its full size."""
    box: Box
    """In the upright photo."""
    quality: Quality

    @property
    def landmarks(self) -> Floats:
        """`points` in the upright photo."""
        return transform_points(self.points, self.to_photo)
