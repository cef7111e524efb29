"""Training images as WebP in .npz shards, small enough to copy to a machine with a GPU."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from app.arrays import Pixels
from app.errors import DatasetError

MAX_SHARD_BYTES = 20_000_000

Record = tuple[Pixels, Mapping[str, Any]]
"""An RGB image, and its value in each column. A column's values have one shape."""


def write_shards(records: Iterable[Record], directory: Path, name: str, quality: int) -> None:
    """Write `NAME-0.npz`, `NAME-1.npz` and so on, with images at that WebP `quality`."""
    directory.mkdir(parents=True, exist_ok=True)
    for stale in directory.glob(f"{name}-*.npz"):
        stale.unlink()
    files, rows = [], []
    for image, row in records:
        files.append(
            cv2.imencode(".webp", image[..., ::-1], [cv2.IMWRITE_WEBP_QUALITY, quality])[1]
        )
        rows.append(row)
    sizes = np.array([file.size for file in files])
    shard_indices = sizes.cumsum() // MAX_SHARD_BYTES
    for shard_index in np.unique(shard_indices):
        members = np.flatnonzero(shard_indices == shard_index)
        columns: dict[str, Any] = {key: [rows[i][key] for i in members] for key in rows[0]}
        np.savez_compressed(
            directory / f"{name}-{shard_index}.npz",
            encoded=np.concatenate([files[i].ravel() for i in members]),
            sizes=sizes[members],
            **columns,
        )


def read_shards(directory: Path, name: str) -> tuple[list[Pixels], dict[str, NDArray[Any]]]:
    """The images and the columns that `write_shards` wrote."""
    shards = [dict(np.load(path)) for path in sorted(directory.glob(f"{name}-*.npz"))]
    if not shards:
        raise DatasetError(f"{directory} has no {name}-*.npz. Run the `prepare` command.")
    columns = {key: np.concatenate([shard[key] for shard in shards]) for key in shards[0]}
    files = np.split(columns.pop("encoded"), columns.pop("sizes").cumsum()[:-1])
    with ThreadPoolExecutor() as pool:
        images = pool.map(lambda file: cv2.imdecode(file, cv2.IMREAD_COLOR_RGB), files)
        return [np.asarray(image, np.uint8) for image in images], columns
