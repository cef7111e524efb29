"""The entry point: from a photo to its faces, at a scale that suits every method."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import cv2

from app.arrays import Pixels
from app.errors import FaceLocation, InvalidRequest, MultipleFaces, NoFace
from app.faces.candidate import Candidate
from app.faces.crop import read_crop_box
from app.faces.detector import Detector
from app.faces.face import Face, FaceChoice
from app.faces.landmarks import Landmarker
from app.faces.listing import generate_face_stages
from app.faces.pose import build_face, fit_pose
from app.faces.scan import Scan
from app.faces.search import find_best_candidate, select_original
from app.imaging.photo import Photo, open_photo

MIN_PHOTO_SIDE = 16


class FaceFinder:
    """Thread-safe. It measures quality, and leaves the gate to `require_usable`.

    A method that takes an image file raises TooLarge or UnsupportedImage if it cannot be decoded.
    """

    def __init__(self, model_dir: Path) -> None:
        # Callers process photos in parallel, so OpenCV's threads would oversubscribe the cores.
        cv2.setNumThreads(1)
        self._detector = Detector(model_dir)
        self._landmarker = Landmarker(model_dir)

    def detect_faces(self, image: bytes) -> list[Face]:
        """Up to 100 faces, largest first. The same file always gives the same list."""
        with open_photo(image) as photo:
            try:
                return list(self._generate_faces(photo))
            except NoFace:
                return []

    def find(
        self, image: bytes, choice: FaceChoice = FaceChoice.AUTO, index: int | None = None
    ) -> Face:
        """The entry `index` of `detect_faces`, or else the face that `choice` selects.

        Raises NoFace, MultipleFaces, and InvalidRequest for ALL or an `index` out of range.
        """
        with open_photo(image) as photo:
            if index is None:
                return self._select_face(photo, FaceChoice(choice))
            face_count = 0
            for face_count, face in enumerate(self._generate_faces(photo), 1):
                if face_count - 1 == index:
                    return face
        raise InvalidRequest(f"The face index is {index}, but must be 0 to {face_count - 1}.")

    def find_in(self, pixels: Pixels, choice: FaceChoice = FaceChoice.AUTO) -> Face:
        """`find`, for a decoded photo."""
        return self._select_face(Photo.from_pixels(pixels), FaceChoice(choice))

    def find_in_crop(self, data: bytes) -> Face:
        """The face in a file from `encode_face_crop`, whose stored box replaces detection."""
        box = read_crop_box(data)
        if box is None:
            return self.find(data, FaceChoice.CENTER)
        photo = Photo.from_bytes(data)
        return build_face(photo, fit_pose(photo, self._landmarker, box, angle=0, step=1))

    def _select_face(self, photo: Photo, choice: FaceChoice) -> Face:
        if choice is FaceChoice.ALL:
            raise InvalidRequest("`face` can be `all` only in an identification.", "face")
        scan, best = self._search_photo(photo, choice)
        if selected := select_original(scan, best) if choice is FaceChoice.AUTO else best:
            return selected.build_face()
        faces = next(generate_face_stages(scan, best))
        raise MultipleFaces(
            "The photo shows several faces of similar size. Crop it to one person, "
            "set `face` to `largest` or `center`, or give a face's index.",
            faces=[FaceLocation(index, *face.box) for index, face in enumerate(faces)],
        )

    def _generate_faces(self, photo: Photo) -> Iterator[Face]:
        # The steps of `_select_face`, in its order, so that both give identical faces.
        scan, best = self._search_photo(photo, FaceChoice.AUTO)
        return chain.from_iterable(generate_face_stages(scan, select_original(scan, best) or best))

    def _search_photo(self, photo: Photo, choice: FaceChoice) -> tuple[Scan, Candidate]:
        _, _, width, height = photo.frame
        if min(width, height) < MIN_PHOTO_SIDE:
            raise NoFace(f"The image is only {width:.0f} x {height:.0f} pixels.")
        scan = Scan(photo, self._detector, self._landmarker)
        if best := find_best_candidate(scan, choice):
            return scan, best
        raise NoFace("No face was found in the photo.")
