"""The input's round trip through floats is removed only where that changes no output."""

import numpy as np
import onnxruntime
import pytest
from onnx import parser

from app.offline.training.networks.graph import remove_input_round_trip


@pytest.mark.parametrize(
    ("scale", "zero_point", "node_count"), [(1 / 64, 128, 2), (1 / 64, 127, 6), (0.015, 128, 6)]
)
def test_the_output_is_unchanged(scale, zero_point, node_count):
    model = parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 20]>
        network (uint8[16, 16] input) => (float[16, 16] output)
        <float c = {{64}}, float d = {{2}}, float s = {{{scale}}}, uint8 z = {{{zero_point}}}>
        {{
            floats = Cast<to = 1>(input)
            scaled = Div(floats, c)
            centred = Sub(scaled, d)
            transposed = Transpose(centred)
            levels = QuantizeLinear(transposed, s, z)
            output = DequantizeLinear(levels, s, z)
        }}""")

    def run_model():
        session = onnxruntime.InferenceSession(model.SerializeToString())
        return session.run(None, {"input": np.arange(256, dtype=np.uint8).reshape(16, 16)})[0]

    expected = run_model()
    remove_input_round_trip(model)
    assert len(model.graph.node) == node_count
    np.testing.assert_array_equal(run_model(), expected)
