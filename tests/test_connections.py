"""Malformed, oversized, stalled and abandoned requests, sent to a real server process."""

import re
import subprocess
from contextlib import ExitStack

import pytest

from benchmarks.server.harness import LARKFACE, Server, make_photo
from benchmarks.server.load import encode_request
from tests.serving import read_response, send_bytes, wait_until

GET = b"GET /healthz HTTP/1.1\r\nhost: localhost\r\n"
CHUNKED = b"POST /embed HTTP/1.1\r\nhost: localhost\r\ntransfer-encoding: chunked\r\n\r\n"


@pytest.mark.parametrize(
    "data",
    [
        b"hello\r\n\r\n",
        GET + b"content-length: x\r\n\r\n",
        GET + b"no colon\r\n\r\n",
        CHUNKED + b"zz\r\n",
    ],
)
def test_a_malformed_request_gets_a_problem_document(server, data):
    with send_bytes(server, data) as connection:
        assert read_response(connection) == (400, "bad_request")


@pytest.mark.parametrize(
    "data",
    [
        GET + b"x: " + b"a" * 66_000 + b"\r\n\r\n",
        GET + b"x: " + b"a" * 66_000,
        b"GET /" + b"a" * 66_000,
    ],
    ids=["complete", "unfinished header", "unfinished URL"],
)
def test_an_oversized_head_is_refused(server, data):
    with send_bytes(server, data) as connection:
        assert read_response(connection) == (431, "headers_too_large")


def test_an_oversized_trailer_is_refused(server):
    head = CHUNKED[:-2] + b"expect: 100-continue\r\n\r\n"
    with send_bytes(server, head) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        connection.sendall(b"0\r\nx: " + b"a" * 66_000)
        assert read_response(connection) == (431, "headers_too_large")


def test_the_head_limit_applies_to_each_request_of_a_connection(server):
    with send_bytes(server, b"") as connection:
        for _ in range(3):
            connection.sendall(GET + b"x: " + b"a" * 60_000 + b"\r\n\r\n")
            assert read_response(connection) == (200, None)


def test_no_stalled_connection_stays_open(server):
    refused_head = b"POST /embed HTTP/1.1\r\nhost: localhost\r\ncontent-length: 900000000\r\n\r\n"
    with (
        send_bytes(server, b"") as silent,
        send_bytes(server, GET) as first_head,
        send_bytes(server, GET + b"\r\n") as second_head,
        send_bytes(server, refused_head) as refused_body,
    ):
        assert read_response(second_head) == (200, None)
        second_head.sendall(GET)
        assert read_response(refused_body) == (413, "too_large")
        refused_body.sendall(b"more")
        assert read_response(first_head) == read_response(second_head) == (408, "upload_timeout")
        for connection in (silent, first_head, second_head, refused_body):
            assert connection.recv(1) == b""


def test_stalled_uploads_lose_their_memory_to_another_caller(tmp_path):
    head = b"POST /embed/batch HTTP/1.1\r\nhost: localhost\r\ncontent-length: 2000000\r\n\r\n"
    with (
        Server(tmp_path, queue_megabytes=2, request_megabytes=2) as server,
        server.open_client() as client,
        ExitStack() as stack,
    ):
        stalled = [
            stack.enter_context(send_bytes(server, head + bytes(byte_count)))
            for byte_count in (1_989_000, 10_000)
        ]
        for _ in range(20):
            response = client.post(
                "/verify", files={"image": make_photo(), "reference": make_photo()}
            )
            assert response.status_code == 200
        assert read_response(stalled[0]) == (503, "overloaded")


def test_work_stops_when_the_caller_disconnects(server):
    request = encode_request("POST", "/embed/batch", files=[("image", make_photo(side=1440))] * 100)
    with server.open_client() as client:

        def read_metric(pattern):
            return sum(map(float, re.findall(pattern + r".*\} (\S+)", client.get("/metrics").text)))

        def count_images():
            return read_metric('larkface_stage_seconds_count{stage="find"')

        def count_batches():
            return read_metric('larkface_requests_total.*route="/embed/batch"')

        image_count, batch_count = count_images(), count_batches()
        with send_bytes(server, request):
            wait_until(lambda: count_images() > image_count)
        wait_until(lambda: count_batches() > batch_count)
        assert count_images() - image_count < 100
        assert read_metric('larkface_requests_total{code="client_disconnected"') >= 1


def test_a_failed_start_of_several_workers_is_an_error(monkeypatch):
    monkeypatch.setenv("LARKFACE_MODEL_DIR", "nowhere")
    command = [*LARKFACE, "serve", "--workers=2", "--port=0"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 3 and "Cannot start" in result.stderr
