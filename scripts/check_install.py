"""Install the project outside its checkout, start it, and verify two photos over HTTP.

    uv run python -m scripts.check_install [wheel] [sdist] [git]

With no argument all three are checked. `git` installs the last commit, not the working tree. The
command is the README's. The wheel is run with its installation and home directory read-only.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path

from benchmarks.server.harness import Server
from scripts.sample_photos import make_sample_photos

CHECKOUT = Path(__file__).resolve().parent.parent
SOURCES = ("wheel", "sdist", "git")


class InstalledServer(Server):
    def __init__(self, program: Path, directory: Path) -> None:
        super().__init__(directory)
        self._program = program
        # PYTHONPATH would expose the checkout, and the others a writable cache directory.
        for name in ("PYTHONPATH", "NUMBA_CACHE_DIR", "XDG_CACHE_HOME"):
            self._environment.pop(name, None)
        self._environment |= {"HOME": str(directory / "tools"), "TMPDIR": str(directory)}

    def build_command(self) -> list[str]:
        # Root ignores permissions unless it drops CAP_DAC_OVERRIDE.
        unprivileged = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
        return [*(unprivileged if os.geteuid() == 0 else ()), str(self._program), "serve"]


def install_project(source: str, directory: Path) -> Path:
    """Install into a new environment with only the declared dependencies. Returns the program."""
    if source == "git":
        requirement = f"git+{CHECKOUT.as_uri()}"
    else:
        command = ["uv", "build", "--quiet", f"--{source}", "--out-dir", directory, CHECKOUT]
        subprocess.run(command, check=True)
        (requirement,) = map(str, directory.glob("larkface-*"))
    readme = (CHECKOUT / "README.md").read_text(encoding="utf-8")
    (install_command,) = set(re.findall(r"uv tool install --python \S+", readme))
    locations = {"UV_TOOL_DIR": str(directory / "tools"), "UV_TOOL_BIN_DIR": str(directory / "bin")}
    subprocess.run(
        [*shlex.split(install_command), "--quiet", requirement],
        cwd=directory,
        env=os.environ | locations,
        check=True,
    )
    return directory / "bin" / "larkface"


def make_read_only(root: Path) -> None:
    """Directories only: the files are hard links into uv's cache."""
    for directory, _, _ in root.walk():
        directory.chmod(0o555)


def check_installation(source: str, directory: Path) -> dict[str, bool]:
    """Install from `source` and serve. Returns whether each named check passed."""
    photos = make_sample_photos()
    program = install_project(source, directory)
    if source == "wheel":
        make_read_only(directory / "tools")
    with (
        chdir(directory),
        InstalledServer(program, directory) as server,
        server.open_client() as client,
    ):

        def is_match(reference: str) -> bool:
            files = {"image": photos["collins.jpg"], "reference": photos[reference]}
            return bool(client.post("/verify", files=files).raise_for_status().json()["match"])

        files = {"image": photos["hopper.jpg"]}
        return {
            "matches": is_match("collins-2.jpg"),
            "rejects an impostor": not is_match("hopper.jpg"),
            "enrols": client.post("/enroll", data={"subject": "grace"}, files=files).is_success,
            "serves the page": all(
                client.get(path).is_success for path in ("/", "/static/main.js")
            ),
        }


def main(sources: Sequence[str]) -> None:
    if not set(sources) <= set(SOURCES):
        sys.exit(__doc__)
    for source in sources:
        with tempfile.TemporaryDirectory() as directory:
            results = check_installation(source, Path(directory))
        print(source, results)
        if not all(results.values()):
            sys.exit(1)


if __name__ == "__main__":
    main(sys.argv[1:] or SOURCES)
