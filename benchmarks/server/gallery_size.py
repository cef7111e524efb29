"""Request latency with one small collection, with many, and with one large collection.

    python -m benchmarks.server.gallery_size [FACES [URL of a PostgreSQL server]]

Each gallery has its own server, called with a stored key. Requests are interleaved, so that other
load on the machine affects all three. Each round uses the next collection, so with many
collections its first search loads an index. Filler faces have random templates and placeholder
crops. A million of them take 3 GB of the temporary directory.
"""

import statistics
import sys
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np
import psycopg

from app.arrays import Floats, normalise_rows
from app.gallery.keys import Role
from app.gallery.rows import FaceRecord, insert_faces
from app.gallery.templates import INSERT_TEMPLATES, build_template_row
from app.matchers.method import Method
from app.service import Service
from app.settings import Settings
from benchmarks.server.harness import Server, enroll_subject, make_photo, verify_subject

SMALL_FACE_COUNT = 1000
COLLECTION_COUNT = 100
BATCH_SIZE = 10_000
ROUND_COUNT = 100
CANDIDATE_COUNT = 5


class ServedGallery(NamedTuple):
    server: Server
    client: httpx.Client
    expected_subjects: list[str]
    """The best fillers for the probe, by scoring every template."""


def generate_templates(method: Method, face_count: int) -> Iterator[tuple[int, Floats]]:
    """Batches, each with the index of its first face."""
    rng, size = np.random.default_rng(0), method.matcher.template_size
    for start in range(0, face_count, BATCH_SIZE):
        vectors = rng.standard_normal((min(BATCH_SIZE, face_count - start), size), np.float32)
        # The last element is the score offset.
        vectors[:, -1] = 0
        yield start, normalise_rows(vectors)


def fill_collection(service: Service, collection: str, face_count: int) -> None:
    method = service.models.get_method()
    for start, vectors in generate_templates(method, face_count):
        indices = range(start, start + len(vectors))
        records = [FaceRecord(f"filler-{index}", b"crop", str(index)) for index in indices]
        with service.gallery.database.begin_write() as connection:
            pairs = zip(insert_faces(connection, records, collection), vectors, strict=True)
            rows = [build_template_row(serial, method, vector) for serial, vector in pairs]
            connection.execute(INSERT_TEMPLATES, rows)


def rank_fillers(service: Service, face_count: int, image: bytes) -> list[str]:
    method = service.models.get_method()
    probe = method.matcher.embed(service.models.finder.find(image))[None]
    batches = generate_templates(method, face_count)
    scores = np.hstack([method.matcher.compute_scores(probe, each)[0] for _, each in batches])
    return [f"filler-{index}" for index in np.argsort(-scores)[:CANDIDATE_COUNT]]


@contextmanager
def create_database(directory: Path, postgres_url: str | None) -> Iterator[str]:
    if postgres_url is None:
        yield f"sqlite:///{directory / 'gallery.sqlite'}"
        return
    name = f"larkface_benchmark_{uuid.uuid4().hex}"
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield f"{postgres_url.rpartition('/')[0]}/{name}"
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def serve_gallery(
    collection_count: int, face_count: int, image: bytes, postgres_url: str | None
) -> Iterator[ServedGallery]:
    with (
        tempfile.TemporaryDirectory() as directory,
        create_database(Path(directory), postgres_url) as url,
    ):
        with Service(Settings.model_validate({"database_url": url})) as service:
            for index in range(collection_count):
                fill_collection(service, f"c{index}", face_count)
            key = service.keys.create_key("benchmark", Role.ADMIN)
            expected_subjects = rank_fillers(service, face_count, image)
        with Server(Path(directory), database_url=url) as server, server.open_client() as client:
            client.headers["authorization"] = f"Bearer {key}"
            yield ServedGallery(server, client, expected_subjects)


def measure_round(gallery: ServedGallery, collection: str, image: bytes) -> dict[str, float]:
    client, fields = gallery.client, {"collection": collection}

    def identify_image() -> httpx.Response:
        data = fields | {"limit": str(CANDIDATE_COUNT)}
        return client.post("/identify", data=data, files={"image": image})

    responses = {
        "identify, after a deletion": identify_image(),
        "identify": identify_image(),
        "enrol": enroll_subject(client, "probe", image, **fields),
        "identify, after an enrolment": identify_image(),
        "verify": verify_subject(client, "probe", image, **fields),
        "delete": client.delete("/subjects/probe", params=fields),
    }
    milliseconds = {
        name: 1000 * response.raise_for_status().elapsed.total_seconds()
        for name, response in responses.items()
    }
    subjects = [each["subject"] for each in responses["identify"].json()["candidates"]]
    assert subjects == gallery.expected_subjects, (subjects, gallery.expected_subjects)
    return milliseconds


def main(face_count: str = "100000", postgres_url: str | None = None) -> None:
    shapes = [(1, SMALL_FACE_COUNT), (COLLECTION_COUNT, SMALL_FACE_COUNT), (1, int(face_count))]
    image, rounds = make_photo(), defaultdict(list)
    with ExitStack() as stack:
        galleries = {
            shape: stack.enter_context(serve_gallery(*shape, image, postgres_url))
            for shape in shapes
        }
        for index in range(ROUND_COUNT):
            for shape, gallery in galleries.items():
                rounds[shape].append(measure_round(gallery, f"c{index % shape[0]}", image))
        megabytes = [each.server.measure_memory()[1] for each in galleries.values()]
    rows = {
        f"{name}, median ms": [statistics.median(row[name] for row in rounds[s]) for s in shapes]
        for name in rounds[shapes[0]][0]
    }
    rows["the first identify, ms"] = [next(iter(rounds[s][0].values())) for s in shapes]
    rows["the worker, MB outside mapped files"] = megabytes
    titles = " | ".join(f"{collections} x {faces:,}" for collections, faces in shapes)
    print(f"| collections x faces | {titles} |\n| --- |" + " ---: |" * len(shapes))
    for name, values in rows.items():
        print(f"| {name} | {' | '.join(f'{value:.1f}' for value in values)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
