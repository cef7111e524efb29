"""The wall time of each command, from process start to exit."""

import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.server.harness import LARKFACE, build_environment, make_photo


def write_photos(directory: Path, photos: list[bytes]) -> None:
    directory.mkdir(parents=True)
    for index, data in enumerate(photos):
        (directory / f"{index}.jpg").write_bytes(data)


def run_command(directory: Path, *arguments: str, **settings: object) -> None:
    """`directory` is both the working directory and the data directory."""
    environment = build_environment({"data_dir": directory} | settings)
    subprocess.run(
        [*LARKFACE, *arguments], cwd=directory, env=environment, capture_output=True, check=True
    )


def main(photos: list[bytes], lfw: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        write_photos(scratch / "photos", photos)
        (scratch / "one.jpg").write_bytes(make_photo())
        commands = {
            "`--help`": ["--help"],
            "`verify`, two photos": ["verify", "one.jpg", "one.jpg"],
            f"`enroll`, {len(photos)} photos": ["enroll", "photos", "--by-file-name"],
            "`export` of those": ["export", "backup.zip"],
            "`evaluate`, LFW's 1,000 test pairs": ["evaluate", str(lfw.resolve()), "--no-cache"],
        }
        print("\n| command | seconds |\n| --- | ---: |")
        for title, arguments in commands.items():
            start = time.perf_counter()
            run_command(scratch, *arguments)
            print(f"| {title} | {time.perf_counter() - start:.2f} |")
