"""Enrol, delete and search at once on two replicas of one gallery.

`python -m benchmarks.server.replicas [ROUNDS] [URL of an empty PostgreSQL database]`

What one replica has acknowledged, the very next request on the other must see.
"""

import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from benchmarks.server.harness import Server, enroll_subject, make_photo, verify_subject

CLIENT_COUNT = 4


def _count_matches(client: httpx.Client, subject: str, image: bytes) -> int:
    """In how many of /verify and /identify the subject appears."""
    verified = verify_subject(client, subject, image)
    matched = verified.status_code != 404 and verified.raise_for_status().json()["match"]
    search = client.post("/identify", data={"limit": "100"}, files={"image": image})
    listed = [candidate["subject"] for candidate in search.raise_for_status().json()["candidates"]]
    return matched + (subject in listed)


def _alternate_replicas(servers: tuple[Server, Server], subject: str, rounds: int) -> Counter[str]:
    counts: Counter[str] = Counter()
    image = make_photo()
    with servers[0].open_client() as writer, servers[1].open_client() as reader:
        for _ in range(rounds):
            enroll_subject(writer, subject, image).raise_for_status()
            counts["enrolments missed"] += 2 - _count_matches(reader, subject, image)
            writer.delete(f"/subjects/{subject}").raise_for_status()
            counts["deleted subjects seen"] += _count_matches(reader, subject, image)
            counts["deletions"] += 1
            writer, reader = reader, writer
    return counts


def run_benchmark(directory: Path, rounds: int, database_url: str = "") -> dict[str, int]:
    counts: Counter[str] = Counter()
    with (
        Server(directory, database_url=database_url) as first,
        Server(directory, database_url=database_url) as second,
        ThreadPoolExecutor(CLIENT_COUNT) as pool,
    ):
        for client_counts in pool.map(
            lambda n: _alternate_replicas((first, second), f"s{n}", rounds), range(CLIENT_COUNT)
        ):
            counts.update(client_counts)
    return dict(counts)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        print(
            run_benchmark(
                Path(temporary_directory),
                int(sys.argv[1]) if len(sys.argv) > 1 else 250,
                *sys.argv[2:],
            )
        )
