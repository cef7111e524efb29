"""Offer four times what the server can do: `python -m benchmarks.server.overload [SECONDS]`.

The photos have 0.06, 2 and 12 megapixels. Requests arrive on time whether or not earlier ones
have been answered.
"""

import asyncio
import sys
import tempfile
import time
from collections import Counter, deque
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from benchmarks.server.harness import Server, make_photo
from benchmarks.server.load import Connection, encode_request, saturate_server

OVERLOAD_FACTOR = 4
SIDES = (250, 250, 1440, 250, 250, 1440, 250, 3464)
INTERVAL_COUNT = 5


async def _offer_load(
    port: int, requests: list[bytes], rate: float, seconds: float
) -> Counter[int]:
    statuses: Counter[int] = Counter()
    # First in, first out, so that none idles until the server closes it.
    idle: deque[Connection] = deque()

    async def send(request: bytes) -> None:
        connection = idle.popleft() if idle else Connection(port)
        status, _ = await connection.send(request)
        statuses[status] += 1
        idle.append(connection)

    start = time.perf_counter()
    async with asyncio.TaskGroup() as group:
        for index, request in enumerate(islice(cycle(requests), int(rate * seconds))):
            await asyncio.sleep(start + index / rate - time.perf_counter())
            group.create_task(send(request))
    for connection in idle:
        connection.close()
    return statuses


async def _measure_overload(server: Server, seconds: float) -> dict[str, object]:
    requests = [
        encode_request(
            "POST", "/verify", files={"image": make_photo(side=side), "reference": make_photo()}
        )
        for side in SIDES
    ]
    start = time.perf_counter()
    served = await saturate_server(server.port, requests, 4, min(10, seconds / 3))
    capacity = len(served) / (time.perf_counter() - start)
    load = asyncio.create_task(
        _offer_load(server.port, requests, OVERLOAD_FACTOR * capacity, seconds)
    )
    probe, health, megabytes = Connection(server.port), [], []
    while not load.done():
        health.append(await probe.send(encode_request("GET", "/healthz")))
        megabytes.append(server.measure_resident_megabytes())
        await asyncio.sleep(0.1)
    probe.close()
    latencies = 1000 * np.array([latency for _, latency in health])
    return {
        "capacity per second": round(capacity),
        "statuses": dict(load.result()),
        "health statuses": dict(Counter(status for status, _ in health)),
        "health ms, p50 p99 max": np.percentile(latencies, (50, 99, 100)).round(1).tolist(),
        "peak MB by fifth": [
            round(part.max()) for part in np.array_split(megabytes, INTERVAL_COUNT)
        ],
    }


def run_benchmark(server: Server, seconds: float) -> dict[str, object]:
    return asyncio.run(_measure_overload(server, seconds))


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        Server(Path(temporary_directory)) as server,
    ):
        print(run_benchmark(server, float(sys.argv[1]) if len(sys.argv) > 1 else 300))
