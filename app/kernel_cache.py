"""A writable directory for Numba's cache, which raises an error at import where it has none."""

import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_CACHE_VARIABLE = "NUMBA_CACHE_DIR"


def configure_kernel_cache() -> None:
    """Set NUMBA_CACHE_DIR if neither it nor the package's own `__pycache__` can be written."""
    configured = os.environ.get(_CACHE_VARIABLE)
    if _is_writable(Path(configured) if configured else Path(__file__).with_name("__pycache__")):
        return
    directory = next(filter(_is_writable, _list_candidates()), None)
    if directory is not None:
        os.environ[_CACHE_VARIABLE] = str(directory)
        if numba := sys.modules.get("numba"):
            numba.config.reload_config()


def _list_candidates() -> Iterator[Path]:
    from platformdirs import user_cache_path

    yield user_cache_path("larkface", appauthor=False) / "kernels"
    # A container with a read-only root has no temporary directory but /dev/shm.
    for get_parent in (tempfile.gettempdir, lambda: "/dev/shm"):
        with suppress(OSError):
            yield _make_private_directory(Path(get_parent()))


def _make_private_directory(parent: Path) -> Path:
    """Numba unpickles its cache, so no other user may be able to write to it."""
    if sys.platform != "win32":
        directory = parent / f"larkface-kernels-{os.geteuid()}"
        with suppress(FileExistsError):
            directory.mkdir(mode=0o700)
        status = directory.lstat()
        is_private = status.st_uid == os.geteuid() and not status.st_mode & 0o077
        if stat.S_ISDIR(status.st_mode) and is_private:
            return directory
    return Path(tempfile.mkdtemp(prefix="larkface-kernels-", dir=parent))


def _is_writable(directory: Path) -> bool:
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(directory, os.W_OK)
