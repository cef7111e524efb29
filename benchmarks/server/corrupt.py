"""Send truncated and corrupted images: `python -m benchmarks.server.corrupt [COUNT [FILE...]]`.

Prints how often upload status came back. A crash or a hang ends the run with an error.
"""

import random
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import httpx

from benchmarks.server.harness import Server, make_photo

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM", "JPEG2000")


def _corrupt_file(file: bytes, rng: random.Random) -> bytes:
    if rng.random() < 0.25:
        return file[: rng.randrange(len(file))]
    corrupted = bytearray(file)
    # Damage to the header exercises more decoder paths than damage to the pixels.
    max_offset = rng.choice((64, 700, len(file)))
    for _ in range(rng.choice((1, 2, 8))):
        offset = rng.randrange(min(max_offset, len(file)))
        corrupted[offset : offset + rng.choice((0, 1, 1, 1, 4))] = rng.randbytes(1)
    return bytes(corrupted)


def send_corrupted_images(
    client: httpx.Client, count: int, extra_files: Sequence[bytes] = ()
) -> Counter[int]:
    rng = random.Random(0)
    files = [
        *(make_photo(side=160, image_format=image_format) for image_format in FORMATS),
        *extra_files,
    ]
    uploads = (_corrupt_file(files[index % len(files)], rng) for index in range(count))
    return Counter(client.post("/embed", files={"image": upload}).status_code for upload in uploads)


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 4000
    extra_files = [Path(name).read_bytes() for name in sys.argv[2:]]
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        Server(Path(temporary_directory)) as server,
    ):
        with server.open_client() as client:
            print(dict(send_corrupted_images(client, count, extra_files)))
        print(f"{server.measure_resident_megabytes():.0f} MB offset the end")
