"""MobileFaceNet in 8 bits, for the strengthened peer."""

from pathlib import Path

import numpy as np
from onnxruntime import quantization
from onnxruntime.quantization.shape_inference import quant_pre_process

from benchmarks.peers import compute_cosine, load_aligner, load_network

INPUT_NAME = "input0"


class _CropReader(quantization.CalibrationDataReader):
    def __init__(self, crops: list[np.ndarray]) -> None:
        self._feeds = ({INPUT_NAME: crop} for crop in crops)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def quantise_network(yunet: Path, source: Path, target: Path, photos: list[bytes]) -> float:
    """Calibrate on half of `photos`. Returns the mean cosine with `source` on the other half."""
    crops = list(map(load_aligner(yunet, is_reduced=False), photos))
    quant_pre_process(source, target, skip_symbolic_shape=True)
    # The fastest of ONNX Runtime's formats on AVX2. `reduce_range` prevents saturation there.
    quantization.quantize_static(
        target,
        target,
        _CropReader(crops[::2]),
        quant_format=quantization.QuantFormat.QOperator,
        activation_type=quantization.QuantType.QUInt8,
        per_channel=True,
        reduce_range=True,
    )
    exact, quantised = load_network(source), load_network(target)
    return float(np.mean([compute_cosine(exact(crop), quantised(crop)) for crop in crops[1::2]]))
