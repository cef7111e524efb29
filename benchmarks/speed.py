"""larkface beside its peers: `python -m benchmarks.speed --help`."""

import base64
import os
import sys
import tempfile
from contextlib import ExitStack
from itertools import batched
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from benchmarks import commands, features, stages
from benchmarks.inputs import FULL_HD, TWELVE_MEGAPIXELS, make_large_photo, read_lfw_photos
from benchmarks.latency import LatencyTable
from benchmarks.quantise_peer import quantise_network
from benchmarks.server import throughput
from benchmarks.server.harness import Server, enroll_subject, make_photo
from benchmarks.server.load import encode_request

LARKFACE, PEER, STRENGTHENED, DLIB = (
    "larkface",
    "YuNet and MobileFaceNet",
    "the same in 8 bits, decoding at reduced scale",
    "dlib",
)
SMALL_FACE_PHOTO_SIDE = 625
"""An LFW photo of this side has a face about 250 pixels wide."""


class PeerServer(Server):
    def __init__(self, directory: Path, python: str, *arguments: str | Path) -> None:
        super().__init__(directory)
        script = Path(__file__).with_name("peers.py")
        self._command = [python, *map(str, (script, self.port, *arguments))]

    def build_command(self) -> list[str]:
        return self._command


class Workload(NamedTuple):
    table: LatencyTable
    server_names: tuple[str, ...]
    requests: list[bytes]


def encode_pairs(photos: list[bytes], **fields: str) -> list[bytes]:
    return [
        encode_request("POST", "/verify", files={"image": a, "reference": b}, data=fields)
        for a, b in batched(photos, 2, strict=True)
    ]


def build_workloads(photos: list[bytes], has_dlib: bool) -> list[Workload]:
    deep = (LARKFACE, PEER, STRENGTHENED)
    table = LatencyTable("/verify, two LFW photos")
    workloads = [Workload(table, deep, encode_pairs(photos[:402]))]
    if has_dlib:
        workloads.append(
            Workload(LatencyTable(table.title), (LARKFACE, DLIB), workloads[0].requests[:11])
        )
    for label, size, side, server_names in (
        ("1080p JPEGs", FULL_HD, None, deep),
        ("12-megapixel JPEGs", TWELVE_MEGAPIXELS, None, deep),
        # The plain peer detects no face this small.
        ("12-megapixel JPEGs, small faces", TWELVE_MEGAPIXELS, SMALL_FACE_PHOTO_SIDE, deep[::2]),
    ):
        requests = encode_pairs([make_large_photo(each, size, side) for each in photos[:16]])
        table = LatencyTable(f"/verify, two {label}, {len(requests[0]) / 2e6:.1f} MB each")
        workloads.append(Workload(table, server_names, requests[:1] + requests))
    return workloads


def build_interface_requests(server: Server, photos: list[bytes]) -> dict[str, list[bytes]]:
    with server.open_client() as client:
        enroll_subject(client, "someone", make_photo()).raise_for_status()
        methods = [method["name"] for method in client.get("/methods").json()["methods"]]

    def encode_single(path: str, image: bytes, **fields: str) -> bytes:
        return encode_request("POST", path, files={"image": image}, data=fields)

    probes, texts = photos[::2], [base64.b64encode(photo).decode() for photo in photos]
    return {name: encode_pairs(photos, method=name) for name in methods} | {
        "lark-plus, JSON": [
            encode_request("POST", "/verify", json={"image": a, "reference": b})
            for a, b in batched(texts, 2, strict=True)
        ],
        "/embed": [encode_single("/embed", each) for each in probes],
        "/detect": [encode_single("/detect", each) for each in probes],
        "/enroll": [
            encode_single("/enroll", each, subject=str(i)) for i, each in enumerate(probes)
        ],
        "/verify, a subject": [
            encode_single("/verify", each, subject="someone") for each in probes
        ],
        "/identify": [encode_single("/identify", each) for each in probes],
    }


def main(
    data: Annotated[Path, typer.Argument(help="Holds data/lfw, and the peers' models/.")],
    runs: Annotated[int, typer.Option(min=1, max=20, help="Each starts every server afresh.")] = 5,
    dlib_python: Annotated[
        str | None, typer.Option(help="A Python that has face_recognition and FastAPI.")
    ] = None,
    peers_only: Annotated[bool, typer.Option(help="Print only the tables with peers.")] = False,
) -> None:
    """Every server runs on the last core, and the client on the first."""
    cores = sorted(os.sched_getaffinity(0))
    photos = read_lfw_photos(data / "data/lfw", 1000)
    workloads = build_workloads(photos, has_dlib=dlib_python is not None)
    interfaces, megabytes = LatencyTable("request"), []
    with tempfile.TemporaryDirectory() as name:
        yunet = data / "models/face_detection_yunet_2023mar.onnx"
        network, quantised = data / "models/MobileFaceNet.onnx", Path(name, "quantised.onnx")
        cosine = quantise_network(yunet, network, quantised, photos[-60:])
        print(f"MobileFaceNet's 8-bit embeddings have a mean cosine of {cosine:.3f} with its own.")
        for run in range(runs):
            directory = Path(name, str(run))
            servers = {
                LARKFACE: Server(directory),
                PEER: PeerServer(directory, sys.executable, "plain", yunet, network),
                STRENGTHENED: PeerServer(
                    directory, sys.executable, "strengthened", yunet, quantised
                ),
            } | ({DLIB: PeerServer(directory, dlib_python, "dlib")} if dlib_python else {})
            with ExitStack() as stack:
                os.sched_setaffinity(0, cores[-1:])
                for server in servers.values():
                    stack.enter_context(server)
                os.sched_setaffinity(0, cores[:1])
                for table, server_names, requests in workloads:
                    table.measure_run(
                        {each: (servers[each].port, requests) for each in server_names}
                    )
                megabytes.append(servers[LARKFACE].measure_memory())
                if not peers_only:
                    rows = build_interface_requests(servers[LARKFACE], photos[42 * run :][:42])
                    port = servers[LARKFACE].port
                    interfaces.measure_run({each: (port, rows[each]) for each in rows})
    for workload in workloads:
        workload.table.print_rows()
    for label, values in zip(
        ("resident", "outside mapped files"), zip(*megabytes, strict=True), strict=True
    ):
        print(f"\nAfter these, one worker has {min(values):.0f} to {max(values):.0f} MB {label}.")
    if not peers_only:
        interfaces.print_rows()
        stages.main(photos[:300])
        os.sched_setaffinity(0, cores)
        throughput.main(15)
        commands.main(photos, data / "data/lfw")
        features.main(photos)


if __name__ == "__main__":
    typer.run(main)
