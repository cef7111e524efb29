"""The templates of stored faces: cached by model, and rebuilt from the crops on demand."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import sqlalchemy as sql

from app.arrays import Floats
from app.errors import StorageUnavailable, UnknownSubject
from app.gallery.database import Database
from app.gallery.schema import IS_LIVE, face_crops, faces, subjects, templates
from app.matchers.method import Method

REBUILD_BATCH = 16

Embedder = Callable[[bytes, Method], Floats | None]
"""From a crop to its template, or to None where the models cannot use it."""


class Entry(NamedTuple):
    serial: int
    vector: bytes | None
    """None where this model has not seen the face, and empty where it cannot use it."""
    subject_serial: int
    subject: str = ""
    """Empty from `read_entries_after`, which is 1.5 times as fast without it."""


def _encode_vector(vector: Floats | None) -> bytes:
    return b"" if vector is None else vector.astype("<f4").tobytes()


def build_template_row(serial: int, method: Method, vector: Floats | None) -> dict[str, object]:
    return {
        "face": serial,
        "method": method.name,
        "model": method.model,
        "vector": _encode_vector(vector),
    }


def stack_vectors(entries: Sequence[Entry], method: Method) -> Floats:
    """A row for each entry that has a usable template."""
    buffer = bytearray().join(entry.vector for entry in entries if entry.vector)
    return np.frombuffer(buffer, "<f4").reshape(-1, method.matcher.template_size)


_ENTRIES = sql.select(faces.c.serial, templates.c.vector, faces.c.subject_serial).outerjoin(
    templates,
    (templates.c.face == faces.c.serial)
    & (templates.c.method == sql.bindparam("method"))
    & (templates.c.model == sql.bindparam("model")),
)
_NAMED_ENTRIES = _ENTRIES.add_columns(subjects.c.subject).join_from(faces, subjects)
_SUBJECT_ENTRIES = _NAMED_ENTRIES.where(
    subjects.c.collection == sql.bindparam("collection"),
    subjects.c.subject == sql.bindparam("subject"),
    IS_LIVE,
)
_LIVE_ENTRIES = _NAMED_ENTRIES.where(faces.c.serial.in_(sql.bindparam("serials")), IS_LIVE)
_ENTRIES_AFTER = (
    _ENTRIES.where(
        faces.c.collection == sql.bindparam("collection"), faces.c.serial > sql.bindparam("after")
    )
    .order_by(faces.c.serial)
    .limit(sql.bindparam("limit"))
)
_CROPS = face_crops.select().where(face_crops.c.face.in_(sql.bindparam("serials")))
INSERT_TEMPLATES = templates.insert()


class TemplateCache:
    def __init__(self, database: Database, embed: Embedder) -> None:
        self.database = database
        self._embed = embed

    def load_subject_entries(self, collection: str, subject: str, method: Method) -> list[Entry]:
        entries = self._read_entries(
            _SUBJECT_ENTRIES, method, collection=collection, subject=subject
        )
        if not (entries := self.fill_templates(entries, method)):
            raise UnknownSubject.from_id(subject)
        return entries

    def load_entries(self, serials: list[int], method: Method) -> list[Entry]:
        """The faces among `serials` that are neither deleted nor expired."""
        return self.fill_templates(
            self._read_entries(_LIVE_ENTRIES, method, serials=serials), method
        )

    def read_entries_after(
        self, collection: str, serial: int, limit: int, method: Method
    ) -> list[Entry]:
        """The next faces added to `collection`. Missing templates are not computed."""
        return self._read_entries(
            _ENTRIES_AFTER, method, collection=collection, after=serial, limit=limit
        )

    def read_crops(self, serials: list[int]) -> dict[int, bytes]:
        with self.database.connect() as connection:
            rows = connection.execute(_CROPS, {"serials": serials})
            return {row.face: row.image for row in rows}

    def fill_templates(self, entries: list[Entry], method: Method) -> list[Entry]:
        """Compute missing templates, and drop the entries of faces that were just deleted."""
        missing = [entry.serial for entry in entries if entry.vector is None]
        if not missing:
            return entries
        computed = {
            serial: self._embed(crop, method) for serial, crop in self.read_crops(missing).items()
        }
        # A full disk must not fail a verification.
        with suppress(StorageUnavailable):
            self._save_templates(computed, method)
        return [
            entry._replace(vector=_encode_vector(computed[entry.serial]))
            if entry.serial in computed
            else entry
            for entry in entries
            if entry.vector is not None or entry.serial in computed
        ]

    def rebuild_templates(self, method: Method, after: int = 0) -> Iterator[int]:
        """Compute missing templates of faces with a serial above `after`. Yields batch sizes."""
        query = _ENTRIES.where(templates.c.face.is_(None), faces.c.serial > after)
        serials = [entry.serial for entry in self._read_entries(query, method)]
        # A random order keeps concurrent workers from computing the same templates.
        random.shuffle(serials)
        for start in range(0, len(serials), REBUILD_BATCH):
            batch = query.where(faces.c.serial.in_(serials[start : start + REBUILD_BATCH]))
            yield len(self.fill_templates(self._read_entries(batch, method), method))

    def _read_entries(self, query: sql.Executable, method: Method, **values: object) -> list[Entry]:
        values |= {"method": method.name, "model": method.model}
        with self.database.connect() as connection:
            return [Entry(*row) for row in connection.execute(query, values).all()]

    def _save_templates(self, computed: dict[int, Floats | None], method: Method) -> None:
        with self.database.begin_write() as connection:
            query = sql.select(faces.c.serial).where(faces.c.serial.in_(computed))
            serials = connection.scalars(query).all()
            if serials:
                outdated = templates.c.face.in_(serials) & (templates.c.method == method.name)
                connection.execute(templates.delete().where(outdated))
                rows = [build_template_row(serial, method, computed[serial]) for serial in serials]
                connection.execute(INSERT_TEMPLATES, rows)
