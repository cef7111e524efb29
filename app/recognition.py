"""Verification against a subject, and identification."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.arrays import Floats
from app.errors import LarkfaceError, LowQuality, attach_error_field
from app.faces.face import Face
from app.faces.quality import require_usable
from app.faces.same_photo import is_same_photo
from app.gallery.audit import PendingEvent
from app.gallery.names import check_limit, normalise_subject_id
from app.gallery.search import Searcher
from app.gallery.store import Gallery
from app.gallery.templates import Entry, TemplateCache, stack_vectors
from app.results import Candidate, FoundFace, Identification, RejectedFace, Verification
from app.verification import Verifier

# A copy of an enrolled photo outscores the subject's other photos, and decoding a crop is slow.
MAX_SAME_PHOTO_CROPS = 3


@dataclass(frozen=True)
class Recogniser(Verifier):
    gallery: Gallery
    templates: TemplateCache
    searcher: Searcher

    def verify_subject(self, event: PendingEvent, face: Face, subject: str) -> Verification:
        with self.pipeline.time_stage("storage"):
            entries = self.templates.load_subject_entries(
                event.collection, normalise_subject_id(subject), self.method
            )
        if not (entries := [entry for entry in entries if entry.vector]):
            detail = "This model can use none of the subject's faces. Enrol a better photo."
            raise LowQuality(detail, "subject")
        result, scores = self.verify_references(face, stack_vectors(entries, self.method))
        result.same_photo = self._is_enrolled_photo(face, entries, scores, result.threshold)
        event.subject_serial = serial = entries[0].subject_serial
        if result.match:
            result.metadata = self.gallery.read_metadata([serial])[serial]
        event.model = self.method.model
        event.set_decision(result.score, result.threshold)
        return result

    def identify_face(self, event: PendingEvent, face: Face, limit: int) -> Identification:
        probe = self.pipeline.embed_face(face, self.method)
        with self.pipeline.time_stage("search"):
            matches, face_count = self.searcher.find_matches(
                event.collection, self.method, probe, check_limit(limit)
            )
            metadata = self.gallery.read_metadata([match.subject_serial for match in matches])
        threshold = self.method.calibration.compute_search_threshold(self.fmr, face_count)
        candidates = [
            Candidate(
                subject=name, score=score, match=score >= threshold, metadata=metadata[serial]
            )
            for name, serial, score in matches
        ]
        event.model = self.method.model
        event.set_decision(matches[0].score if matches else None, threshold)
        if any(candidates):
            event.subject_serial = matches[0].subject_serial
        return Identification(
            candidates=candidates,
            threshold=threshold,
            fmr=self.fmr,
            faces_searched=face_count,
            method=self.method.name,
            model=self.method.model,
            face=FoundFace.from_face(face),
        )

    def identify_or_reject(
        self, collection: str, face: Face, limit: int
    ) -> Identification | RejectedFace:
        """For one face of a group photo, which has not passed the quality gate yet."""
        try:
            with self.gallery.audit.record_operation("identify", collection) as event:
                with attach_error_field("image"):
                    require_usable(face)
                return self.identify_face(event, face, limit)
        except LarkfaceError as error:
            if error.field != "image":
                raise
            return RejectedFace.from_error(error, face)

    def _is_enrolled_photo(
        self, face: Face, entries: Sequence[Entry], scores: Floats, threshold: float
    ) -> bool:
        # Independent of a stricter `fmr`, but covering every face that can match.
        min_score = min(threshold, self.method.calibration.get_threshold(self.method.default_fmr))
        best = np.argsort(-scores)[:MAX_SAME_PHOTO_CROPS]
        serials = [entries[index].serial for index in best if scores[index] >= min_score]
        if not serials:
            return False
        crops = self.templates.read_crops(serials).values()
        finder = self.pipeline.models.finder
        return any(is_same_photo(face, finder.find_in_crop(crop)) for crop in crops)
