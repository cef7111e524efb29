"""The facade that the Python interface, the commands and the HTTP routes all call."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from pathlib import Path
from types import EllipsisType
from typing import Any, Self

from app.bulk_enrollment import ProgressCallback, enroll_listing, list_photos
from app.enrollment import Enroller
from app.errors import InvalidRequest, LarkfaceError, StaleTemplate, attach_error_field
from app.faces.face import FaceChoice
from app.gallery import audit, backup_export, backup_import
from app.gallery.attributes import SubjectAttributes
from app.gallery.database import Database
from app.gallery.identity_check import require_mergeable
from app.gallery.keys import KeyStore
from app.gallery.names import DEFAULT_COLLECTION
from app.gallery.search import Searcher
from app.gallery.store import Gallery
from app.gallery.templates import TemplateCache
from app.imaging.source import ImageSource
from app.matchers.explain import Explainer, Explanation
from app.matchers.inner_product import build_search_vectors, has_offset_scorer
from app.matchers.method import Method
from app.matchers.registry import MATCHER_SPECS
from app.matchers.signing import TemplateSigner, read_template_method
from app.model_store.loading import Models
from app.pipeline import FacePipeline, StageObserver
from app.recognition import Recogniser
from app.results import (
    AuditPage,
    BulkEnrolment,
    CollectionList,
    Comparison,
    DetectedFace,
    Detection,
    Embedding,
    Enrolment,
    FoundFace,
    GroupIdentification,
    Identification,
    ImportSummary,
    MethodInfo,
    MethodList,
    Subject,
    SubjectPage,
    Verification,
)
from app.settings import Settings


class Service:
    """Thread-safe. It opens the database only when a call needs it.

    Wherever `fmr` is None, the method's `default_fmr` applies.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        models: Models | None = None,
        observe: StageObserver = lambda stage, seconds: None,
    ) -> None:
        self._settings = settings = settings or Settings()
        self.models = models or Models.load(settings.model_dir)
        self.pipeline = FacePipeline(self.models, observe)
        self.gallery = Gallery(Database(settings.database))
        self.keys = KeyStore(self.gallery.database)
        self.templates = TemplateCache(self.gallery.database, self.pipeline.embed_crop)
        self._signer = TemplateSigner(settings.template_key, self.gallery.list_template_keys)
        searcher = Searcher(self.templates, self.models.get_method())
        self._storage = self.gallery, self.templates, searcher

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.gallery.close()

    def methods(self) -> MethodList:
        return MethodList(
            methods=[
                MethodInfo.from_method(method, default=method is self.models.get_method())
                for method in self.models.methods.values()
            ]
        )

    def detect(self, image: ImageSource) -> Detection:
        """Every face in `image`, including those that fail the quality gate."""
        faces = map(FoundFace.from_face, self.pipeline.detect_faces(image))
        return Detection(faces=[DetectedFace(index=i, **dict(f)) for i, f in enumerate(faces)])

    def verify(
        self,
        image: ImageSource,
        reference: ImageSource | None = None,
        *,
        subject: str | None = None,
        reference_template: str | None = None,
        collection: str = DEFAULT_COLLECTION,
        method: str | None = None,
        fmr: float | None = None,
        face: FaceChoice = FaceChoice.AUTO,
        face_index: int | None = None,
        reference_face_index: int | None = None,
    ) -> Verification:
        """Compare `image` with exactly one of `reference`, `subject` and `reference_template`."""
        if sum(given is not None for given in (reference, subject, reference_template)) != 1:
            raise InvalidRequest(
                "Send exactly one of `reference`, `subject` and `reference_template`.", "reference"
            )
        if reference is None and reference_face_index is not None:
            raise InvalidRequest(
                "`reference_face_index` needs `reference`.", "reference_face_index"
            )
        find_probe = partial(self.pipeline.find_usable_face, image, face, face_index)
        if subject is not None:
            with self.gallery.audit.record_operation("verify", collection, subject) as event:
                recogniser = self._create_recogniser(method, fmr)
                return recogniser.verify_subject(event, find_probe(), subject)
        with attach_error_field("reference_template"):
            recogniser = self._create_recogniser(method, fmr, reference_template)
            if reference_template is not None:
                references = self._signer.verify_templates([reference_template], recogniser.method)
        if reference is None:
            return recogniser.verify_references(find_probe(), references)[0]
        return recogniser.verify_images(image, reference, face, face_index, reference_face_index)

    def embed(
        self,
        image: ImageSource,
        *,
        method: str | None = None,
        face: FaceChoice = FaceChoice.AUTO,
        face_index: int | None = None,
    ) -> Embedding:
        chosen = self.models.get_method(method)
        found = self.pipeline.find_usable_face(image, face, face_index)
        vector = self.pipeline.embed_face(found, chosen)
        vectors = build_search_vectors(vector) if has_offset_scorer(chosen) else (None, None)
        return Embedding(
            embedding=vector[: MATCHER_SPECS[chosen.name].embedding_end].tolist(),
            probe_vector=vectors[0],
            reference_vector=vectors[1],
            template=self._signer.sign_template(vector, chosen),
            method=chosen.name,
            model=chosen.model,
            face=FoundFace.from_face(found),
        )

    def embed_batch(
        self,
        images: Iterable[Any],
        *,
        method: str | None = None,
        face: FaceChoice = FaceChoice.AUTO,
        face_index: int | None = None,
        read_image: Callable[[Any], ImageSource] = lambda image: image,
    ) -> list[Embedding | LarkfaceError]:
        """One result per image. An image that `read_image` or `embed` rejects gets its error."""
        embed = partial(self.embed, method=method, face=face, face_index=face_index)
        results: list[Embedding | LarkfaceError] = []
        for image in images:
            try:
                results.append(embed(read_image(image)))
            except LarkfaceError as error:
                if error.field not in ("image", "face_index"):
                    raise
                results.append(error.release_frames())
        return results

    def explain(
        self,
        image: ImageSource,
        reference: ImageSource,
        *,
        face: FaceChoice = FaceChoice.AUTO,
        face_index: int | None = None,
        reference_face_index: int | None = None,
    ) -> Explanation:
        """PNG files of both aligned faces, their LARK maps, and their local similarity."""
        return self._explainer.explain(
            self.pipeline.find_usable_face(image, face, face_index),
            self.pipeline.find_usable_face(reference, face, reference_face_index, "reference"),
        )

    def compare(
        self,
        probes: Sequence[str],
        references: Sequence[str],
        *,
        method: str | None = None,
        fmr: float | None = None,
    ) -> Comparison:
        """Score every probe template against every reference template."""
        with attach_error_field("probes"):
            chosen = self._resolve_method(method, probes[0] if probes else None)
            rows = self._signer.verify_templates(probes, chosen)
        with attach_error_field("references"):
            columns = self._signer.verify_templates(references, chosen)
        fmr = chosen.resolve_fmr(fmr)
        threshold = chosen.calibration.get_threshold(fmr)
        with self.pipeline.time_stage("score"):
            scores = chosen.matcher.compute_scores(rows, columns).tolist()
        # Validation would copy every score.
        return Comparison.model_construct(
            scores=scores, threshold=threshold, fmr=fmr, method=chosen.name, model=chosen.model
        )

    def enroll(
        self,
        subject: str,
        images: Sequence[ImageSource],
        *,
        collection: str = DEFAULT_COLLECTION,
        method: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        expires_at: datetime | None = None,
        force: bool = False,
        face: FaceChoice = FaceChoice.AUTO,
        face_index: int | None = None,
    ) -> Enrolment:
        """Add a face from every image to the subject, or from none. It is on disk on return.

        `metadata` and `expires_at` replace the subject's, unless they are None.
        """
        attributes = SubjectAttributes(... if metadata is None else metadata, expires_at or ...)
        enroller = Enroller(
            self.pipeline, *self._storage, collection, method, force, face, face_index
        )
        return enroller.enroll_images(subject, images, attributes)

    def enroll_directory(
        self,
        directory: Path,
        *,
        subject: str | None = None,
        by_file_name: bool = False,
        collection: str = DEFAULT_COLLECTION,
        method: str | None = None,
        force: bool = False,
        face: FaceChoice = FaceChoice.AUTO,
        on_progress: ProgressCallback = lambda total: None,
    ) -> BulkEnrolment:
        """Enrol each photo separately, skipping those that are rejected. Idempotent."""
        listing = list_photos(Path(directory), subject, by_file_name)
        enroller = Enroller(self.pipeline, *self._storage, collection, method, force, face)
        return enroll_listing(enroller, listing, self._settings.workers, on_progress)

    def identify(
        self,
        image: ImageSource,
        *,
        collection: str = DEFAULT_COLLECTION,
        limit: int = 5,
        method: str | None = None,
        fmr: float | None = None,
        face: FaceChoice = FaceChoice.AUTO,
        face_index: int | None = None,
    ) -> Identification | GroupIdentification:
        """Search `collection`. `fmr` is the probability that an impostor matches any subject."""
        if face == FaceChoice.ALL and face_index is None:
            return self.identify_all(
                image, collection=collection, limit=limit, method=method, fmr=fmr
            )
        with self.gallery.audit.record_operation("identify", collection) as event:
            recogniser = self._create_recogniser(method, fmr)
            found = self.pipeline.find_usable_face(image, face, face_index)
            return recogniser.identify_face(event, found, limit)

    def identify_all(
        self,
        image: ImageSource,
        *,
        collection: str = DEFAULT_COLLECTION,
        limit: int = 5,
        method: str | None = None,
        fmr: float | None = None,
    ) -> GroupIdentification:
        """`identify` for each face that `detect` finds."""
        with self.gallery.audit.record_operation("identify_all", collection):
            recogniser = self._create_recogniser(method, fmr)
            faces = self.pipeline.detect_faces(image)
            results = [recogniser.identify_or_reject(collection, face, limit) for face in faces]
        return GroupIdentification(results=results)

    def subjects(
        self,
        after: str | None = None,
        limit: int = 100,
        *,
        search: str | None = None,
        collection: str = DEFAULT_COLLECTION,
    ) -> SubjectPage:
        """`search` is a substring of the id, ignoring case and accents."""
        return self.gallery.get_collection(collection).list_subjects(after, limit, search)

    def subject(self, subject: str, *, collection: str = DEFAULT_COLLECTION) -> Subject:
        return self.gallery.get_collection(collection).get_subject(subject)

    def get_face_image(
        self, subject: str, face_id: str, *, collection: str = DEFAULT_COLLECTION
    ) -> bytes:
        """The stored crop, as a JPEG file."""
        return self.gallery.get_collection(collection).get_face_image(subject, face_id)

    def update_subject(
        self,
        subject: str,
        *,
        new_subject: str | None = None,
        merge: bool = False,
        force: bool = False,
        metadata: Mapping[str, Any] | EllipsisType | None = ...,
        expires_at: datetime | EllipsisType | None = ...,
        collection: str = DEFAULT_COLLECTION,
    ) -> Subject:
        """Rename or merge `subject`, or replace its `metadata` or `expires_at`. None clears them.

        A merge passes the identity check of `enroll`, unless `force` is set.
        """
        method = self.models.get_method()
        check_merge = (
            None if force else partial(require_mergeable, self.templates, collection, method)
        )
        return self.gallery.get_collection(collection).update_subject(
            subject, new_subject, SubjectAttributes(metadata, expires_at), merge, check_merge
        )

    def delete(
        self, subject: str, face_id: str | None = None, *, collection: str = DEFAULT_COLLECTION
    ) -> None:
        """Erase a subject, or one of its faces. A subject ends with its last face."""
        self.gallery.get_collection(collection).delete_faces(subject, face_id)

    def list_collections(self, collection: str | None = None) -> CollectionList:
        """Every collection that has a subject, or only `collection`."""
        return self.gallery.list_collections(collection)

    def delete_collection(self, name: str) -> None:
        self.gallery.get_collection(name).delete_subjects()

    def list_audit_events(
        self,
        *,
        subject: str | None = None,
        after: str | None = None,
        limit: int = 100,
        collection: str = DEFAULT_COLLECTION,
    ) -> AuditPage:
        return self.gallery.audit.list_events(collection, subject, after, limit)

    def audit_as(
        self, *, key: str | None = None, request_id: str | None = None
    ) -> AbstractContextManager[None]:
        """Name the caller in the audit events of the block, through a context variable."""
        return audit.audit_as(key=key, request_id=request_id)

    def run_maintenance(self) -> None:
        """Erase expired subjects, and delete audit events older than `audit_retention_days`."""
        self.gallery.audit.flush_queue()
        self.gallery.erase_expired_subjects()
        if days := self._settings.audit_retention_days:
            self.gallery.audit.delete_events_before(datetime.now(UTC) - timedelta(days))

    def export_gallery(
        self, path: Path, *, collection: str | None = None, force: bool = False
    ) -> int:
        """Back up `collection`, or else all collections. Returns the number of faces."""
        return backup_export.export_gallery(self.gallery, Path(path), force, collection)

    def import_gallery(
        self,
        path: Path,
        *,
        collection: str | None = None,
        merge: bool = False,
        allow_excess_faces: bool = False,
        restore_erased: bool = False,
    ) -> ImportSummary:
        options = backup_import.ImportOptions(collection, merge, allow_excess_faces, restore_erased)
        return backup_import.import_gallery(self.gallery, Path(path), options)

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._settings.model_dir)

    def _resolve_method(self, name: str | None, template: str | None) -> Method:
        """The method called `name`, else the one that made `template`, else the default."""
        if name is None and template is not None:
            name = read_template_method(template)
            if name not in self.models.methods:
                raise StaleTemplate(f"The template was made by {name}, which is not served here.")
        return self.models.get_method(name)

    def _create_recogniser(
        self, name: str | None, fmr: float | None, template: str | None = None
    ) -> Recogniser:
        method = self._resolve_method(name, template)
        return Recogniser(self.pipeline, method, method.resolve_fmr(fmr), *self._storage)
