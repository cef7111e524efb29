"""Result models, shared by the Python interface, the commands and the HTTP API."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from app.errors import LarkfaceError
from app.faces.face import Face
from app.matchers.method import Method
from app.matchers.thresholds import Histogram, OperatingPoint

MethodName = Annotated[str, Field(examples=["lark-plus"])]
ModelName = Annotated[
    str, Field(description="The model's fingerprint.", examples=["9f2c41d07ab3e655"])
]
SubjectName = Annotated[str, Field(examples=["Grace Hopper"])]
Rate = Annotated[
    float, Field(description="The false-match rate that the threshold holds.", examples=[0.001])
]
Score = Annotated[float, Field(description="Higher is more alike.", examples=[0.81])]
CollectionName = Annotated[str, Field(examples=["default"])]
Metadata = Annotated[dict[str, Any], Field(examples=[{"badge": 4711}])]
Expiry = Annotated[datetime | None, Field(description="The subject is erased after this time.")]
Threshold = Annotated[
    float, Field(description="A score at or above this is a match.", examples=[0.45])
]


class FaceBox(BaseModel):
    x: float = Field(examples=[78.5])
    y: float = Field(examples=[64.0])
    width: float = Field(examples=[96.2])
    height: float = Field(examples=[121.7])


class FaceQuality(BaseModel):
    score: float = Field(description="From 0 (unusable) to 1.", examples=[0.87])
    reasons: list[str] = Field(
        description="Why the face could not be compared. Empty when it could.", examples=[[]]
    )
    enrolment_reasons: list[str] = Field(
        description="Why the face could not be enrolled. Empty when it could.", examples=[[]]
    )
    measures: dict[str, float]


class FoundFace(BaseModel):
    """A face, in the pixels of the upright photo."""

    box: FaceBox
    landmarks: list[list[float]] = Field(
        description="39 points as x and y.", examples=[[[95.1, 112.4], [104.0, 108.9]]]
    )
    quality: FaceQuality

    @classmethod
    def from_face(cls, face: Face) -> FoundFace:
        fields = {
            "box": {name: round(float(value), 1) for name, value in face.box._asdict().items()},
            "landmarks": face.landmarks.astype(float).round(1).tolist(),
            "quality": face.quality,
        }
        return cls.model_validate(fields, from_attributes=True)


class DetectedFace(FoundFace):
    index: int = Field(description="Send it as `face_index`.", examples=[0])


class Detection(BaseModel):
    faces: list[DetectedFace] = Field(description="Up to 100, the largest first.")

    def __bool__(self) -> bool:
        return bool(self.faces)


class Verification(BaseModel):
    match: bool
    score: Score
    threshold: Threshold
    fmr: Rate
    method: MethodName
    model: ModelName
    faces: dict[str, FoundFace] = Field(description="By the name of the field that showed each.")
    same_photo: bool | None = Field(
        description="Whether `image` is a copy of the reference or of an enrolled photo, even if "
        "cropped, rescaled or recompressed. Null for a template. Not a liveness check.",
        examples=[False],
    )
    metadata: Metadata | None = Field(description="The subject's, if it matches. Otherwise null.")

    def __bool__(self) -> bool:
        return self.match


class Embedding(BaseModel):
    embedding: list[float] = Field(examples=[[0.031, -0.112, 0.007]])
    probe_vector: list[float] | None = Field(
        description="Its inner product with a face's `reference_vector` is their score. Null for "
        "a method whose score is not an inner product.",
        examples=[[0.031, -0.112, -0.02, 1.0]],
    )
    reference_vector: list[float] | None = Field(
        description="Store it in a vector database.", examples=[[0.031, -0.112, 1.0, -0.02]]
    )
    template: str = Field(
        description="Opaque. Send it to /verify or /compare.",
        examples=["lark-plus.9f2c41d07ab3e655.kvPvPDBf5b0"],
    )
    method: MethodName
    model: ModelName
    face: FoundFace


class Comparison(BaseModel):
    scores: list[list[float]] = Field(
        description="A row per probe and a column per reference.", examples=[[[0.81, 0.04]]]
    )
    threshold: Threshold
    fmr: Rate
    method: MethodName
    model: ModelName

    def __bool__(self) -> bool:
        raise TypeError(
            "A Comparison has no truth value: test each of `scores` against `threshold`."
        )


class StoredFace(BaseModel):
    id: str = Field(examples=["5b0c7e2a9d4f4c1e8a63f0b1d2c4e597"])
    enrolled_at: datetime


class EnrolledFace(FoundFace, StoredFace):
    added: bool = Field(description="False where the subject already had this image.")


class SubjectSummary(BaseModel):
    subject: SubjectName
    face_count: int = Field(description="All the faces that the subject has.", examples=[2])
    metadata: Metadata
    expires_at: Expiry


class PossibleDuplicate(BaseModel):
    subject: SubjectName
    score: Score


class Enrolment(SubjectSummary):
    faces: list[EnrolledFace] = Field(description="One per image sent, in order.")
    possible_duplicates: list[PossibleDuplicate] | None = Field(
        description="Up to 10 other subjects of the collection that match a face sent, by the "
        "default method. Null if the search could not run, as during a template rebuild."
    )
    method: MethodName
    model: ModelName


class SkippedPhoto(BaseModel):
    path: Path
    code: str
    detail: str


class BulkEnrolment(BaseModel):
    added: int
    already_enrolled: int
    skipped: list[SkippedPhoto]


class Candidate(BaseModel):
    subject: SubjectName
    score: Score
    match: bool
    metadata: Metadata

    def __bool__(self) -> bool:
        return self.match


class Identification(BaseModel):
    candidates: list[Candidate] = Field(description="The most alike first.")
    threshold: float = Field(description="Holds `fmr` for the whole search.", examples=[0.62])
    fmr: Rate
    faces_searched: int = Field(examples=[120])
    method: MethodName
    model: ModelName
    face: FoundFace

    def __bool__(self) -> bool:
        """Whether any candidate is a match."""
        return any(self.candidates)


class RejectedFace(BaseModel):
    """A face of a group photo that fails the quality gate."""

    status: int = Field(examples=[422])
    code: str = Field(examples=["low_quality"])
    detail: str
    field: str | None
    reasons: list[str]
    face: FoundFace

    @classmethod
    def from_error(cls, error: LarkfaceError, face: Face) -> RejectedFace:
        fields = {name: getattr(error, name) for name in cls.model_fields if name != "face"}
        return cls(**fields, face=FoundFace.from_face(face))

    def __bool__(self) -> bool:
        return False


class GroupIdentification(BaseModel):
    results: list[Identification | RejectedFace] = Field(
        description="One per face, in the order of /detect. `fmr` holds for each face."
    )

    def __bool__(self) -> bool:
        raise TypeError("A GroupIdentification has no truth value: test each of `results`.")


class Subject(SubjectSummary):
    faces: list[StoredFace]


class SubjectPage(BaseModel):
    subjects: list[SubjectSummary]
    total: int = Field(description="The subjects on all pages.", examples=[1])
    next: str | None = Field(
        description="Send it as `after` for the next page. Null on the last.", examples=[None]
    )


class CollectionSummary(BaseModel):
    name: CollectionName
    subject_count: int = Field(examples=[60])
    face_count: int = Field(examples=[120])


class CollectionList(BaseModel):
    collections: list[CollectionSummary]


class AuditEvent(BaseModel, coerce_numbers_to_str=True):
    id: str = Field(
        description="Send it as `after` for later events.", examples=["1799330000000000"]
    )
    time: datetime
    key: str | None = Field(description="The name of the caller's key.", examples=["front-door"])
    action: str = Field(examples=["verify"])
    collection: CollectionName
    subject: SubjectName | None = Field(
        description="Its current id. Null if it was erased or was never enrolled."
    )
    outcome: str = Field(
        description="`ok`, `match`, `no_match`, or an error code.", examples=["match"]
    )
    score: Score | None
    threshold: Threshold | None
    model: ModelName | None
    request_id: str | None


class AuditPage(BaseModel):
    events: list[AuditEvent] = Field(description="The oldest first.")
    next: str | None = Field(
        description="Send it as `after` for the next page. Null on the last.", examples=[None]
    )


class ImportSummary(BaseModel):
    """Counts of the backup's faces."""

    added: int = 0
    already_enrolled: int = 0
    erased: int = Field(default=0, description="Skipped, since they were erased or have expired.")


class MethodInfo(BaseModel):
    name: MethodName
    summary: str
    default: bool
    default_fmr: float = Field(description="The `fmr` of a call that has none.", examples=[0.001])
    model: ModelName
    operating_points: list[OperatingPoint] = Field(
        description="The threshold and the measured false-non-match rate at each supported rate."
    )
    histogram: Histogram

    @classmethod
    def from_method(cls, method: Method, default: bool) -> MethodInfo:
        return cls(
            name=method.name,
            summary=method.summary,
            default=default,
            default_fmr=method.default_fmr,
            model=method.model,
            operating_points=method.calibration.points,
            histogram=method.calibration.histogram,
        )


class MethodList(BaseModel):
    methods: list[MethodInfo]
