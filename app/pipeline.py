"""The steps from an image to a template, with the quality gate and stage timing."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from app.arrays import Floats
from app.errors import InvalidRequest, LarkfaceError, attach_error_field
from app.faces.face import Face, FaceChoice
from app.faces.quality import require_usable
from app.imaging.source import ImageSource, read_image_source
from app.matchers.method import Method
from app.model_store.loading import Models

StageObserver = Callable[[str, float], None]
"""Receives the name of each stage and its duration in seconds."""


class FacePipeline:
    def __init__(self, models: Models, observe: StageObserver) -> None:
        self.models = models
        self._observe = observe

    def detect_faces(self, image: ImageSource) -> list[Face]:
        """Not gated: pass each face to `require_usable` before embedding it."""
        with attach_error_field("image"), self.time_stage("find"):
            return self.models.finder.detect_faces(read_image_source(image))

    def find_usable_face(
        self,
        image: ImageSource,
        choice: FaceChoice,
        index: int | None = None,
        field: str = "image",
        enrolling: bool = False,
    ) -> Face:
        """The face at `index`, or else the one that `choice` selects, if it passes the gate."""
        if index is not None and choice == FaceChoice.ALL:
            raise InvalidRequest("`face` cannot be `all` together with a face index.", "face")
        with attach_error_field(field), self.time_stage("find"):
            content = read_image_source(image)
            try:
                face = self.models.finder.find(content, choice, index)
            except InvalidRequest as error:
                if index is not None:
                    error.field = "face_index" if field == "image" else f"{field}_face_index"
                raise
            require_usable(face, enrolling)
        return face

    def find_usable_crop_face(self, crop: bytes) -> Face:
        with attach_error_field("image"):
            face = self.models.finder.find_in_crop(crop)
            require_usable(face)
        return face

    def embed_face(self, face: Face, method: Method) -> Floats:
        with self.time_stage("embed"):
            return method.matcher.embed(face)

    def embed_crop(self, crop: bytes, method: Method) -> Floats | None:
        """None if the current models reject the stored crop."""
        try:
            return self.embed_face(self.find_usable_crop_face(crop), method)
        except LarkfaceError:
            return None

    @contextmanager
    def time_stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self._observe(name, time.perf_counter() - start)
