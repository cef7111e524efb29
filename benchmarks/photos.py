"""One embedding of each kind of photo, through each interface: `python -m benchmarks.photos DATA`.

DATA holds data/lfw. A refusal counts as an answer, since two of the kinds get one.
"""

import io
import statistics
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image
from skimage.data import rocket

from app import LarkfaceError, Service
from app.imaging.source import ImageSource
from app.settings import Settings
from benchmarks.features import measure_milliseconds
from benchmarks.inputs import TWELVE_MEGAPIXELS, make_large_photo, read_lfw_photos
from benchmarks.server.harness import LARKFACE, Server
from benchmarks.server.load import encode_request, send_sequentially

LFW_FACE_FRACTION = 0.4
PHOTO_COUNT = 5
GROUP_SIDE = 4


def encode_image(image: Image.Image, format_name: str = "JPEG", **options: object) -> bytes:
    image.save(file := io.BytesIO(), format_name, **options)
    return file.getvalue()


def make_group_photo(photos: list[bytes]) -> bytes:
    tiles = [np.asarray(Image.open(io.BytesIO(each))) for each in photos]
    rows = [np.hstack(tiles[row::GROUP_SIDE]) for row in range(GROUP_SIDE)]
    return make_large_photo(encode_image(Image.fromarray(np.vstack(rows))), TWELVE_MEGAPIXELS)


def build_inputs(lfw: Path) -> dict[str, list[ImageSource]]:
    pillow_heif.register_heif_opener()
    # Photos that the comparison with the peers does not use.
    photos = read_lfw_photos(lfw, 1000)[-(GROUP_SIDE**2) :]
    portraits = photos[:PHOTO_COUNT]
    inputs: dict[str, list[ImageSource]] = {"LFW, JPEG": [*portraits]}
    inputs["LFW, HEIC"] = [encode_image(Image.open(io.BytesIO(portraits[0])), "HEIF")]
    for face_width in (900, 400, 100, 40):
        side = round(face_width / LFW_FACE_FRACTION)
        inputs[f"12 MP JPEG, a face {face_width} pixels wide"] = [
            make_large_photo(each, TWELVE_MEGAPIXELS, side) for each in portraits
        ]
    no_face = make_large_photo(encode_image(Image.fromarray(rocket())), TWELVE_MEGAPIXELS)
    large = Image.open(io.BytesIO(make_large_photo(portraits[0], TWELVE_MEGAPIXELS)))
    return inputs | {
        "12 MP JPEG, no face": [no_face],
        f"12 MP JPEG, {len(photos)} faces": [make_group_photo(photos)],
        "12 MP progressive JPEG": [encode_image(large, quality=90, progressive=True)],
        "12 MP HEIC": [encode_image(large, "HEIF", enc_params={"preset": "ultrafast"})],
        "12 MP PNG": [encode_image(large, "PNG", compress_level=1)],
        "12 MP array": [np.asarray(large)],
    }


def embed_or_refuse(service: Service, image: ImageSource) -> None:
    with suppress(LarkfaceError):
        service.embed(image)


def measure_file_interfaces(files: list[bytes], port: int, directory: Path) -> tuple[float, float]:
    """Milliseconds for `/embed`, and for `larkface verify` of one file against itself."""
    requests = [encode_request("POST", "/embed", files={"image": each}) for each in files]
    seconds = statistics.median(each for _, each in send_sequentially(port, requests))
    (path := directory / "photo").write_bytes(files[0])
    command = partial(subprocess.run, [*LARKFACE, "verify", path, path], capture_output=True)
    return 1000 * seconds, min(measure_milliseconds(command) for _ in range(2))


def main(data: Path) -> None:
    print("| photo | Python `embed`, ms | `/embed`, ms | `larkface verify`, ms |")
    print("| --- | ---: | ---: | ---: |")
    with (
        tempfile.TemporaryDirectory() as name,
        Server(Path(name)) as server,
        Service(Settings(data_dir=Path(name, "python"))) as service,
    ):
        for title, images in build_inputs(data / "data/lfw").items():
            repeated = (images * PHOTO_COUNT)[:PHOTO_COUNT]
            times = [
                measure_milliseconds(partial(embed_or_refuse, service, each)) for each in repeated
            ]
            cells = [f"{statistics.median(times):.0f}", "", ""]
            if files := [each for each in repeated if isinstance(each, bytes)]:
                measured = measure_file_interfaces(files, server.port, Path(name))
                cells[1:] = (f"{each:.0f}" for each in measured)
            print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
