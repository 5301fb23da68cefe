"""A plan that runs again takes shortcuts. They must give all that the usual way gives."""

import numpy as np
import pytest

from qmac.model import InputError
from qmac.model.network import Plan, run_plan
from qmac.model.network.compiled import load_if_worth
from tests.model.network.onnx.builder import Graph, audio, cnn, quantized, transformer


def run_warm(path, warming, inputs, **settings):
    """The nodes with no shortcut, and the run of a plan that has met these shapes before."""
    load_if_worth(seconds=10)
    warm, fresh = (Plan(path, keep_tensors=True, **settings) for _ in range(2))

    def run(plan, arrays):
        return run_plan(plan, arrays if len(arrays) > 1 else arrays[0])

    run(warm, warming)
    ours, expected = run(warm, inputs), run(fresh, inputs)
    assert (ours.layers, ours.differences) == (expected.layers, expected.differences)
    assert ours.tensors.keys() == expected.tensors.keys()
    for index, values in expected.tensors.items():
        np.testing.assert_array_equal(ours.tensors[index], values, strict=True)
    own = [step for step in warm.routine(True).steps if not step.runtime]
    return [step.node.kind for step in own if not step.precedent.shortcut], ours


def wide_transformer(g):
    return transformer(g, width=128)


@pytest.mark.parametrize("samples", [1, pytest.param(4, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("network", "mode", "x", "w"),
    [
        (cnn, "QDQ", "int8", "int8"),
        (cnn, "dynamic", "uint8", "uint8"),
        (audio, "QOperator", "uint8", "uint8"),
        (audio, "dynamic", "uint8", "uint8"),
        (transformer, "QDQ", "int8", "int8"),
        (wide_transformer, "QOperator", "uint8", "int8"),
        (transformer, "dynamic", "uint8", "int8"),
    ],
)
def test_every_operator_of_the_usual_networks_has_one(tmp_path, network, mode, x, w, samples):
    path, inputs = quantized(tmp_path, network, mode, x, w, samples, per_channel=w == "int8")
    without, _ = run_warm(path, inputs, [1 - 3 * x for x in inputs])
    assert without == []


@pytest.mark.parametrize("mode", ["QDQ", "dynamic"])
@pytest.mark.parametrize("network", [cnn, transformer])
def test_sums_that_overflow(tmp_path, network, mode):
    path, inputs = quantized(tmp_path, network, mode, w="uint8", samples=1)
    _, run = run_warm(path, inputs, [-x for x in inputs], acc_bits=16)
    assert sum(layer.acc_overflowed for layer in run.layers)


@pytest.mark.parametrize("settings", [{"profile": "tflite-micro"}, {"overflow": "wrap"}])
@pytest.mark.parametrize("mode", ["QDQ", "dynamic"])
def test_other_arithmetic(tmp_path, mode, settings):
    path, inputs = quantized(tmp_path, transformer, mode, samples=1)
    run_warm(path, inputs, [3 * x for x in inputs], **settings)


def dynamic_quantizer(folder):
    g = Graph()
    return g.save(folder / "a.onnx", *g.DynamicQuantizeLinear(g.input(["N", 3]), outputs=3))


@pytest.mark.parametrize(
    "x", [[0, 0, 0], [1e-34, 0, 0], [-1, -2, -3], [2, 2, 2], [-1, 0, 1], [-2.5, 0.5, 252.5]]
)
def test_unusual_ranges(tmp_path, x):
    run_warm(dynamic_quantizer(tmp_path), [np.float32([[1, 2, 3]])], [np.float32([x])])


@pytest.mark.parametrize("x", [[1, np.nan, 2], [np.inf, 0, 1], [1e-44, 0, 0]])
def test_a_range_that_has_no_scale_is_still_refused(tmp_path, x):
    load_if_worth(seconds=10)
    plan = Plan(dynamic_quantizer(tmp_path))
    for _ in range(2):
        run_plan(plan, np.float32([[1, 2, 3]]))
    with pytest.raises(InputError, match="its input"):
        run_plan(plan, np.float32([x]))


def test_nan_is_still_told_of(tmp_path):
    g = Graph()
    path = g.save(
        tmp_path / "a.onnx", g.QuantizeLinear(g.input(["N", 2]), np.float32(1), np.int8(0))
    )
    without, run = run_warm(path, [np.float32([[1, 2]])], [np.float32([[1, np.nan]])])
    assert without == []
    assert "NaN" in run.differences[0]


def test_another_shape_takes_the_usual_way_again(tmp_path):
    path, [x] = quantized(tmp_path, audio, "QDQ", samples=1)
    load_if_worth(seconds=10)
    plan = Plan(path)
    for length in (21, 21, 15, 15, 21):
        run, expected = (run_plan(p, x[..., :length]) for p in (plan, Plan(path)))
        assert run.layers == expected.layers
        np.testing.assert_array_equal(run.output, expected.output)
