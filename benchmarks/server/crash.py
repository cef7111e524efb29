"""SIGKILL the server during concurrent enrolments: `python -m benchmarks.server.crash [KILLS]`.

One more client deletes, which rewrites a table and checkpoints. Every acknowledged face must
survive, no deleted subject may return, and no subject may have only some of its images, or
lack the audit event of its enrolment.
"""

import random
import sqlite3
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import httpx

from benchmarks.server.harness import Server, enroll_subject, make_photo

CLIENT_COUNT = 6
IMAGE_COUNT = 3


def _enroll_until_killed(
    server: Server, prefix: str, images: list[bytes], first_response: threading.Event
) -> dict[str, list[str]]:
    acknowledged = {}
    with server.open_client() as client, suppress(httpx.TransportError):
        for index in count():
            result = enroll_subject(client, f"{prefix}-{index}", *images).raise_for_status().json()
            acknowledged[result["subject"]] = [face["id"] for face in result["faces"]]
            first_response.set()
    return acknowledged


def _delete_until_killed(
    server: Server, prefix: str, images: list[bytes], first_deletion: threading.Event
) -> list[str]:
    deleted = []
    with server.open_client() as client, suppress(httpx.TransportError):
        for index in count():
            subject = f"{prefix}-{index}"
            enroll_subject(client, subject, *images).raise_for_status()
            client.delete(f"/subjects/{subject}").raise_for_status()
            deleted.append(subject)
            first_deletion.set()
    return deleted


def run_benchmark(directory: Path, kills: int) -> dict[str, int]:
    images = [make_photo(variant=variant) for variant in range(IMAGE_COUNT)]
    rng = random.Random(0)
    server = Server(directory, threads=4)
    acknowledged: dict[str, list[str]] = {}
    deleted: list[str] = []
    for kill in range(kills):
        first_response, first_deletion = threading.Event(), threading.Event()
        with server, ThreadPoolExecutor(CLIENT_COUNT + 1) as pool:
            deleter = pool.submit(
                _delete_until_killed, server, f"{kill}-deleted", images, first_deletion
            )
            clients = [
                pool.submit(_enroll_until_killed, server, f"{kill}-{index}", images, first_response)
                for index in range(CLIENT_COUNT)
            ]
            first_response.wait(30)
            first_deletion.wait(30)
            time.sleep(rng.uniform(0, 0.5))
            server.kill()
        deleted += deleter.result()
        for finished in clients:
            acknowledged |= finished.result()
    with server, server.open_client() as client:
        stored = {name: client.get(f"/subjects/{name}").json() for name in acknowledged}
        restored = sum(client.get(f"/subjects/{name}").status_code != 404 for name in deleted)
    with closing(sqlite3.connect(directory / "data" / "gallery.sqlite")) as database:
        row_counts = database.execute(
            "SELECT count(*), count(image), count(vector) FROM faces"
            " LEFT JOIN portraits ON portraits.face = serial"
            " LEFT JOIN templates ON templates.face = serial GROUP BY subject_serial"
        ).fetchall()
        unaudited = database.execute(
            "SELECT count(*) FROM subjects WHERE serial NOT IN (SELECT subject_serial"
            " FROM audit_events WHERE action = 'enroll' AND subject_serial IS NOT NULL)"
        ).fetchone()[0]
        integrity = database.execute("PRAGMA integrity_check").fetchall()
    return {
        "acknowledged faces": IMAGE_COUNT * len(acknowledged),
        "lost faces": sum(
            len(set(ids) - {face["id"] for face in stored[name].get("faces", [])})
            for name, ids in acknowledged.items()
        ),
        "deletions": len(deleted),
        "deleted subjects seen": restored,
        "half enrolments": sum(counts != (IMAGE_COUNT,) * 3 for counts in row_counts),
        "stored but not acknowledged": len(row_counts) - len(acknowledged),
        "enrolments without an audit event": unaudited,
        "damaged": int(integrity != [("ok",)]),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        print(
            run_benchmark(Path(temporary_directory), int(sys.argv[1]) if len(sys.argv) > 1 else 50)
        )
