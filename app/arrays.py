"""Names for the array types that cross module boundaries."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
"""Real numbers. Templates and descriptors are float32."""

Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

Pixels = NDArray[np.uint8]
"""An image: (rows, columns, 3) in RGB order, or (rows, columns) where documented as greyscale."""


def normalise_rows(vectors: Floats) -> Floats:
    """Scale along the last axis to unit length. Zero vectors stay zero."""
    lengths: Floats = np.sqrt(np.vecdot(vectors, vectors))[..., None]
    return vectors / np.maximum(lengths, 1e-12)
