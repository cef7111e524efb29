"""Running ONNX models."""

from pathlib import Path

import onnxruntime


def open_session(model_path: Path) -> onnxruntime.InferenceSession:
    """A thread-safe session that computes on the calling thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    # A memory pattern is cached per input shape, and the number of shapes is unbounded.
    options.enable_mem_pattern = False
    # The arena would retain the memory of the largest input, and is no faster than malloc.
    options.enable_cpu_mem_arena = False
    return onnxruntime.InferenceSession(model_path, options, providers=["CPUExecutionProvider"])
