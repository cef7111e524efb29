"""The cosine of an installed ONNX model's embeddings, less a negative-set score offset."""

from pathlib import Path

import numpy as np
from pydantic import ValidationError

from app.arrays import Floats, normalise_rows
from app.descriptors.deep import DeepModel, InputDescription
from app.errors import ModelError
from app.faces.face import Face
from app.faces.points import get_five_points
from app.matchers.parameters import Parameters
from app.matchers.scoring.cohort import compute_offset_scores
from app.matchers.scoring.neighbours import NeighbourIndex

DEEP_MODEL_FILE = "face_deep.onnx"
DEEP_INPUT_FILE = "face_deep.json"
DEEP_NEGATIVES_FILE = "face_deep.npz"
NEIGHBOUR_WEIGHT, TYPICAL_COSINE = 2.5, 0.3


def read_description(path: Path) -> InputDescription:
    try:
        return InputDescription.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except ValidationError as error:
        problems = "; ".join(
            f"{'.'.join(map(str, problem['loc'])) or 'file'}: {problem['msg']}"
            for problem in error.errors()
        )
        raise ModelError(f"{path} does not describe a model's input. {problems}.") from error
    except (OSError, UnicodeDecodeError) as error:
        raise ModelError(f"Cannot read the model's input description, {path}: {error}") from error


def load_deep_model(model_dir: Path) -> DeepModel:
    """Runs the model once, so that one that does not fit its description fails here."""
    description = read_description(model_dir / DEEP_INPUT_FILE)
    try:
        model = DeepModel(model_dir / DEEP_MODEL_FILE, description)
        model.embed_aligned(np.full((description.height, description.width, 3), 128, np.uint8))
    except Exception as error:  # ONNX Runtime's errors share no narrower base class.
        raise ModelError(f"The deep model does not run on its described input: {error}") from error
    return model


def embed_face(model: DeepModel, face: Face) -> Floats:
    return model.embed(face.pixels, get_five_points(face.points))


class Deep:
    def __init__(self, model_dir: Path) -> None:
        self._model = load_deep_model(model_dir)
        parameters = Parameters(model_dir / DEEP_NEGATIVES_FILE)
        self._mean = parameters["mean"]
        self._neighbours = NeighbourIndex(parameters["negatives"])
        self.template_size = len(self._mean) + 1

    def embed(self, face: Face) -> Floats:
        vector = normalise_rows(embed_face(self._model, face) - self._mean)
        cosine = self._neighbours.compute_mean_cosine(vector)
        return np.append(vector, NEIGHBOUR_WEIGHT * (cosine - TYPICAL_COSINE)).astype(np.float32)

    def compute_scores(self, probes: Floats, references: Floats) -> Floats:
        return compute_offset_scores(probes, references)
