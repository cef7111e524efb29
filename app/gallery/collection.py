"""The subjects of one collection. Every change commits together with its audit event."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sql

from app.arrays import Floats
from app.errors import (
    InvalidRequest,
    SubjectExists,
    UnknownCollection,
    UnknownFace,
    UnknownSubject,
)
from app.gallery.attributes import SubjectAttributes, read_metadata
from app.gallery.audit import AuditLog, PendingEvent
from app.gallery.database import Database
from app.gallery.erasure import erase_expired_subjects, erase_faces, erase_subjects, mark_id_removed
from app.gallery.names import (
    MAX_SUBJECT_LENGTH,
    check_limit,
    check_new_subject_id,
    fold_text,
    normalise_subject_id,
)
from app.gallery.rows import MAX_FACES_PER_SUBJECT, FaceRecord, Row, insert_faces, read_faces
from app.gallery.schema import (
    IS_EXPIRED,
    IS_LIVE,
    audit_events,
    face_crops,
    faces,
    subjects,
)
from app.gallery.templates import INSERT_TEMPLATES, build_template_row
from app.matchers.method import Method
from app.results import StoredFace, Subject, SubjectPage, SubjectSummary

_EXPIRED_SUBJECT = sql.select(subjects.c.serial).where(
    subjects.c.collection == sql.bindparam("collection"),
    subjects.c.subject == sql.bindparam("subject"),
    IS_EXPIRED,
)

MergeCheck = Callable[[str, str], set[int]]
"""Raises unless a source subject may join a target. Returns the serials of the faces compared."""


class StaleIdentityCheckError(Exception):
    """The subject's faces are not those that the identity check compared."""


@dataclass(frozen=True)
class Collection:
    database: Database
    audit: AuditLog
    name: str

    def add_faces(
        self,
        event: PendingEvent,
        records: Sequence[FaceRecord],
        vectors: Sequence[tuple[Method, Floats]],
        attributes: SubjectAttributes,
        compared_serials: Sequence[int] | None,
    ) -> tuple[list[StoredFace], Subject]:
        """Add the faces of one subject, all or none. Returns the stored face for each record.

        `vectors` has a row per record for each method. `compared_serials` are the faces that the
        identity check used, or None for a forced enrolment.
        """
        subject = records[0].subject
        with self.database.begin_write() as connection:
            rows = self._read_faces_or_free_id(connection, subject)
            is_checked = compared_serials is None or any(r.serial in compared_serials for r in rows)
            if rows and not is_checked:
                raise StaleIdentityCheckError
            if rows and compared_serials is not None:
                attributes.check_expiry_not_earlier(rows[0].expires_at)
            stored_faces, new_indices = _deduplicate_records(rows, records)
            if new_indices:
                _check_face_count(len(rows), len(new_indices), "image")
                serials = insert_faces(connection, [records[i] for i in new_indices], self.name)
                template_rows = [
                    build_template_row(serial, method, vector)
                    for method, matrix in vectors
                    for serial, vector in zip(serials, matrix[new_indices], strict=True)
                ]
                connection.execute(INSERT_TEMPLATES, template_rows)
            event.subject_serial = rows[0].subject_serial if rows else serials[0]
            attributes.write_values(connection, event.subject_serial)
            result = self._read_subject(connection, subject)
            self.audit.insert_events(connection, event)
        return stored_faces, result

    def get_subject(self, subject: str) -> Subject:
        with (
            self.audit.record_operation("get_subject", self.name, subject),
            self.database.connect() as connection,
        ):
            return self._read_subject(connection, normalise_subject_id(subject))

    def get_face_image(self, subject: str, face_id: str) -> bytes:
        with (
            self.audit.record_operation("get_face_image", self.name, subject),
            self.database.connect(snapshot=True) as connection,
        ):
            rows = self._require_faces(connection, normalise_subject_id(subject))
            is_face = face_crops.c.face == _select_face(rows, face_id).serial
            query = sql.select(face_crops.c.image).where(is_face)
            return bytes(connection.execute(query).scalar_one())

    def list_subjects(
        self, after: str | None, limit: int, search: str | None = None
    ) -> SubjectPage:
        with (
            self.audit.record_operation("list_subjects", self.name),
            self.database.connect(snapshot=True) as connection,
        ):
            after = normalise_subject_id(after, "after") if after else ""
            names, total = self._find_ids(connection, after, check_limit(limit) + 1, search)
            rows_by_name: dict[str, list[Row]] = {}
            for row in read_faces(connection, self.name, *names[:limit]):
                rows_by_name.setdefault(row.subject, []).append(row)
            metadata = read_metadata(
                connection, [rows[0].subject_serial for rows in rows_by_name.values()]
            )
        summaries = [_summarise_subject(rows_by_name[n], metadata) for n in sorted(rows_by_name)]
        cursor = names[limit - 1] if len(names) > limit else None
        return SubjectPage(subjects=summaries, total=total, next=cursor)

    def update_subject(
        self,
        subject: str,
        new_subject: str | None,
        attributes: SubjectAttributes,
        merge: bool,
        check_merge: MergeCheck | None,
    ) -> Subject:
        """`check_merge` is None where the identity check is overridden."""
        action = "update" if new_subject is None else "merge" if merge else "rename"
        with self.audit.record_operation(action, self.name, subject) as event:
            source = normalise_subject_id(subject)
            target = source if new_subject is None else normalise_subject_id(new_subject)
            attributes.validate_values()
            compared_serials: set[int] = set()
            while True:
                with self.database.begin_write() as connection:
                    rows = self._require_faces(connection, source)
                    target_rows = []
                    if target != source:
                        target_rows = self._read_faces_or_free_id(connection, target)
                    if target_rows and not merge:
                        raise SubjectExists(
                            f"The subject {target!r} exists. To combine the two, set `merge`.",
                            "subject",
                        )
                    is_checked = compared_serials == {row.serial for row in rows + target_rows}
                    if not target_rows or check_merge is None or is_checked:
                        serial = self._move_faces(connection, rows, target, target_rows)
                        attributes.write_values(connection, serial)
                        result = self._read_subject(connection, target)
                        event.subject_serial = serial
                        self.audit.insert_events(connection, event)
                        break
                # Outside the transaction, since it may compute and store templates.
                compared_serials = check_merge(source, target)
            self.database.erase_deleted_rows()
        return result

    def delete_faces(self, subject: str, face_id: str | None = None) -> None:
        """Erase one face of `subject`, or all of them."""
        action = "delete" if face_id is None else "delete_face"
        with self.audit.record_operation(action, self.name, subject) as event:
            subject = normalise_subject_id(subject)
            with self.database.begin_write() as connection:
                self._erase_if_expired(connection, subject)
                rows = read_faces(connection, self.name, subject)
                selected = [row for row in rows if face_id in (None, row.id)]
                if selected:
                    event.subject_serial = rows[0].subject_serial
                    if len(selected) < len(rows):
                        erase_faces(connection, self.name, selected)
                    else:
                        erase_subjects(connection, self.name, subjects.c.subject == subject)
                    self.audit.insert_events(connection, event)
            # Also when nothing was found: this may be the retry of a deletion that failed here.
            self.database.erase_deleted_rows()
            if not rows:
                raise UnknownSubject.from_id(subject)
            if face_id is not None:
                _select_face(rows, face_id)

    def delete_subjects(self) -> None:
        """Erase every subject. The collection's audit events and keys remain."""
        with self.audit.record_operation("delete_collection", self.name) as event:
            with self.database.begin_write() as connection:
                if count := erase_subjects(connection, self.name):
                    self.audit.insert_events(connection, event)
            self.database.erase_deleted_rows()
            if not count:
                raise UnknownCollection.from_name(self.name)

    def _require_faces(self, connection: sql.Connection, subject: str) -> list[Row]:
        if not (rows := read_faces(connection, self.name, subject)):
            raise UnknownSubject.from_id(subject)
        return rows

    def _read_subject(self, connection: sql.Connection, subject: str) -> Subject:
        rows = self._require_faces(connection, subject)
        summary = _summarise_subject(rows, read_metadata(connection, [rows[0].subject_serial]))
        return Subject(**dict(summary), faces=list(map(_describe_face, rows)))

    def _erase_if_expired(self, connection: sql.Connection, subject: str) -> None:
        if connection.scalar(_EXPIRED_SUBJECT, {"collection": self.name, "subject": subject}):
            erase_expired_subjects(connection, self.audit, self.name, subjects.c.subject == subject)

    def _read_faces_or_free_id(self, connection: sql.Connection, subject: str) -> list[Row]:
        """If `subject` has no faces, validate it as a new id and erase any expired holder."""
        if not (rows := read_faces(connection, self.name, subject)):
            check_new_subject_id(subject)
            self._erase_if_expired(connection, subject)
        return rows

    def _find_ids(
        self, connection: sql.Connection, after: str, limit: int, search: str | None
    ) -> tuple[Sequence[str], int]:
        """A page of the ids that contain `search`, and their number on all pages."""
        ids = sql.select(subjects.c.subject).where(subjects.c.collection == self.name, IS_LIVE)
        if not search:
            page = ids.where(subjects.c.subject > after).order_by(subjects.c.subject).limit(limit)
            total = connection.scalar(sql.select(sql.func.count()).select_from(ids.subquery()))
            return connection.scalars(page).all(), total or 0
        if len(search) > 4 * MAX_SUBJECT_LENGTH:
            raise InvalidRequest("`search` is longer than any subject id.", "search")
        # In Python, since neither database folds accents without an extension.
        substring = fold_text(search)
        matches = sorted(name for name in connection.scalars(ids) if substring in fold_text(name))
        return [name for name in matches if name > after][:limit], len(matches)

    def _move_faces(
        self, connection: sql.Connection, rows: list[Row], target: str, target_rows: list[Row]
    ) -> int:
        """Rename the subject of `rows` to `target`, or merge it. Returns the target's serial."""
        source_serial: int = rows[0].subject_serial
        if rows[0].subject == target:
            return source_serial
        mark_id_removed(connection)
        is_source = subjects.c.serial == source_serial
        if not target_rows:
            connection.execute(subjects.update().where(is_source).values(subject=target))
            return source_serial
        target_serial: int = target_rows[0].subject_serial
        digests = {digest for row in target_rows for digest in _get_digests(row)}
        duplicates = [row for row in rows if not digests.isdisjoint(_get_digests(row))]
        _check_face_count(len(target_rows), len(rows) - len(duplicates), "subject")
        erase_faces(connection, self.name, duplicates)
        for table in (faces, audit_events):
            update = table.update().where(table.c.subject_serial == source_serial)
            connection.execute(update.values(subject_serial=target_serial))
        connection.execute(subjects.delete().where(is_source))
        return target_serial


def _get_digests(face: Row | FaceRecord) -> tuple[str, str]:
    return face.upload_digest, face.portrait_digest


def _describe_face(face: Row | FaceRecord) -> StoredFace:
    return StoredFace(id=face.id, enrolled_at=face.enrolled_at)


def _summarise_subject(
    rows: list[Row], metadata: Mapping[int, dict[str, object]]
) -> SubjectSummary:
    return SubjectSummary(
        subject=rows[0].subject,
        face_count=len(rows),
        metadata=metadata[rows[0].subject_serial],
        expires_at=rows[0].expires_at,
    )


def _select_face(rows: list[Row], face_id: str) -> Row:
    for row in rows:
        if row.id == face_id:
            return row
    raise UnknownFace(f"{rows[0].subject!r} has no face with that id.", field="id")


def _deduplicate_records(
    rows: list[Row], records: Sequence[FaceRecord]
) -> tuple[list[StoredFace], list[int]]:
    """The stored face for each record, and the indices of the records that are new."""
    known = {digest: _describe_face(row) for row in rows for digest in _get_digests(row)}
    stored_faces, new_indices = [], []
    for index, record in enumerate(records):
        face = known.get(record.upload_digest) or known.get(record.portrait_digest)
        if face is None:
            face = _describe_face(record)
            known |= dict.fromkeys(_get_digests(record), face)
            new_indices.append(index)
        stored_faces.append(face)
    return stored_faces, new_indices


def _check_face_count(stored_count: int, added_count: int, field: str) -> None:
    if added_count and stored_count + added_count > MAX_FACES_PER_SUBJECT:
        raise InvalidRequest(
            f"A subject can have {MAX_FACES_PER_SUBJECT} faces, and this one would have "
            f"{stored_count + added_count}. Delete some first.",
            field,
        )
