"""Converting a network's layers to an ONNX graph, which runs without torch."""

import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from crackecho.learning.model import Model, compute_network_shape
from crackecho.learning.prediction.onnx_runtime import load_graph
from crackecho.runtime.threads import limit_to_one_thread

_OPSET = 20
_TOLERANCE = 1e-4  # in standard deviations of the labels


@limit_to_one_thread()
def convert_network(model: Model, exhaustive: bool = False) -> bytes | None:
    """Return a graph from `card.compute_inputs` to the standardised outputs, for any row count.

    The result is None unless the graph agrees with the network. With `exhaustive`, the slower
    exporter is tried too.
    """
    shape, rng = compute_network_shape(model.card), np.random.default_rng(0)
    # An exporter may freeze the row count or a branch, so the check has other rows than the trace.
    traced_inputs, checked_inputs = (
        torch.from_numpy(rng.standard_normal((row_count, shape.channels, shape.steps), np.float32))
        for row_count in (2, 3)
    )
    network = model.network.eval()
    with torch.no_grad():
        expected = network(checked_inputs).numpy()
    for export in (_export_by_tracing, _export_by_dynamo) if exhaustive else (_export_by_tracing,):
        # The exporters and ONNX Runtime have no common exception class.
        with suppress(Exception), warnings.catch_warnings(action="ignore"), _discard_stdout():
            graph = export(network, traced_inputs)
            (actual,) = load_graph(graph)(checked_inputs.numpy())
            if actual.shape == expected.shape and np.allclose(
                actual, expected, _TOLERANCE, _TOLERANCE
            ):
                return graph
    return None


def _export_by_tracing(network: torch.nn.Module, inputs: torch.Tensor) -> bytes:
    """Use the TorchScript exporter, which knows fewer operators but is some 50 times as fast."""
    torch.onnx.register_custom_op_symbolic("aten::mT", _transpose_last_axes, _OPSET)
    content: Any = io.BytesIO()
    torch.onnx.export(
        network,
        (inputs,),
        content,
        input_names=["inputs"],
        opset_version=_OPSET,
        dynamo=False,
        dynamic_axes={"inputs": {0: "rows"}},
    )
    return content.getvalue()


def _transpose_last_axes(graph: Any, value: Any) -> Any:
    *leading_axes, row_axis, column_axis = range(value.type().dim())
    return graph.op("Transpose", value, perm_i=[*leading_axes, column_axis, row_axis])


def _export_by_dynamo(network: torch.nn.Module, inputs: torch.Tensor) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    program = torch.onnx.export(
        network,
        (inputs,),
        input_names=["inputs"],
        opset_version=_OPSET,
        dynamic_shapes=({0: "rows"},),
        verbose=False,
    )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # They hold stack traces, with this machine's paths.
    return program.model_proto.SerializeToString()


@contextmanager
def _discard_stdout() -> Iterator[None]:
    """On an unknown operator, torch's C++ code prints the whole graph to file descriptor 1."""
    sys.stdout.flush()
    original = os.dup(1)
    try:
        with Path(os.devnull).open("wb") as sink:
            os.dup2(sink.fileno(), 1)
        yield
    finally:
        os.dup2(original, 1)
        os.close(original)
