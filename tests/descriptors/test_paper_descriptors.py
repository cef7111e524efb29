import cv2
import numpy as np
import pytest
from skimage import data

from app.descriptors.blocks import DESCRIPTORS
from app.descriptors.lark import compute_lark_features, fit_basis
from app.descriptors.lbp import compute_lbp, compute_tplbp
from app.descriptors.lighting import LIGHTING_NORMALISERS, apply_wiener_filter, stretch_contrast
from app.descriptors.paper import (
    FACE_AREA,
    HISTOGRAMS,
    apply_logistic,
    compute_histogram_parts,
    compute_lark_parts,
    compute_point_descriptors,
)
from app.descriptors.sift import compute_sift

FACE = cv2.cvtColor(data.astronaut()[60:172, 176:272], cv2.COLOR_RGB2GRAY).astype(np.float32)
FLAT = np.full_like(FACE, 90)
RAMP = np.tile(np.arange(96, dtype=np.float32), (112, 1))
INNER_BLOCK = (3, 2)


@pytest.fixture(scope="module")
def basis():
    return fit_basis([FACE])


def test_lbp_of_a_flat_area_or_a_ramp_is_one_uniform_pattern():
    flat, ramp = compute_lbp(FLAT)[INNER_BLOCK], compute_lbp(RAMP)[INNER_BLOCK]
    assert flat.tolist() == np.eye(59)[57].tolist()  # All eight bits set.
    assert np.count_nonzero(ramp) == 1
    assert ramp[57:].sum() == 0


def test_tplbp_sets_a_bit_where_the_first_patch_differs_more():
    # Along a ramp a patch differs by the squared cosine of its angle: 1, 1/2, 0, 1/2, 1, ...
    distances = np.cos(np.arange(8) * np.pi / 4).round(6) ** 2
    code = sum(1 << i for i in range(8) if distances[i] > distances[(i + 5) % 8])
    assert np.flatnonzero(compute_tplbp(RAMP * 4)[INNER_BLOCK]).tolist() == [code]
    assert np.flatnonzero(compute_tplbp(FLAT)[INNER_BLOCK]).tolist() == [0]


def test_sift_sees_only_its_patch():
    dotted = FLAT.copy()
    dotted[55:58, 65:68] = 255
    narrow, wide = compute_sift(dotted, np.array([[48.0, 56.0]]), (16, 46), blur=0.7)[0]
    assert not narrow.any()
    assert np.linalg.norm(wide) == pytest.approx(1)


def test_sift_of_a_ramp_has_one_orientation():
    cells = compute_sift(RAMP, np.array([[48.0, 56.0]]), [24], blur=1).reshape(16, 8)
    assert np.count_nonzero(cells.sum(axis=0)) == 1


def test_the_logistic_step_is_the_kernel_s(basis):
    maps = compute_lark_features(FACE, basis, c=None)
    assert np.abs(apply_logistic(maps) - compute_lark_features(FACE, basis)).max() < 1e-4


def compute_all_parts(grey, basis):
    parts = {"lark": compute_lark_parts(grey, basis)}
    for name in HISTOGRAMS:
        parts |= compute_histogram_parts(grey[FACE_AREA], name)
    return parts


def test_flipping_the_face_negates_the_odd_parts(basis):
    flipped = compute_all_parts(FACE[:, ::-1].copy(), basis)
    for name, (even, odd) in compute_all_parts(FACE, basis).items():
        error = np.linalg.norm(flipped[name] - [even, -odd])
        assert error < 0.02 * np.linalg.norm(odd), name


@pytest.mark.parametrize("name", DESCRIPTORS)
def test_served_blocks_are_mirror_invariant(basis, name):
    blocks, mirrored = (DESCRIPTORS[name](grey, basis) for grey in (FACE, FACE[:, ::-1].copy()))
    assert np.linalg.norm(blocks, axis=1) == pytest.approx(1, abs=1e-5)
    assert blocks == pytest.approx(mirrored, abs=1e-3)


def test_a_flat_image_gives_finite_descriptors(basis):
    descriptors = [*compute_all_parts(FLAT, basis).values(), compute_point_descriptors(FLAT)]
    descriptors += [describe(FLAT * 0, basis) for describe in DESCRIPTORS.values()]
    descriptors += [normalise(FLAT * 0) for normalise in LIGHTING_NORMALISERS.values()]
    assert all(np.isfinite(each).all() and each.dtype == np.float32 for each in descriptors)


@pytest.mark.parametrize("name", ["self-quotient", "tan-triggs"])
def test_lighting_normalisation_undoes_side_light(name):
    def compute_correlation(normalise):
        shaded = FACE * np.linspace(0.15, 1, 96, dtype=np.float32)
        return np.corrcoef(normalise(FACE).ravel(), normalise(shaded).ravel())[0, 1]

    assert compute_correlation(LIGHTING_NORMALISERS["none"]) < 0.8
    assert compute_correlation(LIGHTING_NORMALISERS[name]) > 0.95


def test_saturate_clips_one_percent_at_each_end():
    stretched = stretch_contrast(np.arange(10_000, dtype=np.float32).reshape(100, 100))
    assert np.mean(stretched == 0) == pytest.approx(0.01, abs=2e-4)
    assert np.mean(stretched > 254.999) == pytest.approx(0.01, abs=2e-4)


def test_wiener_removes_noise_and_keeps_an_edge():
    edge = np.where(RAMP < 48, 50, 200).astype(np.float32)
    noisy = edge + np.random.default_rng(0).normal(0, 5, edge.shape).astype(np.float32)
    assert np.std(apply_wiener_filter(noisy) - edge) < 2.5
