import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor, as_completed

from app.errors import NoFace
from app.service import Service
from benchmarks.server.harness import make_photo
from tests.serving import parse_problem


def test_a_full_queue_answers_503_and_the_probes_still_answer(open_client, monkeypatch):
    client, release, embed = (
        open_client(threads=1, queue_requests=2),
        threading.Event(),
        Service.embed,
    )

    def embed_when_released(*arguments, **options):
        release.wait(30)
        return embed(*arguments, **options)

    monkeypatch.setattr(Service, "embed", embed_when_released)
    with ThreadPoolExecutor(5) as pool:
        calls = [
            pool.submit(client.post, "/embed", files={"image": make_photo()}) for _ in range(5)
        ]
        answers = (call.result() for call in as_completed(calls))
        for refused in (next(answers), next(answers)):
            assert parse_problem(refused) == (503, "overloaded", None)
            assert refused.headers["retry-after"] == "1"
        assert [client.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
        release.set()
        assert [answer.status_code for answer in answers] == [200] * 3
    assert client.post("/embed", files={"image": make_photo()}).status_code == 200


def test_an_image_may_have_25_megabytes_and_no_more(client):
    largest = make_photo().ljust(25_000_000, b"\xff")
    assert client.post("/embed", files={"image": largest}).status_code == 200
    response = client.post("/embed", files={"image": largest + b"\xff"})
    assert parse_problem(response) == (413, "too_large", "image")


def test_refused_requests_release_their_budget(open_client):
    client = open_client(request_megabytes=1, queue_megabytes=1)
    for _ in range(3):
        assert parse_problem(client.post("/embed", content=[bytes(1_000_001)]))[:2] == (
            413,
            "too_large",
        )
        assert parse_problem(client.post("/embed", content=bytes(900_000)))[0] == 422


def test_only_a_worker_with_a_backlog_closes_connections(open_client):
    client = open_client(threads=1)

    def is_connection_closed(_):
        response = client.post("/embed", files={"image": make_photo()}).raise_for_status()
        return response.headers.get("connection") == "close"

    assert not any(map(is_connection_closed, range(20)))
    with ThreadPoolExecutor(12) as pool:
        assert 1 <= sum(pool.map(is_connection_closed, range(120))) <= 15


def test_a_rejected_image_is_freed_without_the_cycle_collector(client, monkeypatch):
    references = []

    def reject_image(*arguments, **options):
        pixels = memoryview(bytes(1000))
        references.append(weakref.ref(pixels))
        # Starlette clears only the outer traceback. The cause's reaches `error` through this frame.
        error = NoFace("No face was found.", "image")
        try:
            raise ValueError
        except ValueError as cause:
            raise error from cause

    monkeypatch.setattr(Service, "embed", reject_image)
    gc.disable()
    try:
        assert parse_problem(client.post("/embed", files={"image": b"x"}))[1] == "no_face"
        assert references[0]() is None
    finally:
        gc.enable()
