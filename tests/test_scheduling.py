"""Expensive work blocks no ordinary request, and stops when its caller disconnects."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from app import scheduling
from app.imaging.photo import Photo, open_photo
from app.scheduling import LARGE_LANE, SLOW_LANE, Job, JobCancelled
from benchmarks.server.harness import make_photo
from tests.images import encode_image
from tests.serving import parse_problem, wait_until

PAIR = {"image": make_photo(), "reference": make_photo(variant=1)}


@pytest.fixture(scope="module")
def large_file():
    return encode_image(Image.new("RGB", (4100, 4000)), "PNG", compress_level=1)


def count_waiters(lane):
    return len(lane._tickets) - 1


def test_only_an_expensive_decoding_takes_a_lane(large_file):
    blank = Image.new("L", (6400, 5200))
    files = {
        "baseline": (encode_image(blank), None),
        "progressive": (encode_image(blank, progressive=True), LARGE_LANE),
        "large png": (large_file, LARGE_LANE),
        "small png": (make_photo(image_format="PNG"), None),
        "long file": (make_photo().ljust(13_000_000, b"\0"), LARGE_LANE),
        "small jpeg 2000": (make_photo(image_format="JPEG2000"), SLOW_LANE),
    }
    for name, (data, expected) in files.items():
        with open_photo(data):
            held = [lane for lane in (SLOW_LANE, LARGE_LANE) if lane._tickets]
        assert held == ([expected] if expected else []), name


def test_large_images_wait_without_a_slot_or_a_queue_entry(open_client, large_file):
    client = open_client(threads=1, queue_requests=2)

    def embed_large():
        return client.post("/embed", files={"image": large_file})

    with ThreadPoolExecutor(2) as pool:
        with LARGE_LANE.hold():
            calls = [pool.submit(embed_large) for _ in range(2)]
            wait_until(lambda: count_waiters(LARGE_LANE) == 2)
            assert client.post("/verify", files=PAIR).status_code == 200
            assert parse_problem(embed_large()) == (503, "overloaded", None)
        assert [parse_problem(call.result())[1] for call in calls] == ["no_face"] * 2
    assert parse_problem(embed_large())[1] == "no_face"


@pytest.mark.parametrize("path", ["/embed/batch", "/enroll", "/compare"])
def test_a_batch_gives_up_its_slot(open_client, monkeypatch, path):
    monkeypatch.setattr(scheduling, "TIME_SLICE_SECONDS", 0)
    client = open_client(threads=1)
    templates = [client.post("/embed", files={"image": make_photo()}).json()["template"]] * 101
    images = [("image", make_photo())] * 3
    body = {
        "/embed/batch": {"files": images},
        "/enroll": {"files": images, "data": {"subject": "ada"}},
        "/compare": {"json": {"probes": templates, "references": templates}},
    }[path]
    with ThreadPoolExecutor(1) as pool:
        with SLOW_LANE.hold():
            call = pool.submit(client.post, path, **body)
            wait_until(lambda: count_waiters(SLOW_LANE) == 1)
            assert client.post("/verify", files=PAIR).status_code == 200
        assert call.result().is_success


def test_a_lane_admits_in_order_of_arrival():
    lane, order = scheduling.Lane(), []

    def append_index(index):
        with lane.hold():
            order.append(index)

    with ThreadPoolExecutor(5) as pool, lane.hold():
        for index in range(5):
            pool.submit(append_index, index)
            wait_until(lambda index=index: count_waiters(lane) == index + 1)
    assert order == list(range(5))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "JPEG2000"])
def test_a_cancelled_job_stops_inside_the_decoder(kind, monkeypatch):
    monkeypatch.setattr("app.imaging.isolation.POLL_SECONDS", 0.001)
    job, data = Job(), make_photo(image_format=kind)

    def cancel_and_decode():
        with scheduling.schedule_step():
            job.cancel()
            Photo.from_bytes(data)

    with pytest.raises(JobCancelled):
        job.run(cancel_and_decode)


def test_a_cancelled_job_leaves_the_lane_that_it_waits_in(large_file):
    job = Job()
    with ThreadPoolExecutor(1) as pool, LARGE_LANE.hold():
        call = pool.submit(job.run, open_photo(large_file).__enter__)
        wait_until(lambda: count_waiters(LARGE_LANE) == 1)
        job.cancel()
        assert isinstance(call.exception(30), JobCancelled)
        assert count_waiters(LARGE_LANE) == 0


def test_stored_faces_are_decoded_even_for_a_cancelled_job():
    job = Job()

    def cancel_and_decode():
        job.cancel()
        return Photo.from_bytes(make_photo())

    assert job.run(cancel_and_decode).frame == (0, 0, 250, 250)
