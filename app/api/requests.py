"""The request bodies, each named `*Request`. Multipart and JSON have the same fields."""

import sys
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, get_origin

from pydantic import AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import from_json

from app.api.authorization import Caller
from app.faces.face import FaceChoice
from app.gallery.keys import Role
from app.gallery.names import MAX_SUBJECT_LENGTH
from app.imaging.limits import MAX_BYTES

# Base64 takes four bytes for three, plus line breaks.
MAX_BASE64_BYTES = int(1.4 * MAX_BYTES)
OTHER_FIELDS_BYTES = 1_000_000
MAX_IMAGES = 100
MAX_TEMPLATES = 1000
IMAGE_FIELDS = ("image", "reference")
COLLECTION_DESCRIPTION = "Defaults to the key's own collection, else `default`."


def _wrap_in_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _parse_json_text(value: object) -> object:
    """A multipart form can carry an object only as text."""
    return from_json(value) if isinstance(value, str) else value


BASE64_IMAGE = {"type": "string", "contentEncoding": "base64"}
Image = Annotated[bytes | str, WithJsonSchema(BASE64_IMAGE)]
"""An uploaded file or base64 text. `app.api.images.decode_image_field` takes either."""
Images = Annotated[
    list[Image], Field(min_length=1, max_length=MAX_IMAGES), BeforeValidator(_wrap_in_list)
]
SubjectId = Annotated[
    str,
    WithJsonSchema({"type": "string", "minLength": 1, "maxLength": MAX_SUBJECT_LENGTH}),
]
Templates = Annotated[list[str], Field(min_length=1, max_length=MAX_TEMPLATES)]
Metadata = Annotated[dict[str, Any], BeforeValidator(_parse_json_text)]
FaceIndex = Annotated[int, Field(ge=0)]
# Null is accepted for an omitted field, but documenting that confuses client generators.
Absent = SkipJsonSchema[None]


class RequestBody(BaseModel):
    # A misspelt `fmr` must not silently select the default threshold.
    model_config = ConfigDict(extra="forbid")

    max_bytes: ClassVar[int] = MAX_BASE64_BYTES + OTHER_FIELDS_BYTES
    example: ClassVar[dict[str, Any]] = {"image": "BASE64"}
    """A JSON body that works once the uppercase placeholders are replaced."""

    @property
    def options(self) -> dict[str, Any]:
        """The fields other than images, which are named as the service's keyword arguments."""
        return {name: value for name, value in vars(self).items() if name not in IMAGE_FIELDS}

    @classmethod
    @cache
    def find_list_fields(cls) -> set[str]:
        fields = cls.model_fields.items()
        return {name for name, field in fields if get_origin(field.annotation) is list}

    def authorize_fields(self, caller: Caller) -> None:
        """Raise Forbidden for a value that `caller` may not send, and fill in its defaults."""


class _CollectionFields(RequestBody):
    collection: str | Absent = Field(default=None, description=COLLECTION_DESCRIPTION)

    def authorize_fields(self, caller: Caller) -> None:
        self.collection = caller.resolve_collection(self.collection)


class _FaceIndexFields(RequestBody):
    face_index: FaceIndex | Absent = Field(
        default=None, description="Select this entry of /detect in `image`, instead of by `face`."
    )


class _FaceFields(_FaceIndexFields):
    face: Literal[FaceChoice.AUTO, FaceChoice.LARGEST, FaceChoice.CENTER] = Field(
        default=FaceChoice.AUTO,
        description="Which face to select. `auto` selects the only one, or one that dominates.",
    )


class _MethodFields(RequestBody):
    method: str | Absent = Field(default=None, description="A name from /methods.")


class _ThresholdFields(_MethodFields):
    fmr: Annotated[float, Field(gt=0, lt=1)] | Absent = Field(
        default=None, description="The false-match rate. Defaults to the method's `default_fmr`."
    )


class _PairFields(_FaceFields, _ThresholdFields):
    max_bytes = 2 * MAX_BASE64_BYTES + OTHER_FIELDS_BYTES
    example: ClassVar = {"image": "BASE64", "reference": "BASE64"}
    reference_face_index: FaceIndex | Absent = Field(
        default=None, description="Select this entry of /detect in `reference`."
    )


class DetectRequest(RequestBody):
    image: Image


class VerifyRequest(_CollectionFields, _PairFields):
    """`image`, and exactly one of `reference`, `subject` and `reference_template`."""

    image: Image
    reference: Image | Absent = None
    subject: SubjectId | Absent = None
    reference_template: str | Absent = None


class ExplainRequest(_PairFields):
    """The fields of /verify with two images. `method` and `fmr` do not affect the result."""

    image: Image
    reference: Image


class EmbedRequest(_FaceFields, _MethodFields):
    image: Image


class EmbedBatchRequest(_FaceFields, _MethodFields):
    max_bytes = sys.maxsize
    example: ClassVar = {"image": ["BASE64"]}
    image: Images


class CompareRequest(_ThresholdFields):
    max_bytes = sys.maxsize
    example: ClassVar = {"probes": ["TEMPLATE"], "references": ["TEMPLATE"]}
    probes: Templates
    references: Templates


class EnrollRequest(_CollectionFields, _FaceFields, _MethodFields):
    max_bytes = sys.maxsize
    example: ClassVar = {"subject": "Grace Hopper", "image": ["BASE64"]}
    subject: SubjectId = Field(examples=["Grace Hopper"])
    image: Images
    force: bool = Field(
        default=False, description="Accept a face unlike the subject's others. For `admin` only."
    )
    metadata: Metadata | Absent = Field(default=None, description="A JSON object of up to 4 KB.")
    expires_at: AwareDatetime | Absent = Field(
        default=None, description="When to erase the subject."
    )

    def authorize_fields(self, caller: Caller) -> None:
        super().authorize_fields(caller)
        # A forced face verifies as the subject, so `force` can impersonate any subject.
        if self.force:
            caller.require_role(Role.ADMIN, "force")


class IdentifyRequest(_CollectionFields, _FaceIndexFields, _ThresholdFields):
    image: Image
    face: FaceChoice = Field(
        default=FaceChoice.AUTO, description="Which face to select. `all` searches for each face."
    )
    limit: int = Field(default=5, ge=1, le=1000, description="The most candidates to list.")


class UpdateSubjectRequest(RequestBody):
    """An omitted field keeps its value."""

    max_bytes = OTHER_FIELDS_BYTES
    example: ClassVar = {"metadata": {"department": "Research"}}
    subject: SubjectId | Absent = Field(default=None, description="The new id.")
    merge: bool = Field(default=False, description="If the new id exists, move the faces to it.")
    force: bool = Field(default=False, description="Merge even if the faces do not match.")
    metadata: Metadata | None = Field(
        default=None, description="A JSON object of up to 4 KB. It replaces the stored one."
    )
    expires_at: AwareDatetime | None = Field(
        default=None, description="When to erase the subject. Null removes the expiry."
    )
