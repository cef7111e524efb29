"""`lark-plus`: pooled LARK maps, a learned projection, and a cosine against a negative set."""

from pathlib import Path
from typing import NamedTuple

from app.arrays import Floats, normalise_rows
from app.descriptors.lark import Basis
from app.descriptors.pooled import compute_mirror_order, compute_pooled_maps, split_halves
from app.faces.face import Face
from app.matchers.outlier_penalty import Distortion, FeatureGaussian, OutlierPenalty
from app.matchers.parameters import Parameters
from app.matchers.scoring.cohort import append_score_offset, compute_offset_scores
from app.matchers.scoring.compact import QuantisedMatrix
from app.onnx_session import open_session

LARK_PLUS_NETWORK_FILE = "lark-plus.onnx"
LARK_PLUS_FILE = "lark-plus.npz"


class NetworkOutput(NamedTuple):
    """The same for a face and its mirror image."""

    features: Floats
    hidden: Floats
    overlay_probability: float
    """Of a sticker, a watermark or a pattern of shadows on the face."""


class Projection(NamedTuple):
    mean: Floats
    matrix: Floats

    def project_features(self, features: Floats) -> Floats:
        return normalise_rows((features - self.mean) @ self.matrix)


class Scorer:
    """The part that is fitted with identity labels. `negatives` has a row of features per face."""

    def __init__(self, projection: Projection, negatives: Floats) -> None:
        self._projection = projection
        self._negatives = QuantisedMatrix(projection.project_features(negatives).T)

    def make_template(self, features: Floats, penalty: float) -> Floats:
        vector = self._projection.project_features(features)
        return append_score_offset(vector, self._negatives, penalty)


def load_basis(model_dir: Path) -> Basis:
    return Parameters(model_dir / LARK_PLUS_FILE).group(Basis, "basis")


class FeatureExtractor:
    """The network, which was trained without identity labels."""

    def __init__(self, model_dir: Path, basis: Basis) -> None:
        self._basis = basis
        self._mirror_order = compute_mirror_order(basis)
        self._session = open_session(model_dir / LARK_PLUS_NETWORK_FILE)

    def describe(self, face: Face) -> NetworkOutput:
        halves = split_halves(
            compute_pooled_maps(face.pixels, face.points, self._basis), self._mirror_order
        )
        features, hidden, overlay_probability = self._session.run(None, {"input": halves[None]})
        return NetworkOutput(features[0], hidden[0], overlay_probability.item())

    def extract_features(self, face: Face) -> Floats:
        return self.describe(face).features


class LarkPlus(FeatureExtractor):
    def __init__(self, model_dir: Path) -> None:
        parameters = Parameters(model_dir / LARK_PLUS_FILE)
        super().__init__(model_dir, parameters.group(Basis, "basis"))
        self._scorer = Scorer(parameters.group(Projection, "projection"), parameters["negatives"])
        self._penalty = OutlierPenalty(
            parameters.group(FeatureGaussian, "familiarity"),
            parameters.group(Distortion, "distortion"),
        )
        self.template_size = parameters["negatives"].shape[1] + 1

    def embed(self, face: Face) -> Floats:
        features, hidden, overlay_probability = self.describe(face)
        penalty = self._penalty.compute_penalty(hidden, overlay_probability, face)
        return self._scorer.make_template(features, penalty)

    def compute_scores(self, probes: Floats, references: Floats) -> Floats:
        return compute_offset_scores(probes, references)
