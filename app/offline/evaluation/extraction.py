"""Parallel feature extraction, with a progress bar and a cache."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
from rich.console import Console
from rich.markup import escape
from rich.progress import track
from threadpoolctl import threadpool_limits

from app.arrays import Flags, Floats
from app.errors import DatasetError, LarkfaceError
from app.matchers.scoring.pairing import Listed
from app.model_store.constants import SOURCE_ROOT
from app.offline.calibration.rates import REFUSED

Describe = Callable[[bytes], Floats]

_BATCH_SIZE = 64


class Refusal(NamedTuple):
    code: str
    detail: str


@dataclass(frozen=True)
class PhotoFeatures:
    values: Floats
    """An entry per photo. A refused photo's is all zeros."""
    refusals: dict[int, Refusal]

    @property
    def usable(self) -> Flags:
        return ~np.isin(np.arange(len(self.values)), list(self.refusals))

    def mark_refused(self, scores: Floats, pairing: Listed) -> Floats:
        """The scores, with `REFUSED` for each pair that has a refused photo."""
        return np.where(np.logical_and(*pairing.select_sides(self.usable)), scores, REFUSED)


class Cache(NamedTuple):
    directory: Path
    key: str
    """Identifies all that affects the values, except the photos and the code."""


def extract_features(
    photos: Sequence[Path], describe: Describe, label: str, cache: Cache | None = None
) -> PhotoFeatures:
    """Describe each photo's bytes. A photo that cannot be read or is refused goes in `refusals`."""
    describe_batch = _describe_batch
    if cache:
        cache.directory.mkdir(
            mode=0o700, parents=True, exist_ok=True
        )  # Templates are personal data.
        describe_batch = joblib.Memory(cache.directory, verbose=0).cache(
            _describe_batch, ignore=["describe"]
        )
    key = (cache and cache.key, _hash_source())
    batches = [photos[start : start + _BATCH_SIZE] for start in range(0, len(photos), _BATCH_SIZE)]
    values, refusals = None, {}
    with threadpool_limits(1):
        results = joblib.Parallel(n_jobs=-1, prefer="threads", return_as="generator")(
            joblib.delayed(describe_batch)(
                batch, describe, (key, [_get_file_signature(photo) for photo in batch])
            )
            for batch in batches
        )
        progress = track(results, escape(label), len(batches), console=Console(stderr=True))
        for index, result in enumerate(result for batch in progress for result in batch):
            if isinstance(result, Refusal):
                refusals[index] = result
                continue
            if values is None:
                values = np.zeros((len(photos), *result.shape), np.float32)
            values[index] = result
    if values is None:
        raise DatasetError(f"No photo could be used. {photos[0]}: {refusals[0].detail}")
    return PhotoFeatures(values, refusals)


def _hash_source() -> str:
    paths = sorted(SOURCE_ROOT.glob("app/**/*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def _get_file_signature(photo: Path) -> tuple[str, int, int, int] | None:
    try:
        status = photo.stat()
    except OSError, ValueError:
        return None
    return str(photo.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _describe_batch(
    photos: Sequence[Path], describe: Describe, cache_key: object
) -> list[Floats | Refusal]:
    return [_describe_photo(photo, describe) for photo in photos]


def _describe_photo(photo: Path, describe: Describe) -> Floats | Refusal:
    try:
        data = photo.read_bytes()
    except (OSError, ValueError) as error:
        return Refusal("unreadable", f"{getattr(error, 'strerror', error)}.")
    try:
        return describe(data)
    except LarkfaceError as error:
        return Refusal(error.code, error.detail)
