"""A gallery of synthetic faces. A crop ends with its own template, so no model is needed."""

import hashlib
import io
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from app.arrays import normalise_rows
from app.gallery.attributes import SubjectAttributes
from app.gallery.database import Database
from app.gallery.rows import FaceRecord
from app.gallery.schema import subjects
from app.gallery.search import Searcher
from app.gallery.store import Gallery
from app.gallery.templates import TemplateCache
from app.matchers.method import Method
from app.matchers.scoring.cohort import compute_offset_scores

TEMPLATE_SIZE = 260


class Replica:
    """One process's view of one collection of a database."""

    def __init__(self, url, model="old", collection="default"):
        self.database = Database(url)
        matcher = SimpleNamespace(template_size=TEMPLATE_SIZE, compute_scores=compute_offset_scores)
        self.method = Method("lark-plus", "", model, lambda: matcher, None)
        self.gallery = Gallery(self.database)
        self.collection = self.gallery.get_collection(collection)
        self.cache = TemplateCache(self.database, self.embed_crop)
        self.searcher = Searcher(self.cache, self.method)
        self.embed_count = 0
        self.unusable = set()

    def close(self):
        self.gallery.close()

    @staticmethod
    def make_vector(seed):
        """A random unit vector, followed by a score offset of 0."""
        direction = np.random.default_rng(seed).standard_normal(TEMPLATE_SIZE - 1, np.float32)
        return np.append(normalise_rows(direction), np.float32(0))

    @staticmethod
    def encode_jpeg(comment=b"face at 8 8 48 48;"):
        """By default a valid stored crop, though it shows no face."""
        Image.new("RGB", (64, 64), "grey").save(file := io.BytesIO(), "JPEG", comment=comment)
        return file.getvalue()

    def embed_crop(self, crop, method):
        self.embed_count += 1
        suffix = crop[-4 * TEMPLATE_SIZE :]
        return None if suffix in self.unusable else np.frombuffer(suffix, np.float32)

    def add_records(self, records, vectors, compared_serials=None, **attributes):
        """Returns the stored faces and the subject's face count."""
        with self.gallery.audit.record_operation("enroll", self.collection.name) as event:
            stored_faces, subject = self.collection.add_faces(
                event,
                records,
                [(self.method, vectors)],
                SubjectAttributes(**attributes),
                compared_serials,
            )
        return stored_faces, subject.face_count

    def add_faces(self, subject, *seeds, **options):
        vectors, jpeg = np.stack([self.make_vector(seed) for seed in seeds]), self.encode_jpeg()
        records = [
            FaceRecord(subject, jpeg + vector.tobytes(), hashlib.sha256(vector).hexdigest())
            for vector in vectors
        ]
        return self.add_records(records, vectors, **options)

    def update_subject(self, subject, new_subject=None, merge=False, check=None, **attributes):
        attributes = SubjectAttributes(**attributes)
        return self.collection.update_subject(subject, new_subject, attributes, merge, check)

    def expire_subject(self, subject):
        update = subjects.update().where(subjects.c.subject == subject)
        with self.database.begin_write() as connection:
            connection.execute(update.values(expires_at=datetime.now(UTC)))

    def search_faces(self, seed, limit=1000, **options):
        """Each subject's best score, and the number of faces searched."""
        matches, face_count = self.searcher.find_matches(
            self.collection.name, self.method, self.make_vector(seed), limit, **options
        )
        return {match.subject: match.score for match in matches}, face_count

    def count_faces(self, **options):
        page = self.collection.list_subjects(None, 1000, **options)
        return {summary.subject: summary.face_count for summary in page.subjects}

    def list_events(self, subject=None, after=None, limit=1000):
        return self.gallery.audit.list_events(self.collection.name, subject, after, limit).events


@pytest.fixture
def open_replica():
    with ExitStack() as stack:
        yield lambda url, **options: stack.enter_context(closing(Replica(url, **options)))


@pytest.fixture
def replica(open_replica, database_url):
    return open_replica(database_url)


@pytest.fixture
def open_collection(open_replica, database_url):
    """A function from `collection=` to another replica of the database of `replica`."""
    return partial(open_replica, database_url)
