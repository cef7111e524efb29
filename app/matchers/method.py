"""A method: a matcher, which makes and compares templates, and its calibration."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from app.arrays import Floats
from app.faces.face import Face
from app.matchers.thresholds import DEFAULT_FMR, Calibration


class Matcher(Protocol):
    """A representation and a scorer. Thread-safe."""

    template_size: int

    def embed(self, face: Face) -> Floats:
        """The face's template: float32 of shape (template_size,)."""
        ...

    def compute_scores(self, probes: Floats, references: Floats) -> Floats:
        """A row per probe and a column per reference. Symmetric, and higher is more similar."""
        ...


@dataclass(frozen=True)
class Method:
    name: str
    summary: str
    model: str
    """A fingerprint of all that shapes a template. Templates compare only within one."""
    load_matcher: Callable[[], Matcher]
    calibration: Calibration
    default_fmr: float = DEFAULT_FMR
    """The false-match rate for a caller who specifies none."""

    def resolve_fmr(self, fmr: float | None) -> float:
        return self.default_fmr if fmr is None else fmr

    @cached_property
    def matcher(self) -> Matcher:
        """Loaded on first use, so that an unused method takes no memory."""
        return self.load_matcher()
