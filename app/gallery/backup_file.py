"""The backup format: a ZIP file of face crops and a manifest, and what makes one valid.

Templates are left out, since they are rebuilt from the crops. Validation uses no model, so a
backup stays valid when a later model cannot use one of its faces.
"""

import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, Field, model_validator

from app.errors import InvalidRequest, LarkfaceError
from app.faces.crop import read_crop_box
from app.gallery.attributes import encode_metadata
from app.gallery.names import DEFAULT_COLLECTION, NAME_PATTERN, normalise_subject_id
from app.imaging.limits import MAX_BYTES
from app.imaging.photo import Photo

MANIFEST_NAME = "gallery.json"
# Bounds the manifest before it is decompressed. An exported face takes at most about 6 KB.
_MAX_MANIFEST_BYTES_PER_MEMBER = 10_000

# Tombstones have no members, but their digests are random and so compress by less than this.
_MAX_MANIFEST_COMPRESSION_RATIO = 20

_PrintableAscii = Annotated[str, Field(pattern="^[ -~]+$")]
_Digest = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
_UtcDatetime = Annotated[AwareDatetime, AfterValidator(lambda time: time.astimezone(UTC))]


class FaceEntry(BaseModel):
    id: _Digest
    enrolled_at: _UtcDatetime
    upload_digest: _PrintableAscii


class SubjectEntry(BaseModel):
    faces: list[FaceEntry]
    metadata: dict[str, Any] = {}
    expires_at: _UtcDatetime | None = None


class CollectionEntry(BaseModel):
    subjects: dict[str, SubjectEntry] = {}
    tombstones: dict[_Digest, _UtcDatetime] = {}


class Manifest(BaseModel):
    format: Literal[1, 2]
    template_keys: list[_PrintableAscii]
    collections: dict[Annotated[str, Field(pattern=NAME_PATTERN)], CollectionEntry]

    @model_validator(mode="before")
    @classmethod
    def _upgrade_format_1(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if fields["format"] != 1:
            return fields
        subjects = {name: {"faces": faces} for name, faces in fields["subjects"].items()}
        return fields | {"collections": {DEFAULT_COLLECTION: {"subjects": subjects}}}

    @property
    def face_count(self) -> int:
        return sum(
            len(subject.faces)
            for collection in self.collections.values()
            for subject in collection.subjects.values()
        )

    def get_member_name(self, collection: str, face: FaceEntry) -> str:
        directory = "portraits" if self.format == 1 else f"faces/{collection}"
        return f"{directory}/{face.id}.jpg"


class BackupReader:
    """Every method raises `InvalidRequest` for a file that `larkface export` did not write."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._translate_errors("its ZIP directory"):
            self._archive = zipfile.ZipFile(path)
        try:
            with self._translate_errors(MANIFEST_NAME):
                compressed_bytes = min(
                    self._archive.getinfo(MANIFEST_NAME).compress_size, path.stat().st_size
                )
                max_bytes = _MAX_MANIFEST_BYTES_PER_MEMBER * len(self._archive.filelist)
                max_bytes += _MAX_MANIFEST_COMPRESSION_RATIO * compressed_bytes
                content = self._read_member(MANIFEST_NAME, max_bytes)
                self.manifest = Manifest.model_validate_json(content)
        except InvalidRequest:
            self.close()
            raise

    def close(self) -> None:
        self._archive.close()

    def read_crop(self, collection: str, face: FaceEntry) -> bytes:
        member_name = self.manifest.get_member_name(collection, face)
        with self._translate_errors(member_name):
            return self._read_member(member_name, MAX_BYTES)

    def validate_collection(self, collection: str) -> None:
        """Check every id and all metadata, and decode every crop."""
        subjects = self.manifest.collections[collection].subjects
        faces = [face for subject in subjects.values() for face in subject.faces]
        with self._translate_errors(MANIFEST_NAME):
            _require_unique("subject", map(normalise_subject_id, subjects))
            _require_unique("face", (face.id for face in faces))
            for subject in subjects.values():
                encode_metadata(subject.metadata)
        for face in faces:
            crop = self.read_crop(collection, face)
            with self._translate_errors(self.manifest.get_member_name(collection, face)):
                Photo.from_bytes(crop)
                if read_crop_box(crop) is None:
                    raise InvalidRequest("It is not a stored face: it has no face box comment.")

    def _read_member(self, member_name: str, max_bytes: int) -> bytes:
        with self._archive.open(member_name) as member:
            content = member.read(max_bytes + 1)
        if len(content) > max_bytes:
            raise InvalidRequest(f"It is larger than {max_bytes} bytes.")
        return content

    @contextmanager
    def _translate_errors(self, part: str) -> Iterator[None]:
        try:
            yield
        except PermissionError:
            raise
        # On damaged input, zipfile and its decompressors raise about ten unrelated classes.
        except Exception as error:
            cause = f" {error.detail}" if isinstance(error, LarkfaceError) else ""
            raise InvalidRequest(
                f"{self._path} is damaged, or this version's `larkface export` did not write it: "
                f"{part} is missing or invalid.{cause}"
            ) from error


def _require_unique(kind: str, ids: Iterable[str]) -> None:
    for repeated_id, count in Counter(ids).most_common(1):
        if count > 1:
            raise InvalidRequest(f"It has the {kind} id {repeated_id!r} {count} times.")
