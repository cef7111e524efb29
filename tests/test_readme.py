"""The commands on the README's first screen work as they are printed."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from app.settings import Settings
from benchmarks.server.harness import Server

CHECKOUT = Path(__file__).parent.parent


def strip_uv_run(line):
    """`uv run` would only find the environment that this test already runs in."""
    return line.replace("uv run ", f"{shlex.quote(str(Path(sys.executable).parent))}/", 1)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_quick_start_commands_verify_and_enrol(tmp_path):
    first_screen = (CHECKOUT / "README.md").read_text(encoding="utf-8").split("\n## ")[0]
    serve, requests = re.findall(r"```sh\n(.*?)\n```", first_screen, re.DOTALL)[:2]
    (tmp_path / "scripts").symlink_to(CHECKOUT / "scripts")
    server = Server(tmp_path)
    server.build_command = lambda: shlex.split(strip_uv_run(serve))
    # The default port may be in use, so the server gets a free one.
    default_url = f"http://{Settings().host}:{Settings().port}"

    responses = []
    with server:
        for line in requests.splitlines():
            assert "http" not in line.replace(default_url, "")
            command = strip_uv_run(line).replace(default_url, server.url)
            output = subprocess.check_output(command, shell=True, cwd=tmp_path)
            if line.startswith("curl"):
                responses.append(json.loads(output))
    assert [response for response in responses if "code" in response] == []
    assert (responses[0]["match"], responses[-1]["match"]) == (True, False)
