"""Running an ONNX graph. This is the only importer of ONNX Runtime."""

import os
from collections.abc import Callable

import numpy as np


def load_graph(graph: bytes) -> Callable[[np.ndarray], list[np.ndarray]]:
    """Return a function from the graph's one input to its outputs, which runs on one thread."""
    # ONNX Runtime reports usage to its maker, unless this is set before it starts.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    (graph_input,) = session.get_inputs()
    return lambda values: session.run(None, {graph_input.name: values})
