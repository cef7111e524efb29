"""The errors that callers see, each with a stable code and an HTTP status."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar, Self


class LarkfaceError(Exception):
    """A refusal whose message can be shown to the caller."""

    code: ClassVar[str]
    status: ClassVar[int]

    def __init__(self, detail: str, field: str | None = None, reasons: Sequence[str] = ()) -> None:
        super().__init__(detail)
        self.detail = detail
        self.field = field
        self.reasons = tuple(reasons)

    def release_frames(self) -> Self:
        """Drop the traceback and the chained errors, whose frames reference decoded images."""
        self.__cause__ = self.__context__ = None
        return self.with_traceback(None)


class Unauthorized(LarkfaceError):
    code, status = "unauthorized", 401


class Forbidden(LarkfaceError):
    code, status = "forbidden", 403


class UnknownSubject(LarkfaceError):
    code, status = "unknown_subject", 404

    @classmethod
    def from_id(cls, subject: str) -> Self:
        return cls(f"No subject {subject!r} is enrolled.", field="subject")


class UnknownFace(LarkfaceError):
    code, status = "unknown_face", 404


class UnknownCollection(LarkfaceError):
    code, status = "unknown_collection", 404

    @classmethod
    def from_name(cls, collection: str) -> Self:
        return cls(f"The collection {collection!r} has no subjects.", field="collection")


class UploadTimeout(LarkfaceError):
    code, status = "upload_timeout", 408


class DifferentPerson(LarkfaceError):
    code, status = "different_person", 409


class SubjectExists(LarkfaceError):
    code, status = "subject_exists", 409


class StaleTemplate(LarkfaceError):
    code, status = "stale_template", 409


class TooLarge(LarkfaceError):
    code, status = "too_large", 413


class UnsupportedImage(LarkfaceError):
    code, status = "unsupported_image", 415


class NoFace(LarkfaceError):
    code, status = "no_face", 422


@dataclass(frozen=True)
class FaceLocation:
    """A face's index among the photo's detected faces, and its box in the upright photo."""

    index: int
    x: float
    y: float
    width: float
    height: float


class MultipleFaces(LarkfaceError):
    code, status = "multiple_faces", 422

    def __init__(
        self, detail: str, field: str | None = None, faces: Sequence[FaceLocation] = ()
    ) -> None:
        super().__init__(detail, field)
        self.faces = tuple(faces)


class LowQuality(LarkfaceError):
    code, status = "low_quality", 422


class InvalidRequest(LarkfaceError):
    code, status = "invalid_request", 422


class MissingGallery(InvalidRequest):
    """A command that only reads was given a location that has no gallery."""


class Overloaded(LarkfaceError):
    code, status = "overloaded", 503


class StorageUnavailable(LarkfaceError):
    code, status = "storage_unavailable", 503


class IncompatibleDatabase(StorageUnavailable):
    """The database answers, but this version cannot keep a gallery in it."""


class ConfigurationError(LarkfaceError):
    """A setting, a command's option or a training config is invalid."""

    code, status = "configuration_error", 500


class DatasetError(LarkfaceError):
    """Photos or pair lists for training, calibration or evaluation are unusable."""

    code, status = "dataset_error", 422


class ModelError(LarkfaceError):
    """The model directory is incomplete or damaged."""

    code, status = "model_error", 500


@contextmanager
def attach_error_field(field: str) -> Iterator[None]:
    """Set `field` on any `LarkfaceError` raised in the block that has none."""
    try:
        yield
    except LarkfaceError as error:
        error.field = error.field or field
        raise


@contextmanager
def attach_error_index(index: int, count: int) -> Iterator[None]:
    """Prefix any `LarkfaceError` raised in the block with its image's position among `count`."""
    try:
        yield
    except LarkfaceError as error:
        if count > 1:
            error.detail = f"Image {index + 1} of {count}: {error.detail}"
            error.args = (error.detail,)
        raise
