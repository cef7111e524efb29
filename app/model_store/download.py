"""Third-party models, downloaded from the Hugging Face hub and checked by SHA-256."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import hf_hub_download

from app.errors import ModelError
from app.model_store.directory import compute_checksum


class HubFile(NamedTuple):
    repository: str
    name: str
    sha256: str
    revision: str
    """A commit hash, so that a later upload to the repository cannot change the file."""


SFACE = HubFile(
    "opencv/face_recognition_sface",
    "face_recognition_sface_2021dec.onnx",
    "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
    "3d7082438a6e4551e840c9b2bb60b71e8da4b524",
)


def download_file(file: HubFile, directory: Path) -> Path:
    """Download `file` unless `directory` has it. It is renamed into place once verified."""
    target = directory / file.name
    if target.is_file() and compute_checksum(target) == file.sha256:
        return target
    with tempfile.TemporaryDirectory(dir=directory) as staging:
        try:
            downloaded = Path(
                hf_hub_download(
                    file.repository,
                    file.name,
                    revision=file.revision,
                    local_dir=staging,
                    token=False,
                )
            )
        except Exception as error:  # The hub's client and its HTTP library share no base class.
            raise ModelError(
                f"Could not download {file.name} from {file.repository}: "
                f"{error.__cause__ or error}\nYou can also put that file in {directory} yourself."
            ) from error
        if compute_checksum(downloaded) != file.sha256:
            raise ModelError(f"The downloaded {file.name} has the wrong SHA-256, and was deleted.")
        return downloaded.replace(target)
