"""Batches, /compare, bulk enrolment and template rebuilds: `python -m benchmarks.features DATA`.

Each is timed once per size and interface, on one worker or thread. A command's time includes its
start. DATA holds data/lfw.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from itertools import cycle, islice
from pathlib import Path

import httpx

from app import Service, Settings
from app.gallery.schema import templates
from app.results import Embedding
from benchmarks.commands import run_command, write_photos
from benchmarks.inputs import read_lfw_photos
from benchmarks.server.harness import Server, enroll_subject, make_photo

BATCH_SIZES, COMPARISON_SIZES, GALLERY_SIZES = (2, 100), (10, 1000), (10, 1000)
TEMPLATE_KEY = "benchmark"


def measure_milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - start)


def print_row(title: str, http: float, command: float | None, python: float) -> None:
    cells = ("" if value is None else f"{value:,.1f}" for value in (http, command, python))
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


@contextmanager
def open_client(directory: Path) -> Iterator[httpx.Client]:
    """A new server on the gallery in `directory`, after one request."""
    with Server(directory, template_key=TEMPLATE_KEY) as server, server.open_client() as client:
        client.post("/embed", files={"image": make_photo()}).raise_for_status()
        yield client


@contextmanager
def open_service(directory: Path) -> Iterator[Service]:
    values = {"data_dir": directory / "data", "template_key": TEMPLATE_KEY, "workers": 1}
    with Service(Settings.model_validate(values)) as service:
        service.embed(make_photo())
        service.gallery.database.check_compatibility()
        yield service


def time_batch(service: Service, client: httpx.Client, photos: list[bytes]) -> None:
    files = [("image", photo) for photo in photos]
    print_row(
        f"embed a batch of {len(photos)}",
        measure_milliseconds(lambda: client.post("/embed/batch", files=files).raise_for_status()),
        None,
        measure_milliseconds(lambda: service.embed_batch(photos)),
    )


def time_comparison(service: Service, client: httpx.Client, signed: list[str]) -> None:
    body = {"probes": signed, "references": signed}
    print_row(
        f"compare {len(signed):,} x {len(signed):,}",
        measure_milliseconds(lambda: client.post("/compare", json=body).raise_for_status()),
        None,
        measure_milliseconds(lambda: service.compare(signed, signed)),
    )


def time_enrolment(directory: Path, photos: list[bytes]) -> None:
    """Over HTTP it is a request per photo, and each also searches for duplicates."""
    write_photos(directory / "photos", photos)
    with open_client(directory / "http") as client, open_service(directory) as service:
        print_row(
            f"enrol {len(photos):,} photos",
            measure_milliseconds(
                lambda: [enroll_subject(client, str(i), each) for i, each in enumerate(photos)]
            ),
            measure_milliseconds(
                lambda: run_command(directory, "enroll", "photos", "--by-file-name", workers=1)
            ),
            measure_milliseconds(
                lambda: service.enroll_directory(directory / "photos", by_file_name=True)
            ),
        )


def time_rebuild(directory: Path) -> None:
    """Over HTTP it is the time from a server's start until /identify answers."""
    with open_service(directory) as service:
        method = service.models.get_method()
        face_count = service.list_collections().collections[0].face_count
        invalidate_templates(service)
        python = measure_milliseconds(lambda: list(service.templates.rebuild_templates(method)))
        invalidate_templates(service)
    with open_client(directory) as client:
        http = measure_milliseconds(lambda: wait_for_identification(client))
    print_row(f"rebuild {face_count:,} templates", http, None, python)


def invalidate_templates(service: Service) -> None:
    with service.gallery.database.begin_write() as connection:
        connection.execute(templates.update().values(model="previous"))


def wait_for_identification(client: httpx.Client) -> None:
    files = {"image": make_photo()}
    while (response := client.post("/identify", files=files)).status_code == (
        HTTPStatus.SERVICE_UNAVAILABLE
    ):
        pass
    response.raise_for_status()


def main(photos: list[bytes]) -> None:
    print("\n| feature, ms | HTTP | command | Python |\n| --- |" + " ---: |" * 3)
    with tempfile.TemporaryDirectory() as name:
        with open_client(Path(name)) as client, open_service(Path(name)) as service:
            for size in BATCH_SIZES:
                time_batch(service, client, photos[:size])
            results = service.embed_batch(photos[:100])
            signed = [result.template for result in results if isinstance(result, Embedding)]
            for size in COMPARISON_SIZES:
                time_comparison(service, client, list(islice(cycle(signed), size)))
        for size in GALLERY_SIZES:
            time_enrolment(Path(name, str(size)), photos[:size])
            time_rebuild(Path(name, str(size)))


if __name__ == "__main__":
    main(read_lfw_photos(Path(sys.argv[1], "data/lfw"), max(GALLERY_SIZES)))
