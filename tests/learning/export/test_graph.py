"""Exported graphs agree with the models, and the tracer with NumPy."""

from typing import get_args

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, helper

from crackecho import api
from crackecho.learning.design import NetworkDesign
from crackecho.learning.export.network import convert_network
from crackecho.learning.export.tracing import GraphBuilder, RealArray
from crackecho.learning.front_end import compute_network_input
from crackecho.learning.model import Model
from crackecho.learning.networks import Network
from crackecho.learning.prediction.onnx_runtime import load_graph


def run_traced(function, values):
    """Trace `function` on two rows, and run its graph on all of `values`."""
    builder = GraphBuilder()
    result = function(RealArray(builder, "input", values[:2].astype(float)))
    ends = [
        [helper.make_tensor_value_info(n, TensorProto.DOUBLE, None)] for n in ("input", result.name)
    ]
    graph = helper.make_graph(builder.nodes, "test", *ends, list(builder.constants.values()))
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 20)])
    return load_graph(model.SerializeToString())(values.astype(float))[0]


@pytest.mark.parametrize("ideal", [True, False])
@pytest.mark.parametrize("front_end", get_args(NetworkDesign.model_fields["front_end"].annotation))
def test_every_front_end_can_be_traced(small_card, noisy, front_end, ideal):
    design = small_card.design.model_copy(update={"front_end": front_end})
    signals = noisy.signals(range(0, 240, 35)).astype(float)

    def compute_inputs(rows):
        return compute_network_input(rows, api.Setup(), design, ideal)

    actual = run_traced(compute_inputs, signals)
    np.testing.assert_allclose(actual, compute_inputs(signals), rtol=1e-5, atol=1e-5)


def test_angle_is_traced_in_all_quadrants():
    angles = np.linspace(-3.1, 3.1, 21)[:, None]
    actual = run_traced(lambda values: np.angle(2 * np.exp(1j * values)), angles)
    np.testing.assert_allclose(actual, angles, atol=1e-6)


@pytest.mark.parametrize(
    ("function", "message"),
    [(np.sort, "sort of real arrays"), (lambda values: values if values > 0 else 0, "a branch")],
)
def test_code_that_cannot_be_traced_is_named(function, message):
    with pytest.raises(NotImplementedError, match=message):
        run_traced(function, np.ones((2, 3)))


@pytest.mark.parametrize("source", ["trained", "network", "field-network"])
def test_exported_graph_agrees_with_the_model(source, request, noisy, tmp_path):
    directory = (
        request.getfixturevalue("calibrated_model")
        if source == "trained"
        else request.getfixturevalue("shared") / "released/0.1.0" / source
    )
    api.export(directory, path := tmp_path / "model.onnx")
    onnx.checker.check_model(path, full_check=True)
    graph, model = onnx.load(path).graph, Model.load(directory)
    assert [output.name for output in graph.output] == ["location_mm", "depth_percent"]
    times, rows = model.card.setup.build_setup().times, noisy.signals(range(0, 240, 7))
    signals = np.float32([np.interp(times, api.Setup().times, row, right=0) for row in rows])
    run_graph = load_graph(path.read_bytes())
    for batch in (signals, signals[:1]):
        (locations, depths), expected = run_graph(batch), model.predict(batch)
        np.testing.assert_allclose(locations, expected["location_mm"], atol=0.1, rtol=0)
        np.testing.assert_allclose(depths, expected["depth_percent"], atol=0.01, rtol=0)


def test_graph_that_freezes_the_row_count_is_discarded(small_card, monkeypatch):
    monkeypatch.setattr(Network, "registry", dict(Network.registry))

    class RowLoop(Network, name="row-loop"):
        def forward(self, inputs):
            return torch.stack([inputs[index, 0, :2] for index in range(len(inputs))])

    card = small_card.model_copy(update={"architecture": RowLoop.name})
    assert convert_network(Model.build_untrained(card)) is None


def test_unknown_operator_gives_no_graph_and_prints_nothing(small_card, capfd):
    card = small_card.model_copy(update={"architecture": "time-of-flight"})
    assert convert_network(Model.build_untrained(card)) is None
    assert capfd.readouterr().out == ""
