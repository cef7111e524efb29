"""A gallery: the collections of one database, with their audit log."""

from collections.abc import Collection as AnyCollection
from typing import Any

import sqlalchemy as sql

from app.gallery.attributes import read_metadata
from app.gallery.audit import AuditLog
from app.gallery.collection import Collection
from app.gallery.database import Database
from app.gallery.erasure import erase_expired_subjects
from app.gallery.names import check_name
from app.gallery.rows import BATCH_SUBJECTS, read_template_keys
from app.gallery.schema import IS_EXPIRED, IS_LIVE, faces, subjects
from app.results import CollectionList, CollectionSummary


class Gallery:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.audit = AuditLog(database)

    def close(self) -> None:
        self.audit.close()
        self.database.close()

    def get_collection(self, name: str) -> Collection:
        return Collection(self.database, self.audit, check_name(name))

    def list_collections(self, name: str | None = None) -> CollectionList:
        """Every collection that has a subject, or only the one called `name`."""
        query = (
            sql.select(
                subjects.c.collection.label("name"),
                sql.func.count(subjects.c.serial.distinct()).label("subject_count"),
                sql.func.count().label("face_count"),
            )
            .select_from(subjects.join(faces))
            .where(IS_LIVE)
            .group_by(subjects.c.collection)
            .order_by(subjects.c.collection)
        )
        if name is not None:
            query = query.where(subjects.c.collection == check_name(name))
        with self.database.connect() as connection:
            rows = connection.execute(query).all()
        return CollectionList(collections=[CollectionSummary(**row._asdict()) for row in rows])

    def read_metadata(self, subject_serials: AnyCollection[int]) -> dict[int, dict[str, Any]]:
        with self.database.connect() as connection:
            return read_metadata(connection, subject_serials)

    def list_template_keys(self) -> list[str]:
        with self.database.connect() as connection:
            return read_template_keys(connection)

    def erase_expired_subjects(self) -> None:
        """In batches, so that no transaction blocks other writes for long."""
        query = sql.select(subjects.c.collection).where(IS_EXPIRED).limit(1)
        while True:
            with self.database.connect() as connection:
                name = connection.scalar(query)
            if name is None:
                break
            with self.database.begin_write() as connection:
                erase_expired_subjects(connection, self.audit, name, limit=BATCH_SUBJECTS)
        self.database.erase_deleted_rows()
