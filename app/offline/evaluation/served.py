"""Scoring pairs of photos with the serving pipeline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from app.arrays import Floats
from app.faces.detector import DETECTOR_FILE
from app.faces.face import Face, FaceChoice
from app.faces.find import FaceFinder
from app.faces.landmarks import LANDMARKS_FILE
from app.faces.quality import require_usable
from app.matchers.method import Matcher
from app.matchers.scoring.pairing import Listed
from app.model_store.directory import compute_checksum
from app.offline.evaluation.extraction import Cache, PhotoFeatures, extract_features

_TILE_SIZE = 256


@dataclass(frozen=True)
class FaceSource:
    """The options for finding a face in each photo."""

    model_dir: Path
    choice: FaceChoice
    gate: bool
    """Whether faces of low quality are refused, as the service refuses them."""
    cache_dir: Path | None

    @cached_property
    def _finder(self) -> FaceFinder:
        return FaceFinder(self.model_dir)

    def extract(
        self, photos: Sequence[Path], describe: Callable[[Face], Floats], name: str, model: str = ""
    ) -> PhotoFeatures:
        """`name` and `model` together must identify `describe`, since they key the cache."""
        finder = self._finder

        def describe_photo(data: bytes) -> Floats:
            face = finder.find(data, self.choice)
            if self.gate:
                require_usable(face)
            return describe(face)

        networks = [
            compute_checksum(self.model_dir / file) for file in (DETECTOR_FILE, LANDMARKS_FILE)
        ]
        key = f"{name} {model} {networks} {self.choice} {self.gate}"
        cache = Cache(self.cache_dir, key) if self.cache_dir else None
        return extract_features(photos, describe_photo, name, cache)


def compute_pair_scores(matcher: Matcher, templates: PhotoFeatures, pairing: Listed) -> Floats:
    """A score per pair. Pairs are grouped in tiles, since a matcher scores whole matrices."""
    tiles = pairing.first // _TILE_SIZE * len(templates.values) + pairing.second // _TILE_SIZE
    order = np.argsort(tiles, kind="stable")
    scores = np.empty(len(order))
    for tile in np.split(order, np.flatnonzero(np.diff(tiles[order])) + 1):
        probes, rows = np.unique(pairing.first[tile], return_inverse=True)
        references, columns = np.unique(pairing.second[tile], return_inverse=True)
        matrix = matcher.compute_scores(templates.values[probes], templates.values[references])
        scores[tile] = matrix[rows, columns]
    return templates.mark_refused(scores, pairing)
