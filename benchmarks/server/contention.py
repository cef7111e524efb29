"""Ordinary verifications beside the costliest files and stalled uploads, under a memory cap.

    python -m benchmarks.server.contention [SECONDS [WORKERS [FILE_CACHE_DIRECTORY]]]

One client sends each of COSTLY_FILES in turn over four connections, alone and in batches. Twenty
uploads declare 100 MB and stall, and are replaced when the server drops them. The server is killed
if its processes' anonymous memory, sampled every 20 ms, exceeds 1 GB per worker. That is the memory
that a container's cap cannot reclaim: it leaves out mapped libraries.
"""

import asyncio
import sys
import tempfile
import threading
from collections import Counter, defaultdict
from contextlib import closing, suppress
from itertools import cycle
from pathlib import Path

import numpy as np

from benchmarks.server.costly_files import COSTLY_FILES
from benchmarks.server.harness import Server, make_photo
from benchmarks.server.load import Connection, encode_request

MEGABYTES_PER_WORKER = 1000
MAX_P99_SECONDS = 1
COSTLY_CONNECTION_COUNT = 4
STALLED_MEGABYTES = (95, 60, 24, 9, 9) * 4
SAMPLE_SECONDS = 0.02

_STALLED_HEAD = (
    b"POST /embed/batch HTTP/1.1\r\nhost: localhost\r\ncontent-length: 100000000\r\n\r\n"
    b'{"image": ["'
)


async def _stall_upload(port: int, megabytes: int) -> None:
    chunk = b"A" * 10**6
    while True:
        with suppress(OSError):
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            with closing(writer):
                writer.write(_STALLED_HEAD)
                for _ in range(megabytes):
                    writer.write(chunk)
                    await writer.drain()
                await reader.read(1)
        await asyncio.sleep(5)


async def _generate_load(
    port: int, files: dict[str, bytes], seconds: float
) -> dict[str, Counter[int]]:
    requests = [
        (name, encode_request("POST", "/embed", files={"image": data}))
        for name, data in files.items()
    ]
    batch = [("image", files[name]) for name in ("lossless.webp", "baseline.jpg", "plain.jp2")]
    requests.append(("costly batch", encode_request("POST", "/embed/batch", files=batch)))
    batch = [("image", make_photo(side=1440))] * 100
    requests.append(("batch of 100", encode_request("POST", "/embed/batch", files=batch)))
    upcoming = cycle(requests)
    statuses: dict[str, Counter[int]] = defaultdict(Counter)

    async def send_costly_files() -> None:
        for name, request in upcoming:
            connection = Connection(port)
            try:
                status, _ = await connection.send(request)
            finally:
                connection.close()
            statuses[name][status] += 1
            await asyncio.sleep(0 if status == 200 else 0.1)

    with suppress(TimeoutError):
        async with asyncio.timeout(seconds), asyncio.TaskGroup() as group:
            for megabytes in STALLED_MEGABYTES:
                group.create_task(_stall_upload(port, megabytes))
            for _ in range(COSTLY_CONNECTION_COUNT):
                group.create_task(send_costly_files())
    return statuses


def run_benchmark(
    server: Server, files: dict[str, bytes], seconds: float, cap: float
) -> dict[str, object]:
    """`cap` is the anonymous memory in megabytes above which the server is killed."""
    finished, samples = threading.Event(), [server.measure_memory()]
    results: list[tuple[int, float]] = []

    def enforce_cap() -> None:
        while not finished.wait(SAMPLE_SECONDS):
            samples.append(server.measure_memory())
            if samples[-1][1] > cap:
                print(f"The server reached {samples[-1][1]:.0f} MB.", file=sys.stderr)
                server.kill()
                return

    async def verify_repeatedly() -> None:
        pair = {"image": make_photo(side=1440), "reference": make_photo()}
        request, connection = encode_request("POST", "/verify", files=pair), Connection(server.port)
        while not finished.is_set():
            results.append(await connection.send(request))
            await asyncio.sleep(0.05)
        connection.close()

    threads = [
        threading.Thread(target=enforce_cap),
        threading.Thread(target=lambda: asyncio.run(verify_repeatedly())),
    ]
    for thread in threads:
        thread.start()
    try:
        costly_statuses = asyncio.run(_generate_load(server.port, files, seconds))
    finally:
        finished.set()
        for thread in threads:
            thread.join()
    statuses = Counter(status for status, _ in results)
    p50, p99, slowest = np.percentile([latency for _, latency in results], (50, 99, 100))
    # A file that is refused from its header would cost nothing. 422 comes after decoding.
    were_decoded = all(set(counts) <= {200, 422, 503} for counts in costly_statuses.values())
    return {
        "verify statuses": dict(statuses),
        "verify ms, p50 p99 max": [round(1000 * value) for value in (p50, p99, slowest)],
        "idle MB, resident and anonymous": np.round(samples[0]).tolist(),
        "peak MB, resident and anonymous": np.max(samples, axis=0).round().tolist(),
        "costly statuses": {name: dict(counts) for name, counts in costly_statuses.items()},
        "passed": bool(set(statuses) == {200} and p99 < MAX_P99_SECONDS and were_decoded),
    }


def load_costly_files(cache_directory: Path) -> dict[str, bytes]:
    cache_directory.mkdir(parents=True, exist_ok=True)
    for name, make_file in COSTLY_FILES.items():
        if not (cache_directory / name).exists():
            (cache_directory / name).write_bytes(make_file())
    return {name: (cache_directory / name).read_bytes() for name in COSTLY_FILES}


def main(seconds: str = "120", workers: str = "1", cache_directory: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as temporary_directory:
        files = load_costly_files(Path(cache_directory or temporary_directory))
        with Server(Path(temporary_directory), workers=workers) as server:
            outcome = run_benchmark(
                server, files, float(seconds), int(workers) * MEGABYTES_PER_WORKER
            )
    print(outcome)
    sys.exit(not outcome["passed"])


if __name__ == "__main__":
    main(*sys.argv[1:])
