"""The routes that take images or templates. A handler's name is its OpenAPI operation id."""

import base64
from dataclasses import asdict
from typing import Annotated, Self

from fastapi import APIRouter
from pydantic import BaseModel, Field

from app import errors
from app.api import requests
from app.api.document import IMAGE_ERRORS
from app.api.images import decode_image_field
from app.api.problems import Problem
from app.api.routing import add_compute_route
from app.gallery.keys import Role
from app.results import (
    Comparison,
    Detection,
    Embedding,
    Enrolment,
    FoundFace,
    GroupIdentification,
    Identification,
    RejectedFace,
    Verification,
)
from app.scheduling import SLOW_LANE, enter_lane, schedule_step
from app.service import Service

LARGE_COMPARISON_PAIRS = 10_000

router = APIRouter()
Png = Annotated[str, Field(description="A PNG file as base64.", examples=["iVBORw0KGgo..."])]


class EmbeddingBatch(BaseModel):
    results: list[Embedding | Problem] = Field(description="One per image, in order.")


class FaceProblem(Problem):
    face: FoundFace

    @classmethod
    def replace_rejection(cls, result: Identification | RejectedFace) -> Identification | Self:
        if isinstance(result, Identification):
            return result
        problem = Problem.from_status(result.status, result.code, result.detail)
        return cls(**dict(problem) | dict(result))


class GroupResults(BaseModel):
    results: list[Identification | FaceProblem] = Field(
        description="With `face=all`: one per face, in the order of /detect."
    )


class Explanation(BaseModel):
    probe_face: Png
    reference_face: Png
    probe_lark: Png
    reference_lark: Png
    agreement: Png


@add_compute_route(router, "/detect", Role.VERIFY, errors.UnsupportedImage)
def detect(service: Service, body: requests.DetectRequest) -> Detection:
    """List up to 100 faces, largest first, including those that fail the quality gate."""
    return service.detect(decode_image_field(body.image))


@add_compute_route(
    router, "/verify", Role.VERIFY, *IMAGE_ERRORS, errors.UnknownSubject, errors.StaleTemplate
)
def verify(service: Service, body: requests.VerifyRequest) -> Verification:
    """Compare the face in `image` with a reference image, a subject or a template."""
    reference = None if body.reference is None else decode_image_field(body.reference, "reference")
    return service.verify(decode_image_field(body.image), reference, **body.options)


@add_compute_route(router, "/embed", Role.IDENTIFY, *IMAGE_ERRORS)
def embed(service: Service, body: requests.EmbedRequest) -> Embedding:
    """Compute a template for the caller to keep. Nothing is stored."""
    return service.embed(decode_image_field(body.image), **body.options)


@add_compute_route(router, "/embed/batch", Role.IDENTIFY)
def embed_batch(service: Service, body: requests.EmbedBatchRequest) -> EmbeddingBatch:
    """Compute a template per image. A rejected image has a problem document at its index."""
    results = service.embed_batch(body.image, read_image=decode_image_field, **body.options)
    return EmbeddingBatch(results=[Problem.replace_error(result) for result in results])


@add_compute_route(router, "/compare", Role.VERIFY, errors.StaleTemplate)
def compare(service: Service, body: requests.CompareRequest) -> Comparison:
    """Score every probe template against every reference. The threshold is for one pair."""
    with schedule_step():
        if len(body.probes) * len(body.references) > LARGE_COMPARISON_PAIRS:
            enter_lane(SLOW_LANE)
        return service.compare(**body.options)


@add_compute_route(router, "/explain", Role.IDENTIFY, *IMAGE_ERRORS)
def explain(service: Service, body: requests.ExplainRequest) -> Explanation:
    """Render two aligned faces, their LARK maps, and their local similarity."""
    images = decode_image_field(body.image), decode_image_field(body.reference, "reference")
    options = body.model_dump(include={"face", "face_index", "reference_face_index"})
    files = asdict(service.explain(*images, **options))
    return Explanation(**{name: base64.b64encode(png).decode() for name, png in files.items()})


@add_compute_route(
    router, "/enroll", Role.ENROLL, *IMAGE_ERRORS, errors.DifferentPerson, status=201, tag="gallery"
)
def enroll(service: Service, body: requests.EnrollRequest) -> Enrolment:
    """Store a subject's faces: all the images or none. A repeated image adds nothing."""
    # `pop` frees each base64 string as soon as it is decoded.
    images = [decode_image_field(body.image.pop(0)) for _ in range(len(body.image))]
    return service.enroll(images=images, **body.options)


@add_compute_route(router, "/identify", Role.IDENTIFY, *IMAGE_ERRORS, tag="gallery")
def identify(service: Service, body: requests.IdentifyRequest) -> Identification | GroupResults:
    """Search all subjects. `fmr` holds for the whole search, so the threshold rises with it."""
    result = service.identify(decode_image_field(body.image), **body.options)
    if isinstance(result, GroupIdentification):
        return GroupResults(
            results=[FaceProblem.replace_rejection(entry) for entry in result.results]
        )
    return result
