"""Importing a backup file. An import only adds, and skips what the gallery has erased."""

from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import batched
from pathlib import Path

import sqlalchemy as sql

from app.errors import InvalidRequest
from app.gallery.attributes import SubjectAttributes
from app.gallery.backup_file import BackupReader, Manifest, SubjectEntry
from app.gallery.erasure import (
    compute_subject_digest,
    erase_expired_subjects,
    read_tombstones,
    write_tombstones,
)
from app.gallery.names import check_name, normalise_subject_id
from app.gallery.rows import (
    BATCH_SUBJECTS,
    MAX_FACES_PER_SUBJECT,
    FaceRecord,
    Row,
    insert_faces,
    read_faces,
    read_subject_serials,
    read_template_keys,
)
from app.gallery.schema import faces, subjects, template_keys
from app.gallery.store import Gallery
from app.results import ImportSummary


@dataclass(frozen=True)
class ImportOptions:
    collection: str | None = None
    """The destination of a backup of one collection, or the one to take from several."""
    merge: bool = False
    allow_excess_faces: bool = False
    restore_erased: bool = False


def import_gallery(
    gallery: Gallery, path: Path, options: ImportOptions | None = None
) -> ImportSummary:
    """Add the backup's faces that the gallery lacks, in one transaction: all of them or none."""
    options, summary = options or ImportOptions(), ImportSummary()
    with closing(BackupReader(path)) as backup:
        targets = _map_collections(backup.manifest, options.collection)
        for source in targets:
            backup.validate_collection(source)
        with (
            gallery.audit.record_operations("import", targets.values()) as events,
            gallery.database.begin_write() as connection,
        ):
            keys = _add_template_keys(connection, backup.manifest.template_keys)
            for source, target in targets.items():
                erase_expired_subjects(connection, gallery.audit, target)
                importer = _Importer(connection, backup, source, target, keys, options, summary)
                importer.import_collection()
            for event in events:
                gallery.audit.insert_events(connection, event)
    return summary


def _map_collections(manifest: Manifest, collection: str | None) -> dict[str, str]:
    """The gallery's collection for each collection of the backup that is imported."""
    names = list(manifest.collections)
    if collection is None:
        return {name: name for name in names}
    if check_name(collection) in names:
        return {collection: collection}
    if len(names) > 1:
        raise InvalidRequest(
            f"The backup has {len(names)} collections, and none is named {collection!r}.",
            "collection",
        )
    return dict.fromkeys(names, collection)


def _add_template_keys(connection: sql.Connection, keys: list[str]) -> list[str]:
    """Accept the templates and tombstones of the exported gallery. Returns all keys."""
    known_keys = read_template_keys(connection)
    for key in keys:
        if key not in known_keys:
            connection.execute(template_keys.insert().values(serial=len(known_keys), key=key))
            known_keys.append(key)
    return known_keys


@dataclass(frozen=True)
class _Importer:
    connection: sql.Connection
    backup: BackupReader
    source: str
    target: str
    template_keys: list[str]
    options: ImportOptions
    summary: ImportSummary

    def import_collection(self) -> None:
        collection = self.backup.manifest.collections[self.source]
        for batch in batched(collection.subjects.items(), BATCH_SUBJECTS, strict=False):
            self._import_batch({normalise_subject_id(n): e for n, e in batch if e.faces})
        # Last, since a subject of the backup may have been restored or re-enrolled since.
        write_tombstones(self.connection, self.target, collection.tombstones)

    def _import_batch(self, entries: Mapping[str, SubjectEntry]) -> None:
        face_ids = [face.id for entry in entries.values() for face in entry.faces]
        query = sql.select(faces, subjects.c.subject).join(subjects)
        query = query.where(faces.c.collection == self.target, faces.c.id.in_(face_ids))
        rows_by_id = {row.id: row for row in self.connection.execute(query)}
        names = {*entries, *(row.subject for row in rows_by_id.values())}
        stored_digests: dict[str, set[str]] = {}
        face_counts: Counter[str] = Counter()
        for row in read_faces(self.connection, self.target, *names):
            stored_digests.setdefault(row.subject, set()).add(row.portrait_digest)
            face_counts[row.subject] += 1
        digests = face_ids + [digest for name in entries for digest in self._compute_digests(name)]
        erased_at = (
            {}
            if self.options.restore_erased
            else read_tombstones(self.connection, self.target, digests)
        )
        records = [
            record
            for name, entry in entries.items()
            for record in self._select_records(name, entry, rows_by_id, stored_digests, erased_at)
        ]
        added_counts = Counter(record.subject for record in records)
        for name, added_count in added_counts.items():
            self._check_face_count(name, face_counts[name] + added_count)
        self.summary.added += len(insert_faces(self.connection, records, self.target))
        # A subject that the gallery already has keeps its own metadata and expiry.
        created = added_counts.keys() - stored_digests.keys()
        for name, serial in read_subject_serials(self.connection, self.target, created).items():
            entry = entries[name]
            attributes = SubjectAttributes(entry.metadata or ..., entry.expires_at or ...)
            attributes.write_values(self.connection, serial)

    def _select_records(
        self,
        name: str,
        entry: SubjectEntry,
        rows_by_id: Mapping[str, Row],
        stored_digests: Mapping[str, set[str]],
        erased_at: Mapping[str, datetime],
    ) -> list[FaceRecord]:
        """The faces of one subject of the backup that must be inserted."""
        records = [
            FaceRecord(name, self.backup.read_crop(self.source, face), **dict(face))
            for face in entry.faces
        ]
        # Face ids follow the subject through a rename or a merge.
        owners = {_get_owner(rows_by_id[r.id], r) for r in records if r.id in rows_by_id}
        owner = name if name in owners else min(owners, default=name)
        digests = stored_digests.get(owner, set())
        if not owners and digests.isdisjoint(record.portrait_digest for record in records):
            if self._is_erased(name, entry, erased_at):
                self.summary.erased += len(records)
                return []
            # Two galleries can each have a "john". Once merged, either person would match.
            if digests and not self.options.merge:
                raise InvalidRequest(
                    f"The gallery already has a subject {name!r}, with other faces than the "
                    "backup's. If equal ids are the same people, add --merge."
                )
        missing = [
            r for r in records if r.id not in rows_by_id and r.portrait_digest not in digests
        ]
        selected = [replace(r, subject=owner) for r in missing if r.id not in erased_at]
        self.summary.already_enrolled += len(records) - len(missing)
        self.summary.erased += len(missing) - len(selected)
        return selected

    def _is_erased(self, name: str, entry: SubjectEntry, erased_at: Mapping[str, datetime]) -> bool:
        """For a subject of which the gallery has no face."""
        if entry.expires_at is not None and entry.expires_at <= datetime.now(UTC):
            return True
        # The id's tombstone covers a backup of another gallery, whose face ids differ.
        first_enrolled_at = min(face.enrolled_at for face in entry.faces)
        return any(face.id in erased_at for face in entry.faces) or any(
            digest in erased_at and first_enrolled_at < erased_at[digest]
            for digest in self._compute_digests(name)
        )

    def _compute_digests(self, name: str) -> list[str]:
        return [compute_subject_digest(key, name) for key in self.template_keys]

    def _check_face_count(self, name: str, face_count: int) -> None:
        if face_count > MAX_FACES_PER_SUBJECT and not self.options.allow_excess_faces:
            raise InvalidRequest(
                f"The subject {name!r} would have {face_count} faces, and the limit is "
                f"{MAX_FACES_PER_SUBJECT}. To import them and then delete some, add "
                "--allow-excess-faces."
            )


def _get_owner(row: Row, record: FaceRecord) -> str:
    if row.portrait_digest != record.portrait_digest:
        raise InvalidRequest(
            f"The backup's face id {row.id} belongs to another face of the gallery, in the "
            f"subject {row.subject!r}."
        )
    return str(row.subject)
