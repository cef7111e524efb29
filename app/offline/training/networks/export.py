"""Export to ONNX."""

from pathlib import Path
from typing import Any

import onnx
import torch
from numpy.typing import NDArray
from onnxruntime import quantization
from torch import nn

from app.offline.training.networks.graph import remove_input_round_trip

_LAYER_TYPES = ("Conv", "Gemm", "MatMul")


def export_quantised(
    network: nn.Module, examples: NDArray[Any], path: Path, dynamic_shapes: Any = None
) -> None:
    """Write the network in 8 bits, for one input at a time. `examples` set its ranges."""
    model = torch.onnx.export(
        network.eval(),
        (torch.from_numpy(examples[:1]),),
        input_names=["input"],
        dynamic_shapes=dynamic_shapes,
        verbose=False,
    ).model_proto
    # The exporter's annotations hold stack traces with local paths.
    graph = model.graph
    for each in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        del each.metadata_props[:]
    quantization.quantize_static(
        model,
        path,
        _ExampleReader(examples),
        quant_format=quantization.QuantFormat.QOperator,
        op_types_to_quantize=[*_LAYER_TYPES, "Relu", "Add", "Reshape", "Transpose", "Resize"],
        # The last layer's outputs differ too much in range to share 8 bits.
        nodes_to_exclude=[node.name for node in graph.node if node.op_type in _LAYER_TYPES][-1:],
        activation_type=quantization.QuantType.QUInt8,
        per_channel=True,
        # With 7-bit weights no processor's sums saturate, so all give the same output.
        reduce_range=True,
    )
    quantised = onnx.load(path)
    remove_input_round_trip(quantised)
    onnx.save(quantised, path)


class _ExampleReader(quantization.CalibrationDataReader):
    def __init__(self, examples: NDArray[Any]) -> None:
        self._feeds = ({"input": example[None]} for example in examples)

    def get_next(self) -> dict[str, NDArray[Any]] | None:
        return next(self._feeds, None)
