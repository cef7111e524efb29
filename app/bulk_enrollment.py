"""Enrolling a directory of photos, each in its own transaction."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from http import HTTPStatus
from itertools import batched
from pathlib import Path

import numpy as np

from app.enrollment import Enroller, PreparedFaces
from app.errors import DifferentPerson, InvalidRequest, LarkfaceError
from app.gallery.attributes import SubjectAttributes
from app.gallery.names import check_name
from app.photo_directory import PhotoListing, list_entries, list_subject_directories
from app.results import BulkEnrolment, SkippedPhoto

MEDOID_SAMPLE_SIZE = 20
# A thread prepares about this many photos and then stores them, for fewer CPU cache misses.
BATCH_PHOTOS = 16

ProgressCallback = Callable[[int], None]
"""Called once per photo, from any thread, with the total number of photos."""
type Outcome = bool | SkippedPhoto
"""True if the photo was added, and False if the subject already had it."""
type Sample = Mapping[Path, PreparedFaces | LarkfaceError]


def enroll_listing(
    enroller: Enroller, listing: PhotoListing, thread_count: int, on_progress: ProgressCallback
) -> BulkEnrolment:
    # An invalid option must fail the run, not skip every photo.
    check_name(enroller.collection)
    enroller.pipeline.models.get_method(enroller.method_name)
    photos, context = listing.photos_by_subject, copy_context()
    total = sum(map(len, photos.values()))
    outcomes: list[Outcome] = [
        SkippedPhoto(path=path, code=InvalidRequest.code, detail=reason)
        for path, reason in listing.skip_reasons.items()
    ]

    def enroll_batch(names: Sequence[str]) -> list[Outcome]:
        subjects = [_SubjectPhotos(enroller, name, photos[name]) for name in names]
        samples = [subject.prepare_sample() for subject in subjects]
        return [
            outcome
            for subject, sample in zip(subjects, samples, strict=True)
            for outcome in subject.enroll_photos(sample, lambda: on_progress(total))
        ]

    batches = batched(photos, max(BATCH_PHOTOS * len(photos) // max(total, 1), 1), strict=False)
    with ThreadPoolExecutor(thread_count) as pool:
        # The context names the caller in the audit log.
        for batch_outcomes in pool.map(lambda b: context.copy().run(enroll_batch, b), batches):
            outcomes += batch_outcomes
    skipped = [outcome for outcome in outcomes if isinstance(outcome, SkippedPhoto)]
    return BulkEnrolment(
        added=outcomes.count(True),
        already_enrolled=outcomes.count(False),
        skipped=sorted(skipped, key=lambda photo: photo.path),
    )


@dataclass(frozen=True)
class _SubjectPhotos:
    enroller: Enroller
    subject: str
    paths: list[Path]

    def prepare_sample(self) -> Sample:
        """Evenly spaced photos, fewer than twice `MEDOID_SAMPLE_SIZE`."""
        step = max(len(self.paths) // MEDOID_SAMPLE_SIZE, 1)
        return {path: self._prepare_photo(path) for path in self.paths[::step]}

    def enroll_photos(self, sample: Sample, on_photo: Callable[[], None]) -> list[Outcome]:
        first_path = self._select_medoid(sample)
        outcomes = {}
        for path in sorted(self.paths, key=lambda path: path != first_path):
            outcomes[path] = self._enroll_photo(path, sample)
            on_photo()
        # A face added later may match one rejected earlier. Retrying makes a second run a no-op.
        attempted = self.paths
        while any(outcomes[path] is True for path in attempted):
            attempted = [
                outcome.path
                for outcome in outcomes.values()
                if isinstance(outcome, SkippedPhoto) and outcome.code == DifferentPerson.code
            ]
            outcomes |= {path: self._enroll_photo(path, sample) for path in attempted}
        return list(outcomes.values())

    def _prepare_photo(self, path: Path) -> PreparedFaces | LarkfaceError:
        try:
            return self.enroller.prepare_faces(self.subject, [path])
        except LarkfaceError as error:
            return error.release_frames()

    def _select_medoid(self, sample: Sample) -> Path:
        """A new subject's first photo defines its identity, so it must not be a misfiled one."""
        method = self.enroller.pipeline.models.get_method()
        vectors = {
            path: prepared.vectors[method.name]
            for path, prepared in sample.items()
            if isinstance(prepared, PreparedFaces)
        }
        if self.enroller.force or len(self.paths) < 3 or not vectors:
            return self.paths[0]
        matrix = np.concatenate(list(vectors.values()))
        scores = method.matcher.compute_scores(matrix, matrix)
        return list(vectors)[int((scores.sum(axis=1) - scores.diagonal()).argmax())]

    def _enroll_photo(self, path: Path, sample: Sample) -> Outcome:
        def get_prepared_faces() -> PreparedFaces:
            prepared = sample[path] if path in sample else self._prepare_photo(path)
            if isinstance(prepared, LarkfaceError):
                raise prepared
            return prepared

        try:
            _, [face], _ = self.enroller.store_faces(
                self.subject, get_prepared_faces, SubjectAttributes()
            )
            return face.added
        except LarkfaceError as error:
            if error.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
                raise
            return SkippedPhoto(path=path, code=error.code, detail=error.detail)


def list_photos(directory: Path, subject: str | None, by_file_name: bool) -> PhotoListing:
    """Assign each photo to `subject`, to its file name, or else to its subdirectory's name."""
    if subject is not None and by_file_name:
        raise InvalidRequest("Give `subject` or `by_file_name`, but not both.", "subject")
    if subject is None and not by_file_name:
        return list_subject_directories(
            directory, "It is in no subject's directory. Use --subject or --by-file-name."
        )
    listing = PhotoListing()
    for path in list_entries(directory):
        # `J. Smith` has no extension, and must not share the subject `J` with other files.
        file_name = path.stem if path.suffix[1:].isalnum() else path.name
        listing.add_photo(path, file_name if subject is None else subject)
    return listing
