"""Verification against an image or a template. It needs no gallery, and imports none."""

from dataclasses import dataclass

from app.arrays import Floats
from app.faces.face import Face, FaceChoice
from app.faces.same_photo import is_same_photo
from app.imaging.source import ImageSource
from app.matchers.method import Method
from app.pipeline import FacePipeline
from app.results import FoundFace, Verification


@dataclass(frozen=True)
class Verifier:
    """Decides with one method, at one false-match rate."""

    pipeline: FacePipeline
    method: Method
    fmr: float

    def __post_init__(self) -> None:
        # Reject an unsupported `fmr` before any image is decoded.
        self.method.calibration.get_threshold(self.fmr)

    def verify_images(
        self,
        image: ImageSource,
        reference: ImageSource,
        choice: FaceChoice,
        face_index: int | None,
        reference_face_index: int | None,
    ) -> Verification:
        # Both faces are found before either is embedded, while each model is in the CPU cache.
        face = self.pipeline.find_usable_face(image, choice, face_index)
        reference_face = self.pipeline.find_usable_face(
            reference, choice, reference_face_index, "reference"
        )
        references = self.pipeline.embed_face(reference_face, self.method)[None]
        result, _ = self.verify_references(face, references)
        result.faces["reference"] = FoundFace.from_face(reference_face)
        result.same_photo = is_same_photo(face, reference_face)
        return result

    def verify_references(self, face: Face, references: Floats) -> tuple[Verification, Floats]:
        """The decision on the best of `references`, and the score against each."""
        probe = self.pipeline.embed_face(face, self.method)
        with self.pipeline.time_stage("score"):
            scores = self.method.matcher.compute_scores(probe[None], references)[0]
        score = float(scores.max())
        threshold = self.method.calibration.get_threshold(self.fmr, len(references))
        result = Verification(
            match=score >= threshold,
            score=score,
            threshold=threshold,
            fmr=self.fmr,
            method=self.method.name,
            model=self.method.model,
            faces={"image": FoundFace.from_face(face)},
            same_photo=None,
            metadata=None,
        )
        return result, scores
