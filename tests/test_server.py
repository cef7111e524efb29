"""The server as a real process. The long versions of these runs are in benchmarks/server."""

import io
import json
import os
import resource
import shlex
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from PIL import Image

from benchmarks.server import corrupt, crash, overload, replicas
from benchmarks.server.harness import Server, enroll_subject, make_photo, verify_subject
from benchmarks.server.load import encode_request
from tests.serving import make_auth_headers, parse_problem, read_response, send_bytes, wait_until

linux_only = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
UNAVAILABLE = (503, "storage_unavailable", None)


def test_sigkill_loses_no_acknowledged_face(tmp_path):
    outcome = crash.run_benchmark(tmp_path, kills=2)
    assert outcome["acknowledged faces"] > 0 and outcome["deletions"] > 0
    assert (outcome["lost faces"], outcome["half enrolments"], outcome["damaged"]) == (0, 0, 0)
    assert outcome["deleted subjects seen"] == outcome["enrolments without an audit event"] == 0


def test_two_replicas_never_match_a_deleted_subject(tmp_path, database_url):
    outcome = replicas.run_benchmark(tmp_path, 5, database_url)
    assert outcome == {"deletions": 20, "deleted subjects seen": 0, "enrolments missed": 0}


@linux_only
def test_a_full_disk_gives_503_until_space_is_freed(tmp_path):
    with Server(tmp_path) as server, server.open_client() as client:
        enroll_subject(client, "before", make_photo()).raise_for_status()
        no_limit = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        full = (tmp_path / "data" / "gallery.sqlite-wal").stat().st_size + 5000
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (full, no_limit[1]))
        refused = enroll_subject(client, "during", make_photo(), make_photo(variant=1))
        assert parse_problem(refused) == UNAVAILABLE and "retry-after" in refused.headers
        assert verify_subject(client, "before", make_photo()).json()["match"]

        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, no_limit)
        assert enroll_subject(client, "after", make_photo()).status_code == 201
        listed = client.get("/subjects").json()["subjects"]
        assert [entry["subject"] for entry in listed] == ["after", "before"]


def test_a_postgres_restart_gives_503_then_recovery(open_client, postgres_url):
    pg_ctl = shlex.split(os.environ.get("LARKFACE_TEST_PG_CTL", ""))
    if not pg_ctl:
        pytest.skip("needs the server's pg_ctl command in LARKFACE_TEST_PG_CTL")
    client = open_client(database_url=postgres_url, api_keys="secret")
    client.headers.update(make_auth_headers("secret"))
    enroll_subject(client, "before", make_photo()).raise_for_status()
    subprocess.run([*pg_ctl, "stop", "--mode=immediate"], check=True)
    try:
        assert parse_problem(client.get("/readyz")) == UNAVAILABLE
        assert parse_problem(enroll_subject(client, "during", make_photo())) == UNAVAILABLE
        assert parse_problem(verify_subject(client, "before", make_photo())) == UNAVAILABLE
        assert parse_problem(client.post("/identify", files={"image": make_photo()})) == UNAVAILABLE
        assert client.post(
            "/verify", files={"image": make_photo(), "reference": make_photo()}
        ).is_success
    finally:
        subprocess.run([*pg_ctl, "start"], check=True, stdout=subprocess.DEVNULL)
    assert verify_subject(client, "before", make_photo()).json()["match"]
    assert enroll_subject(client, "after", make_photo()).status_code == 201


def test_corrupted_images_give_no_500(server):
    with server.open_client() as client:
        statuses = corrupt.send_corrupted_images(client, 160)
    assert {200, 415} <= set(statuses) <= {200, 413, 415, 422}


def test_a_decompression_bomb_is_refused_without_being_decoded(server):
    Image.new("L", (1, 1)).save(file := io.BytesIO(), "PNG")
    header = b"IHDR" + struct.pack(">II", 12_000, 12_000) + file.getvalue()[24:29]
    pixels = b"IDAT" + zlib.compress(bytes(12_001 * 12_000), 1)
    bomb = file.getvalue()[:8] + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (header, pixels, b"IEND")
    )
    with server.open_client() as client:
        assert parse_problem(client.post("/embed", files={"image": bomb})) == (
            413,
            "too_large",
            "image",
        )


def test_overload_is_shed_and_health_still_answers(tmp_path):
    with Server(tmp_path, queue_requests=8) as server:
        outcome = overload.run_benchmark(server, seconds=3)
    assert set(outcome["statuses"]) == {200, 503}
    assert set(outcome["health statuses"]) == {200}


def test_limits_apply_before_the_body_has_come(server):
    head = b"POST /embed HTTP/1.1\r\nhost: localhost\r\n"
    with send_bytes(server, head + b"content-length: 9000000000\r\n\r\n") as connection:
        assert read_response(connection) == (413, "too_large")

    with send_bytes(server, head + b"transfer-encoding: chunked\r\n\r\n") as connection:
        connection.sendall(b"%x\r\n%s\r\n" % (37_000_000, bytes(37_000_000)))
        assert read_response(connection) == (413, "too_large")


def test_a_stalled_upload_is_dropped(server):
    request = encode_request("POST", "/embed", files={"image": make_photo()})
    with send_bytes(server, request[:-100]) as connection:
        assert read_response(connection) == (408, "upload_timeout")


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_finishes_the_requests_in_flight(tmp_path, workers):
    request = encode_request(
        "POST", "/enroll", data={"subject": "a"}, files={"image": make_photo()}
    )
    with Server(tmp_path, workers=workers) as server:
        head, _, body = request.partition(b"\r\n\r\n")
        connection = send_bytes(server, head + b"\r\nexpect: 100-continue\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        server.process.terminate()
        wait_until(lambda: "Waiting for connections" in server.log.read_text())
        connection.sendall(body)
        with connection:
            assert read_response(connection) == (201, None)
        server.process.wait(30)


def test_two_workers_share_metrics_keep_secrets_and_end_with_their_supervisor(tmp_path):
    with Server(tmp_path, workers=2, api_keys="hunter2", log_level="debug") as server:
        wait_until(lambda: server.log.read_text().count("startup complete") == 2)

        def send_request(path, **body):
            with server.open_client() as client:
                client.headers["authorization"] = "Bearer hunter2"
                return client.request("POST" if body else "GET", path, **body)

        with ThreadPoolExecutor(8) as pool:
            answers = list(
                pool.map(lambda _: send_request("/embed", files={"image": make_photo()}), range(40))
            )
        send_request("/enroll", data={"subject": "Rumpelstiltskin"}, files={"image": make_photo()})
        send_request("/subjects/Rumpelstiltskin")
        for _ in range(4):
            metrics = send_request("/metrics").text
            assert 'larkface_requests_total{code="",route="/embed",status="200"} 40.0' in metrics
            assert 'larkface_stage_seconds_count{stage="find"} 41.0' in metrics

        log = server.log.read_text()
        lines = {line.get("request_id"): line for line in map(json.loads, log.splitlines())}
        assert lines[answers[0].headers["x-request-id"]]["route"] == "/embed"
        for secret in ("hunter2", "Rumpelstiltskin", answers[0].json()["template"][-30:], "JFIF"):
            assert secret not in log + metrics

        workers = psutil.Process(server.process.pid).children()
        server.process.kill()
        wait_until(lambda: not any(map(is_alive, workers)))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model_dir": "nowhere"}, "is not a model directory"),
        ({"threads": "0"}, "LARKFACE_THREADS"),
    ],
)
def test_a_bad_setting_stops_the_start_with_a_message(tmp_path, settings, message):
    with pytest.raises(RuntimeError, match=message) as failure:
        Server(tmp_path, **settings).start()
    assert "Traceback" not in str(failure.value)


def test_serving_starts_no_telemetry(tmp_path, monkeypatch):
    """ONNX Runtime's telemetry begins by writing an id for the machine under the user's home."""
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    for name in ("ORT_DISABLE_TELEMETRY", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    with Server(tmp_path):
        assert list(home.iterdir()) == []


@pytest.mark.skipif(sys.platform != "linux", reason="needs glibc")
def test_a_worker_has_at_most_175_megabytes_outside_mapped_files(tmp_path):
    files = {"image": make_photo(), "reference": make_photo("hopper")}
    with Server(tmp_path) as server, server.open_client() as client:
        client.post("/verify", files=files).raise_for_status()
        assert server.measure_memory()[1] <= 175


def test_memory_does_not_grow_with_requests(server):
    files = {"image": make_photo(), "reference": make_photo("hopper")}
    megabytes = []
    with server.open_client() as client:
        for count in (30, 150):
            for _ in range(count):
                client.post("/verify", files=files).raise_for_status()
            megabytes.append(server.measure_resident_megabytes())
    assert megabytes[1] - megabytes[0] < 10
