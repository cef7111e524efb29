"""Start-up and scaling: `python -m benchmarks.server.throughput [SECONDS]`.

Each row is a server held to some cores, with as many workers. They take turns, so that a passing
disturbance falls on both. The client runs on the same cores as the server that it loads.
"""

import asyncio
import os
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.server.harness import Server, make_photo
from benchmarks.server.load import encode_request, saturate_server

CONNECTIONS_PER_WORKER = 8
ROUND_COUNT = 8
REQUEST = encode_request(
    "POST", "/verify", files={"image": make_photo(), "reference": make_photo("hopper")}
)


def main(seconds: float) -> None:
    cores = sorted(os.sched_getaffinity(0))
    servers, startup_seconds = {}, {}
    latencies: dict[int, list[float]] = defaultdict(list)
    elapsed_seconds: dict[int, float] = defaultdict(float)
    with ExitStack() as stack:
        temporary_directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for workers in range(1, min(len(cores), 2) + 1):
            os.sched_setaffinity(0, cores[-workers:])
            start = time.perf_counter()
            servers[workers] = stack.enter_context(
                Server(temporary_directory / str(workers), workers=workers)
            )
            startup_seconds[workers] = time.perf_counter() - start
        for index in range(-1, ROUND_COUNT):
            for workers, server in servers.items():
                os.sched_setaffinity(0, cores[-workers:])
                connections, start = CONNECTIONS_PER_WORKER * workers, time.perf_counter()
                results = asyncio.run(
                    saturate_server(server.port, [REQUEST], connections, seconds / ROUND_COUNT)
                )
                if index >= 0:
                    elapsed_seconds[workers] += time.perf_counter() - start
                    latencies[workers] += [
                        1000 * latency for status, latency in results if status == 200
                    ]
        os.sched_setaffinity(0, cores)

        print(
            "\n| cores and workers | connections | verifications a second | over one core's "
            "| p50 ms | p99 ms | ready in, s | MB in all |\n|" + " ---: |" * 8
        )
        rates = {workers: len(latencies[workers]) / elapsed_seconds[workers] for workers in servers}
        for workers, server in servers.items():
            p50, p99 = np.percentile(latencies[workers], (50, 99))
            print(
                f"| {workers} | {CONNECTIONS_PER_WORKER * workers} | {rates[workers]:.0f} "
                f"| {rates[workers] / rates[1]:.2f} | {p50:.0f} | {p99:.0f} "
                f"| {startup_seconds[workers]:.1f} | {server.measure_resident_megabytes():.0f} |"
            )


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 20)
