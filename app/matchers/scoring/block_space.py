"""A learned linear space over a descriptor's blocks, which attenuates the outlying blocks."""

from typing import NamedTuple

import numpy as np

from app.arrays import Floats, normalise_rows
from app.matchers.scoring.subspace import project_parts

ATTENUATION_EXPONENT = 2


class BlockPca(NamedTuple):
    mean: Floats
    """(blocks, size)."""
    axes: Floats
    """(blocks, count, size), orthonormal."""
    residual_variance: Floats
    """(blocks,): the training faces' mean squared distance from the span of `axes`."""
    whitening: Floats
    """(blocks, count, count): of the within-subject covariance along `axes`."""

    def reduce_blocks(self, blocks: Floats) -> tuple[Floats, Floats]:
        """From (faces, blocks, size) to a row of features per face, and each block's residual.

        A residual is 1 on average in a plain photo. An occluder or an overlaid pattern raises it,
        and would raise the score of two impostors who share it, so that block is attenuated.
        """
        centred = blocks - self.mean
        coordinates = project_parts(centred, self.axes)
        squared_distances = np.vecdot(centred, centred) - np.vecdot(coordinates, coordinates)
        residuals = squared_distances / self.residual_variance
        features = normalise_rows(project_parts(coordinates, self.whitening))
        features /= np.maximum(residuals, 1)[..., None] ** ATTENUATION_EXPONENT
        return features.reshape(len(blocks), -1), residuals


class Discriminant(NamedTuple):
    axes: Floats
    """(count, features)."""
    projected_mean: Floats

    def project_features(self, features: Floats) -> Floats:
        return normalise_rows(features @ self.axes.T - self.projected_mean)
