"""An installation that cannot be written to still compiles its kernels."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import app

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")

KERNEL = """
import numba

@numba.njit(cache=True)
def add_one(value):
    return value + 1
"""


@pytest.fixture
def run_kernel(tmp_path):
    """Runs a kernel in a copy of the package, and gives the directory of its cache.

    Regular files stand where the directories would be made, which stops root as well.
    """
    package = tmp_path / "app"
    shutil.copytree(
        Path(app.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    (package / "example.py").write_text(KERNEL)
    (package / "__pycache__").touch()
    (tmp_path / "home").touch()
    (tmp_path / "tmp").mkdir()

    def run_program(first_import="sys"):
        program = (
            f"import {first_import}; from app.example import add_one; "
            "add_one(1); print(add_one.stats.cache_path)"
        )
        environment = {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path / "tmp")}
        command = [sys.executable, "-c", program]
        return Path(
            subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
        ).parent

    return run_program


def test_a_read_only_installation_caches_in_a_private_directory(run_kernel, tmp_path):
    directory = run_kernel(first_import="numba")
    assert directory == tmp_path / "tmp" / f"larkface-kernels-{os.geteuid()}"
    assert directory.stat().st_mode & 0o077 == 0


def test_a_directory_that_others_can_write_is_not_used(run_kernel, tmp_path):
    (shared := tmp_path / "tmp" / f"larkface-kernels-{os.geteuid()}").mkdir()
    shared.chmod(0o777)
    assert run_kernel() != shared and list(shared.iterdir()) == []
