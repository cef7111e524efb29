"""Running a decoder in a subprocess with a memory limit and a timeout.

This is for formats whose header does not bound the cost of decoding, and for decoders that would
hold the interpreter lock. A crash there costs one image, not the worker.
"""

import json
import os
import subprocess
import sys
import threading
import time
from typing import IO

import numpy as np
from PIL import Image

from app.arrays import Pixels
from app.errors import TooLarge, UnsupportedImage
from app.imaging.limits import LARGE_DECODE_BYTES, MAX_DECODE_BYTES, check_size, get_stored_bytes
from app.imaging.loading import DecodedImage
from app.imaging.raster import ArrayRaster
from app.scheduling import (
    LARGE_LANE,
    POLL_SECONDS,
    SLOW_LANE,
    Job,
    enter_lane,
    get_current_job,
    raise_if_cancelled,
)

TIMEOUT_SECONDS = 60
# A longer file would seldom fit LARGE_DECODE_BYTES, so that attempt is skipped.
SMALL_FILE_BYTES = 500_000

# What the interpreter needs to start. Keys and the database URL must not be inherited.
_INHERITED_VARIABLES = (
    "DYLD_LIBRARY_PATH",
    "LD_LIBRARY_PATH",
    "PYTHONDONTWRITEBYTECODE",
    "PYTHONHOME",
    "SYSTEMROOT",
)
_MAX_HEADER_BYTES = 1 << 16


def decode_in_subprocess(data: bytes, format_name: str) -> DecodedImage | ArrayRaster:
    if len(data) <= SMALL_FILE_BYTES:
        enter_lane(SLOW_LANE)
        if decoded := run_decoder(data, format_name, LARGE_DECODE_BYTES):
            return decoded
    enter_lane(LARGE_LANE)
    decoded = run_decoder(data, format_name, MAX_DECODE_BYTES)
    assert decoded is not None
    return decoded


def run_decoder(
    data: bytes, format_name: str, memory_bytes: int
) -> DecodedImage | ArrayRaster | None:
    """The image, or None if it needs an allowance above `memory_bytes`."""
    environment = {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
    environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    module = "app.imaging.decoder_process"
    deadline, finished = time.monotonic() + TIMEOUT_SECONDS, threading.Event()
    with subprocess.Popen(
        [sys.executable, "-P", "-m", module, format_name, str(memory_bytes)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
    ) as process:
        assert process.stdin and process.stdout
        arguments = (process, get_current_job(), deadline, finished)
        threading.Thread(
            target=_supervise_process, args=arguments, name="decoder", daemon=True
        ).start()
        try:
            with process.stdin:
                process.stdin.write(data)
            return read_decoded(process.stdout, format_name)
        except OSError, ValueError:
            raise_if_cancelled()
            if time.monotonic() >= deadline:
                raise TooLarge(f"Decoding the image took over {TIMEOUT_SECONDS} s.") from None
            raise
        finally:
            finished.set()
            process.kill()


def _supervise_process(
    process: subprocess.Popen[bytes], job: Job | None, deadline: float, finished: threading.Event
) -> None:
    while not finished.wait(POLL_SECONDS):
        if time.monotonic() >= deadline or (job and job.is_cancelled):
            process.kill()


def read_decoded(stream: IO[bytes], format_name: str) -> DecodedImage | ArrayRaster | None:
    """Parse the output of `decoder_process`. Raises ValueError if it is incomplete."""
    header = json.loads(stream.readline(_MAX_HEADER_BYTES))
    if header.get("retry"):
        return None
    if "code" in header:
        raise (TooLarge if header["code"] == TooLarge.code else UnsupportedImage)(header["detail"])
    mode, (width, height), band_rows = header["mode"], header["size"], header["band_rows"]
    check_size((width, height), format_name, get_stored_bytes(mode))
    if mode == "RGB" and "transparency" not in header:
        return ArrayRaster(_read_rgb_pixels(stream, width, height), header["orientation"])
    row_bytes = len(Image.new(mode, (width, 1)).tobytes())
    image = Image.new(mode, (width, height), None)
    try:
        for top in range(0, height, band_rows):
            row_count = min(band_rows, height - top)
            band = Image.frombytes(mode, (width, row_count), stream.read(row_count * row_bytes))
            image.paste(band, (0, top))
    except BaseException:
        image.close()
        raise
    if "palette" in header:
        image.putpalette(*header["palette"])
    if "transparency" in header:
        image.info["transparency"] = header["transparency"]
    return DecodedImage(image, 1, image.size, header["orientation"])


def _read_rgb_pixels(stream: IO[bytes], width: int, height: int) -> Pixels:
    """Raises ValueError if `stream` ends early."""
    return np.frombuffer(stream.read(3 * width * height), np.uint8).reshape(height, width, 3)
