"""Simplification of a quantised ONNX graph."""

import onnx
from onnx import numpy_helper


def remove_input_round_trip(model: onnx.ModelProto) -> None:
    """Remove `(float(bytes) / c - d)` and its quantisation, if they give the same bytes back.

    That is so when the examples span 0 to 255. Layout operators in between are kept.
    """
    graph = model.graph
    constants = {each.name: each for each in graph.initializer} | {
        node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"
    }
    operators = ("Cast", "Div", "Sub", "QuantizeLinear")
    nodes = [node for node in graph.node if node.op_type in operators][: len(operators)]
    if tuple(node.op_type for node in nodes) != operators:
        return
    divisor, subtrahend, scale, zero_point = (
        numpy_helper.to_array(constants[name]).item() for node in nodes for name in node.input[1:]
    )
    if scale * divisor != 1 or zero_point != subtrahend * divisor:
        return
    for removed in nodes:
        graph.node.remove(removed)
        for node in graph.node:
            node.input[:] = [removed.input[0] if n == removed.output[0] else n for n in node.input]
    # These declare the intermediate values as floats.
    del graph.value_info[:]
