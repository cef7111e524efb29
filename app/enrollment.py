"""The rules of enrolment."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from app.arrays import Floats
from app.errors import (
    InvalidRequest,
    Overloaded,
    StorageUnavailable,
    attach_error_field,
    attach_error_index,
)
from app.faces.crop import encode_face_crop
from app.faces.face import Face, FaceChoice
from app.gallery.attributes import SubjectAttributes
from app.gallery.collection import StaleIdentityCheckError
from app.gallery.identity_check import require_same_person, require_self_match, select_check_method
from app.gallery.index import Timeouts
from app.gallery.names import normalise_subject_id
from app.gallery.rows import FaceRecord
from app.gallery.search import Searcher
from app.gallery.store import Gallery
from app.gallery.templates import TemplateCache
from app.imaging.source import ImageSource, read_image_source
from app.matchers.method import Method
from app.pipeline import FacePipeline
from app.results import (
    EnrolledFace,
    Enrolment,
    FoundFace,
    PossibleDuplicate,
    Subject,
)

MAX_DUPLICATES = 10
# Short, since enrolment must continue while templates are rebuilt for a new model.
DUPLICATE_SEARCH_TIMEOUTS = Timeouts(lock=2, rebuild=0.1)


class PreparedFaces(NamedTuple):
    """All that an enrolment computes from its images, with an entry or a row for each."""

    faces: list[FoundFace]
    records: list[FaceRecord]
    vectors: dict[str, Floats]
    """By method name."""


@dataclass(frozen=True)
class Enroller:
    pipeline: FacePipeline
    gallery: Gallery
    templates: TemplateCache
    searcher: Searcher
    collection: str
    method_name: str | None
    force: bool
    face: FaceChoice
    face_index: int | None = None

    def enroll_images(
        self, subject: str, images: Sequence[ImageSource], attributes: SubjectAttributes
    ) -> Enrolment:
        prepare = partial(self.prepare_faces, subject, images)
        prepared, enrolled_faces, stored = self.store_faces(subject, prepare, attributes)
        default, method = map(self.pipeline.models.get_method, (None, self.method_name))
        return Enrolment(
            **stored.model_dump(exclude={"faces"}),
            faces=enrolled_faces,
            possible_duplicates=self._find_duplicates(
                stored, prepared.vectors[default.name], default
            ),
            method=method.name,
            model=method.model,
        )

    def prepare_faces(self, subject: str, images: Sequence[ImageSource]) -> PreparedFaces:
        """Does not use the gallery."""
        faces, records = self._extract_faces(normalise_subject_id(subject), images)
        # The default method's templates are always stored, for `possible_duplicates`.
        methods = {
            m.name: m for m in map(self.pipeline.models.get_method, (None, self.method_name))
        }
        vectors = {name: self._embed_faces(faces, method) for name, method in methods.items()}
        return PreparedFaces(list(map(FoundFace.from_face, faces)), records, vectors)

    def store_faces(
        self, subject: str, prepare: Callable[[], PreparedFaces], attributes: SubjectAttributes
    ) -> tuple[PreparedFaces, list[EnrolledFace], Subject]:
        """Check and store the result of `prepare`, whose errors are audited too."""
        get_method = self.pipeline.models.get_method
        with self.gallery.audit.record_operation("enroll", self.collection, subject) as event:
            subject = normalise_subject_id(subject)
            check_method = select_check_method(get_method(self.method_name), get_method())
            event.model = check_method.model
            attributes.validate_values()
            faces, records, vectors = prepared = prepare()
            vectors_by_method = [(get_method(name), matrix) for name, matrix in vectors.items()]
            collection = self.gallery.get_collection(self.collection)
            compared_serials = None
            while True:
                with self.pipeline.time_stage("storage"), suppress(StaleIdentityCheckError):
                    if not self.force:
                        compared_serials = require_same_person(
                            self.templates,
                            self.collection,
                            subject,
                            vectors[check_method.name],
                            check_method,
                        )
                    stored_faces, stored = collection.add_faces(
                        event, records, vectors_by_method, attributes, compared_serials
                    )
                    break
        enrolled_faces = [
            EnrolledFace(**vars(kept), **vars(face), added=kept.id == record.id)
            for kept, face, record in zip(stored_faces, faces, records, strict=True)
        ]
        return prepared, enrolled_faces, stored

    def _extract_faces(
        self, subject: str, images: Sequence[ImageSource]
    ) -> tuple[list[Face], list[FaceRecord]]:
        if isinstance(images, str | bytes | os.PathLike) or len(images) == 0:
            raise InvalidRequest("Send a list of at least one image.", "image")
        selector = self.face if self.face_index is None else self.face_index
        faces, records = [], []
        for index, image in enumerate(images):
            with attach_error_index(index, len(images)), attach_error_field("image"):
                content = read_image_source(image)
                face = self.pipeline.find_usable_face(
                    content, self.face, self.face_index, enrolling=True
                )
                crop = encode_face_crop(face)
                # Every later template is computed from the crop, so it must pass the gate too.
                self.pipeline.find_usable_crop_face(crop)
            faces.append(face)
            digest = f"{hashlib.sha256(content).hexdigest()} {selector}"
            records.append(FaceRecord(subject, crop, digest))
        return faces, records

    def _embed_faces(self, faces: Sequence[Face], method: Method) -> Floats:
        vectors = np.stack([self.pipeline.embed_face(face, method) for face in faces])
        for index, vector in enumerate(vectors):
            with attach_error_index(index, len(vectors)):
                require_self_match(vector, method)
        return vectors

    def _find_duplicates(
        self, stored: Subject, vectors: Floats, method: Method
    ) -> list[PossibleDuplicate] | None:
        """Runs after the commit, so that of two concurrent enrolments one sees the other."""
        calibration, fmr = method.calibration, method.default_fmr

        def compute_threshold(face_count: int) -> float:
            other_count = face_count - stored.face_count
            return calibration.compute_search_threshold(fmr, other_count * len(vectors))

        scores: dict[str, float] = {}
        try:
            for vector in vectors:
                with self.pipeline.time_stage("search"):
                    matches, _ = self.searcher.find_matches(
                        self.collection,
                        method,
                        vector,
                        MAX_DUPLICATES + 1,
                        compute_threshold,
                        DUPLICATE_SEARCH_TIMEOUTS,
                    )
                for name, _, score in matches:
                    scores[name] = max(score, scores.get(name, score))
        except Overloaded, StorageUnavailable:
            return None
        scores.pop(stored.subject, None)
        names = sorted(scores, key=lambda name: -scores[name])[:MAX_DUPLICATES]
        return [PossibleDuplicate(subject=name, score=scores[name]) for name in names]
