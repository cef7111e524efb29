"""What the papers' served methods share: a face's vector in learned spaces, and a score offset."""

from pathlib import Path

import numpy as np

from app.arrays import Floats
from app.descriptors.blocks import DESCRIPTORS
from app.descriptors.lark import Basis
from app.descriptors.lighting import LIGHTING_NORMALISERS
from app.descriptors.paper import warp_to_grey
from app.faces.face import Face
from app.matchers.parameters import Parameters
from app.matchers.scoring.block_space import BlockPca, Discriminant
from app.matchers.scoring.cohort import compute_offset_scores
from app.matchers.scoring.neighbours import NeighbourIndex

NEIGHBOUR_WEIGHT, TYPICAL_COSINE = 2.9, 0.25
"""The offset is linear in the neighbours' mean cosine, and about 0 for a typical face."""
HIGH_COSINE_WEIGHT, HIGH_COSINE = 2.0, 0.275
"""An additional slope above this cosine, which a shared capture condition causes."""
MEAN_RESIDUAL_WEIGHT, MEAN_RESIDUAL = 0.25, 0.85
PEAK_RESIDUAL_WEIGHT, PEAK_RESIDUAL, PEAK_BLOCK_COUNT = 0.16, 1.68, 6
"""The negative set cannot hold every occluder and pattern, so high residuals add to the offset."""
RESIDUAL_DESCRIPTOR = "sift"
"""Its residuals separate degraded faces from plain ones best."""


def concatenate_vectors(vectors: list[Floats]) -> Floats:
    """Unit vectors as one unit vector, in which each has a weight proportional to its size."""
    total_size = sum(vector.shape[-1] for vector in vectors)
    return np.hstack([vector * (vector.shape[-1] / total_size) ** 0.5 for vector in vectors])


class BlockMatcher:
    """A template is a vector followed by its score offset. The score is their inner product, less
    the mean of the two offsets."""

    def __init__(self, path: Path) -> None:
        self._parameters = parameters = Parameters(path)
        self._normalise_lighting = LIGHTING_NORMALISERS[str(parameters["lighting"])]
        self._basis = parameters.group(Basis, "basis")
        self._spaces = {
            name: (
                parameters.group(BlockPca, f"{name}_pca"),
                parameters.group(Discriminant, f"{name}_discriminant"),
            )
            for name in parameters["descriptors"].tolist()
        }
        self._neighbours = NeighbourIndex(parameters["negatives"])
        self.template_size = parameters["negatives"].shape[1] + 1

    def embed(self, face: Face) -> Floats:
        grey = self._normalise_lighting(warp_to_grey(face))
        vectors, residuals = [], {}
        for name, (pca, discriminant) in self._spaces.items():
            features, residuals[name] = pca.reduce_blocks(
                DESCRIPTORS[name](grey, self._basis)[None]
            )
            vectors.append(discriminant.project_features(features[0]))
        vector = self._transform_vector(concatenate_vectors(vectors))
        offset = self._compute_offset(vector, residuals[RESIDUAL_DESCRIPTOR][0])
        return np.append(vector, offset).astype(np.float32)

    def compute_scores(self, probes: Floats, references: Floats) -> Floats:
        return compute_offset_scores(probes, references)

    def _transform_vector(self, vector: Floats) -> Floats:
        return vector

    def _compute_offset(self, vector: Floats, residuals: Floats) -> float:
        cosine = self._neighbours.compute_mean_cosine(vector)
        peak_residual = float(np.sort(residuals)[-PEAK_BLOCK_COUNT:].mean())
        return (
            NEIGHBOUR_WEIGHT * (cosine - TYPICAL_COSINE)
            + HIGH_COSINE_WEIGHT * max(cosine - HIGH_COSINE, 0)
            + MEAN_RESIDUAL_WEIGHT * max(float(residuals.mean()) - MEAN_RESIDUAL, 0)
            + PEAK_RESIDUAL_WEIGHT * max(peak_residual - PEAK_RESIDUAL, 0)
        )
