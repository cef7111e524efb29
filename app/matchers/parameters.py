"""Named groups of arrays in one .npz file."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Group = TypeVar("Group")

_HALF_PRECISION_MIN_SIZE = 20_000
"""Arrays of this size are projections, for which float16 is precise enough."""
_SCALES_SUFFIX = "@scales"


def save_parameters(
    path: Path, entries: Mapping[str, NamedTuple | NDArray[Any]], bits: int | None = None
) -> None:
    """Large float arrays are stored as float16, or as integers of `bits` with a scale per row.

    An array that is already float16 stays so.
    """
    arrays: dict[str, Any] = {}
    for name, entry in entries.items():
        if isinstance(entry, tuple):
            arrays |= {f"{name}.{field}": value for field, value in entry._asdict().items()}
        else:
            arrays[name] = entry
    for name, array in list(arrays.items()):
        if array.dtype.kind != "f" or array.size < _HALF_PRECISION_MIN_SIZE:
            continue
        if bits is None or array.dtype == np.float16:
            arrays[name] = array.astype(np.float16)
        else:
            scales = np.abs(array).max(axis=-1, keepdims=True) / (2 ** (bits - 1) - 1) + 1e-20
            arrays[name] = np.rint(array / scales).astype(np.int8)
            arrays[name + _SCALES_SUFFIX] = scales.astype(np.float32)
    np.savez_compressed(path, **arrays)


class Parameters:
    def __init__(self, path: Path) -> None:
        with np.load(path) as file:
            self._arrays = {name: _convert_to_float32(file[name]) for name in file}
        for name in list(self._arrays):
            if name + _SCALES_SUFFIX in self._arrays:
                self._arrays[name] = self._arrays[name] * self._arrays.pop(name + _SCALES_SUFFIX)

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._arrays[name]

    def group(self, kind: Callable[..., Group], name: str) -> Group:
        """The named tuple that was saved under `name`."""
        prefix = f"{name}."
        fields = {key: array for key, array in self._arrays.items() if key.startswith(prefix)}
        return kind(**{key.removeprefix(prefix): array for key, array in fields.items()})


def _convert_to_float32(array: NDArray[Any]) -> NDArray[Any]:
    return array.astype(np.float32) if array.dtype.kind == "f" else array
