"""Fitting the space of one descriptor: a PCA of each block, then a linear discriminant."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from app.arrays import Flags, Floats, Integers
from app.descriptors.blocks import (
    DESCRIPTORS,
    LARK_COMPONENTS,
    LARK_PATCH,
    LARK_WINDOW,
    prepare_lark_input,
)
from app.descriptors.lark import Basis, fit_basis
from app.descriptors.lighting import LIGHTING_NORMALISERS
from app.descriptors.paper import warp_to_grey
from app.faces.face import Face
from app.matchers.scoring.block_space import BlockPca, Discriminant
from app.matchers.scoring.subspace import project_parts
from app.offline.datasets.pairs import number_subjects
from app.offline.datasets.samples import TrainingSet, map_in_threads
from app.offline.training.fit_scorers import BASIS_FACE_COUNT, fit_pca

AXES_PER_BLOCK = 48
OUTPUT_SIZES = {"lark": 192, "sift": 192, "lbp": 64, "tplbp": 48}
BLOCK_SHRINKAGE, DISCRIMINANT_SHRINKAGE = 0.5, 1.0
"""Added to the diagonal of a within-subject covariance, in units of its mean variance."""
MIN_FACES_PER_AXIS = 4
MIN_IN_SAMPLE_FACE_COUNT = 2000
"""Fewer faces have far smaller residuals than new ones, so held-out subjects set their scale."""
HOLDOUT_PERIOD = 4


@dataclass(frozen=True)
class SpaceFit:
    basis: Basis
    pca: BlockPca
    discriminant: Discriminant
    labelled: Floats
    """The unit vector of each labelled face."""
    negatives: Floats
    held_out: Floats
    """Of the faces that `select_held_out` selects, under a discriminant fitted without them."""
    held_out_negatives: Floats
    """The negative set under that discriminant."""


def get_subjects(training_set: TrainingSet) -> Integers:
    return number_subjects([str(sample.subject) for sample in training_set.labelled])


def select_held_out(subjects: Integers) -> Flags:
    return np.asarray(subjects % HOLDOUT_PERIOD == 0)


def compute_within_covariance(features: Floats, subjects: Integers, shrinkage: float) -> Floats:
    _, indices, counts = np.unique(subjects, return_inverse=True, return_counts=True)
    sums = np.add.reduceat(features[np.argsort(indices)], np.cumsum(counts) - counts)
    deviations = features - (sums / counts[:, None].astype(np.float32))[indices]
    covariance = deviations.T @ deviations / (len(features) - len(counts))
    covariance[np.diag_indices_from(covariance)] += shrinkage * covariance.diagonal().mean()
    return covariance


def fit_block_pca(blocks: Floats, subjects: Integers) -> BlockPca:
    """`blocks` is (faces, blocks, size), and `subjects` labels its first faces."""
    axis_count = min(AXES_PER_BLOCK, len(blocks) // MIN_FACES_PER_AXIS)
    mean, axes = fit_pca(blocks, axis_count)
    coordinates = project_parts(blocks - mean, axes)
    residual_variance = blocks.var(axis=0).sum(axis=1) - coordinates.var(axis=0).sum(axis=1)
    if len(blocks) < MIN_IN_SAMPLE_FACE_COUNT:
        labelled, held_out = blocks[: len(subjects)], select_held_out(subjects)
        partial = fit_pca(labelled[~held_out], axis_count)
        squares = np.square(labelled[held_out] - partial.mean).sum(axis=2)
        explained = np.square(partial.compute_coordinates(labelled[held_out])).sum(axis=2)
        residual_variance = (squares - explained).mean(axis=0)
    covariances = [
        compute_within_covariance(block, subjects, BLOCK_SHRINKAGE)
        for block in coordinates[: len(subjects)].transpose(1, 0, 2)
    ]
    return BlockPca(mean, axes, residual_variance, np.linalg.inv(np.linalg.cholesky(covariances)))


def fit_discriminant(features: Floats, subjects: Integers, size: int, mean: Floats) -> Discriminant:
    """The `size` axes of most total variance, whitened by the within-subject covariance."""
    within = compute_within_covariance(features, subjects, DISCRIMINANT_SHRINKAGE)
    leading = (len(within) - min(size, len(features) // 2), len(within) - 1)
    total = np.cov(features.T, dtype=np.float32)
    axes = scipy.linalg.eigh(total, within, subset_by_index=leading)[1].T[::-1]
    return Discriminant(axes, axes @ mean)


def fit_space(training_set: TrainingSet, descriptor: str, lighting: str) -> SpaceFit:
    """`descriptor` is a key of `DESCRIPTORS`, and `lighting` one of `LIGHTING_NORMALISERS`."""
    subjects = get_subjects(training_set)
    plain = [sample.face for sample in training_set.labelled] + training_set.impostors

    def prepare_face(face: Face) -> Floats:
        return LIGHTING_NORMALISERS[lighting](warp_to_grey(face))

    basis_faces = plain[:: max(len(plain) // BASIS_FACE_COUNT, 1)]
    basis_inputs = (prepare_lark_input(prepare_face(face)) for face in basis_faces)
    basis = fit_basis(basis_inputs, LARK_WINDOW, LARK_PATCH, LARK_COMPONENTS)

    def describe_face(face: Face) -> Floats:
        return DESCRIPTORS[descriptor](prepare_face(face), basis)

    blocks = np.stack(list(map_in_threads(describe_face, plain)))
    pca = fit_block_pca(blocks, subjects)
    # Degraded faces are only negatives: in the PCA they would hide their own residuals.
    degraded = map_in_threads(
        lambda face: pca.reduce_blocks(describe_face(face)[None])[0],
        training_set.degraded_impostors,
    )
    features = np.concatenate([pca.reduce_blocks(blocks)[0], *degraded])
    labelled, negatives = np.split(features, [len(subjects)])
    size, mean, held_out = OUTPUT_SIZES[descriptor], features.mean(0), select_held_out(subjects)
    discriminant = fit_discriminant(labelled, subjects, size, mean)
    partial = fit_discriminant(labelled[~held_out], subjects[~held_out], size, mean)
    return SpaceFit(
        basis,
        pca,
        discriminant,
        labelled=discriminant.project_features(labelled),
        negatives=discriminant.project_features(negatives),
        held_out=partial.project_features(labelled[held_out]),
        held_out_negatives=partial.project_features(negatives),
    )
