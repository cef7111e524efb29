"""The model directory: its location, its manifest of checksums, and staged updates."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from app.errors import ModelError

MANIFEST = "manifest.json"

_PACKAGE = Path(__file__).resolve().parent.parent
_WHEEL_MODEL_DIR = _PACKAGE / "model_files"
SHIPPED_MODEL_DIR = _WHEEL_MODEL_DIR if _WHEEL_MODEL_DIR.is_dir() else _PACKAGE.parent / "models"


def compute_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_manifest(directory: Path) -> dict[str, str]:
    """The SHA-256 of each model file, by name."""
    try:
        manifest: dict[str, str] = json.loads((directory / MANIFEST).read_bytes())
    except (OSError, ValueError) as error:
        raise ModelError(f"{directory} is not a model directory: {error}") from error
    return manifest


def record_checksums(directory: Path, names: Iterable[str]) -> None:
    """Add the checksums of the files in `names` to the manifest."""
    manifest = read_manifest(directory) if (directory / MANIFEST).exists() else {}
    manifest |= {name: compute_checksum(directory / name) for name in names}
    (directory / MANIFEST).write_text(json.dumps(manifest, indent=2, sort_keys=True) + "\n")


def compute_fingerprint(
    directory: Path, names: Iterable[str], constants: Iterable[str] = ()
) -> str:
    """Verify the files in `names` against the manifest, and hash them with `constants`."""
    manifest = read_manifest(directory)
    digest = hashlib.sha256(" ".join(constants).encode())
    for name in names:
        path = directory / name
        if not path.is_file() or compute_checksum(path) != manifest.get(name):
            raise ModelError(f"{path} is missing, or its checksum differs from {MANIFEST}.")
        digest.update(manifest[name].encode())
    return digest.hexdigest()[:16]


@contextmanager
def stage_directory(base: Path, output: Path) -> Iterator[Path]:
    """Yield a copy of `base`, whose files move to `output` only if the block succeeds."""
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output) as temporary:
        for file in base.iterdir():
            # The model card describes the shipped models, not these.
            if file.is_file() and file.suffix != ".md":
                shutil.copyfile(file, Path(temporary, file.name))
        yield Path(temporary)
        for file in sorted(Path(temporary).iterdir(), key=lambda file: file.name == MANIFEST):
            file.replace(output / file.name)
