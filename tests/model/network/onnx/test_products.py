"""Each integer product alone, on full-range codes, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto

from qmac.model import MatmulJob
from qmac.model.network import run_network
from tests.model.network.onnx.builder import Graph
from tests.model.network.onnx.oracle import require_agreement

TYPES = [("uint8", "uint8"), ("uint8", "int8"), ("int8", "int8")]


def scale(g, *shape, around=0.02):
    return (around * g.rng.uniform(0.5, 2, shape)).astype(np.float32)


def operand(g, dtype, shape):
    """An input, its scale and its zero point."""
    return g.input(shape, dtype), scale(g), g.codes(dtype)


def output(g, dtype):
    return scale(g, around=0.3), g.codes(dtype)


def agrees(g, y, folder, engine=None):
    declared = [x.type.tensor_type for x in g.inputs]
    types = ["uint8" if x.elem_type == TensorProto.UINT8 else "int8" for x in declared]
    shapes = [[axis.dim_value for axis in x.shape.dim] for x in declared]
    inputs = [g.codes(type, 2, *shape) for type, shape in zip(types, shapes, strict=True)]
    path = g.save(folder / "product.onnx", y)
    run, _ = require_agreement(path, inputs, types[0] == "int8", engine, stacked=True)
    assert sum(layer.macs for layer in run.layers)


def random_window(g, axes):
    def draw(low, high, count=axes):
        return g.rng.integers(low, high, count, endpoint=True).tolist()

    auto_pad = str(g.rng.choice(["NOTSET"] * 3 + ["VALID", "SAME_UPPER", "SAME_LOWER"]))
    settings = {"auto_pad": auto_pad, "strides": draw(1, 4)}
    if not auto_pad.startswith("SAME"):  # which the runtime does not dilate
        settings["dilations"] = draw(1, 2)
    if auto_pad == "NOTSET":
        settings["pads"] = draw(0, 4, 2 * axes)
    return draw(5, 9), draw(1, 3), settings


@pytest.mark.parametrize("seed", range(36))
def test_convolutions(tmp_path, verilator, seed):
    g, axes, (x_type, w_type) = Graph(seed, opset=13), 1 + seed % 3, TYPES[seed // 3 % 3]
    size, taps, settings = random_window(g, axes)
    groups, each_in, each_out, images = g.rng.integers(1, 3, 4, endpoint=True).tolist()
    x, channels = operand(g, x_type, [images, groups * each_in, *size]), groups * each_out
    w, w_zero_point = g.codes(w_type, channels, each_in, *taps), g.codes(w_type)
    if seed % 4 == 3 and w_type == x_type:
        y = g.ConvInteger(x[0], w, x[2], w_zero_point, group=groups, **settings)
    else:
        weights = w, scale(g, *[channels][: seed % 2]), w_zero_point
        bias = g.codes("int16", channels).astype(np.int32)
        y = g.QLinearConv(*x, *weights, *output(g, x_type), bias, group=groups, **settings)
    agrees(g, y, tmp_path, verilator if seed < 9 else None)


@pytest.mark.parametrize("kind", ["QLinearMatMul", "MatMulInteger"])
@pytest.mark.parametrize("constant", [True, False])
@pytest.mark.parametrize(
    ("x_shape", "w_shape"),
    [
        ([3, 9], [9, 4]),
        ([2, 3, 5, 9], [9, 4]),
        ([2, 1, 5, 9], [3, 9, 4]),
        ([5, 9], [2, 9, 4]),
        ([9], [9, 4]),
        ([2, 3, 9], [9]),
    ],
)
def test_matrix_products(tmp_path, kind, constant, x_shape, w_shape):
    g = Graph(len(x_shape), opset=13)
    x_type, w_type = TYPES[(len(x_shape) + len(w_shape)) % 3] if constant else TYPES[0]
    x, columns = operand(g, x_type, x_shape), w_shape[1:] if len(w_shape) == 2 else []
    w = g.codes(w_type, *w_shape) if constant else g.input(w_shape, w_type)
    w_zero_point = g.codes(w_type, *columns)
    if kind == "MatMulInteger":
        y = g.MatMulInteger(x[0], w, x[2], w_zero_point)
    else:
        y = g.QLinearMatMul(*x, w, scale(g, *columns), w_zero_point, *output(g, x_type))
    agrees(g, y, tmp_path)


def test_a_constant_on_the_left(tmp_path):
    g = Graph()
    agrees(g, g.MatMulInteger(g.codes("uint8", 3, 5), g.input([2, 5, 4], "uint8")), tmp_path)


def test_each_matrix_of_a_stack_has_its_own_columns(tmp_path):
    g = Graph(opset=13)
    weights = g.codes("uint8", 2, 9, 4), scale(g, 2, 1, 4), g.codes("uint8", 2, 1, 4)
    y = g.QLinearMatMul(*operand(g, "uint8", [3, 2, 5, 9]), *weights, *output(g, "uint8"))
    agrees(g, y, tmp_path)


@pytest.mark.parametrize("bias_shape", [None, [], [4], [3, 1], [3, 4]])
@pytest.mark.parametrize(("transposed", "requantized"), [(0, True), (1, True), (1, False)])
def test_gemm(tmp_path, bias_shape, transposed, requantized):
    g = Graph(opset=13)
    x = operand(g, "uint8", [7, 3] if transposed else [3, 7])
    weights = g.codes("int8", *[4, 7] if transposed else [7, 4]), scale(g, 4), g.codes("int8", 4)
    bias = "" if bias_shape is None else g.codes("int16", *bias_shape).astype(np.int32)
    last = output(g, "uint8") if requantized else ()
    settings = {"transA": transposed, "transB": transposed, "alpha": 0.7, "domain": "com.microsoft"}
    agrees(g, g.QGemm(*x, *weights, bias, *last, **settings), tmp_path)


def test_channels_last(tmp_path):
    g = Graph(opset=13)
    weights = g.codes("uint8", 4, 3, 2, 3), scale(g), np.uint8(7)
    x, y = operand(g, "uint8", [1, 5, 6, 3]), output(g, "uint8")
    agrees(g, g.QLinearConv(*x, *weights, *y, channels_last=1, domain="com.microsoft"), tmp_path)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_conversions_by_channel(tmp_path, verilator, axis):
    g = Graph()
    scales, zero_points = scale(g, 3), g.codes("int8", 3)
    codes = g.QuantizeLinear(g.input([3, 3, 3]), scales, zero_points, axis=axis)
    y = g.DequantizeLinear(codes, scales, zero_points, axis=axis)
    inputs = [g.weights(2, 3, 3, 3, fan_in=1)]
    run, _ = require_agreement(g.save(tmp_path / "a.onnx", y), inputs, True, verilator, True)
    assert [layer.on for layer in run.layers] == ["verilator", "model"]


@pytest.mark.parametrize("mode", ["saturate", "wrap"])
def test_a_narrow_accumulator_adds_by_row_column_and_channel(tmp_path, mode):
    g = Graph()
    x, w = g.codes("uint8", 1, 3, 2, 2), g.codes("int8", 8, 3, 2, 2)
    y = g.ConvInteger(g.input(x.shape, "uint8"), w, np.uint8(9))
    run = run_network(g.save(tmp_path / "a.onnx", y), x, acc_bits=14, acc_overflow=mode)
    x_row, w_columns = x.transpose(0, 2, 3, 1).reshape(1, 12), w.transpose(2, 3, 1, 0)
    expected = MatmulJob(
        x_row, w_columns.reshape(12, 8), 9, acc_bits=14, acc_overflow=mode
    ).compute()
    np.testing.assert_array_equal(run.output.ravel(), expected.y.ravel())
    assert run.layers[0].acc_overflowed == expected.acc_overflowed.sum() > 0


@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER"])
@pytest.mark.parametrize("size", range(5, 11))
def test_same_padding_with_a_stride_past_the_window(tmp_path, auto_pad, size):
    g = Graph()
    x, w = g.input([1, 2, size, size], "uint8"), g.codes("uint8", 3, 2, 1, 2)
    agrees(g, g.ConvInteger(x, w, strides=[5, 5], auto_pad=auto_pad), tmp_path)
