"""Shared by the server benchmarks and tests: a server process on loopback, and photos."""

import io
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Self

import httpx
import psutil
from PIL import Image, ImageEnhance

from scripts.sample_photos import make_sample_photos

START_TIMEOUT_SECONDS = 180
LARKFACE = (sys.executable, "-c", "from app.cli.main import main; main()")


@cache
def _load_face_crops() -> dict[str, Image.Image]:
    samples = make_sample_photos()
    crops = {"collins": (99, 0, 349, 250), "hopper": (50, 0, 480, 430)}
    return {
        name: Image.open(io.BytesIO(samples[f"{name}.jpg"])).crop(box).resize((250, 250))
        for name, box in crops.items()
    }


def make_photo(
    person: str = "collins", variant: int = 0, side: int = 250, image_format: str = "JPEG"
) -> bytes:
    """A photo of "collins" or "hopper". Each variant, up to 200, differs slightly."""
    image = ImageEnhance.Brightness(_load_face_crops()[person]).enhance(1 - variant % 10 / 50)
    image = image.rotate(variant // 10 / 4, Image.Resampling.BICUBIC).resize((side, side))
    file = io.BytesIO()
    image.save(file, image_format, quality=90)
    return file.getvalue()


def enroll_subject(
    client: httpx.Client, subject: str, *images: bytes, **fields: str
) -> httpx.Response:
    files = [("image", image) for image in images]
    return client.post("/enroll", data={"subject": subject, **fields}, files=files)


def verify_subject(
    client: httpx.Client, subject: str, image: bytes, **fields: str
) -> httpx.Response:
    return client.post("/verify", data={"subject": subject, **fields}, files={"image": image})


def build_environment(settings: dict[str, object]) -> dict[str, str]:
    """This process's environment, with `settings` in place of its own."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("LARKFACE_")}
    return inherited | {f"LARKFACE_{name.upper()}": str(value) for name, value in settings.items()}


class Server:
    """`larkface serve` with its own data directory. Keyword arguments are its settings."""

    def __init__(self, directory: Path, **settings: object) -> None:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port: int = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        directory.mkdir(parents=True, exist_ok=True)
        self.log = directory / f"{self.port}.log"
        settings = {"data_dir": directory / "data", "workers": 1, "port": self.port} | settings
        self._environment = build_environment(settings)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        self.kill()

    def build_command(self) -> list[str]:
        return [*LARKFACE, "serve"]

    def start(self) -> None:
        command = self.build_command()
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                command, env=self._environment, stdout=log, stderr=log, start_new_session=True
            )
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        with self.open_client() as client:
            while self.process.poll() is None and time.monotonic() < deadline:
                with suppress(httpx.TransportError):
                    if client.get("/readyz").is_success:
                        return
                time.sleep(0.02)
        self.kill()
        raise RuntimeError(f"The server did not start:\n{self.log.read_text()[-3000:]}")

    def kill(self) -> None:
        """SIGKILL the server with its workers."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def open_client(self) -> httpx.Client:
        return httpx.Client(base_url=self.url, timeout=60, trust_env=False, verify=False)

    def measure_memory(self) -> tuple[float, float]:
        """Megabytes that all the server's processes have resident, and the part not in files."""
        supervisor = psutil.Process(self.process.pid)
        usages = [supervisor.memory_info()]
        for child in supervisor.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                # Between vfork and exec, a child reports its parent's memory as its own.
                if child.cmdline() != psutil.Process(child.ppid()).cmdline():
                    usages.append(child.memory_info())
        resident = sum(usage.rss for usage in usages)
        return resident / 1e6, (
            resident - sum(getattr(usage, "shared", 0) for usage in usages)
        ) / 1e6

    def measure_resident_megabytes(self) -> float:
        return self.measure_memory()[0]
