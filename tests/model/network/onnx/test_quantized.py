"""Whole networks from ONNX Runtime's quantizer, in each of its modes, against that runtime."""

import numpy as np
import onnx
import pytest
from onnxruntime import InferenceSession

from qmac.model.network import Plan, Samples, run_network, run_plan
from qmac.model.network.compiled import load_if_worth
from tests.model.network.onnx.builder import Graph, audio, cnn, quantized, resnet18, transformer
from tests.model.network.onnx.oracle import infer, require_agreement, session, with_unsigned_weights

STATIC_PRODUCTS = {cnn: 5, audio: 3, transformer: 8}
MODES = [
    ("QDQ", "int8", "int8", {"per_channel": True}),
    ("QDQ", "uint8", "int8", {"per_channel": True}),
    ("QDQ", "uint8", "uint8", {}),
    ("QDQ", "int8", "int8", {"extra_options": {"ActivationSymmetric": True}}),
    ("QDQ", "uint8", "int8", {"reduce_range": True, "extra_options": {"AddQDQPairToWeight": True}}),
    ("QOperator", "uint8", "int8", {"per_channel": True}),
    ("QOperator", "uint8", "uint8", {}),
    ("QOperator", "int8", "int8", {}),
]


def products(run):
    return [layer for layer in run.layers if layer.macs]


@pytest.mark.parametrize("network", STATIC_PRODUCTS)
@pytest.mark.parametrize(("mode", "x", "w", "options"), MODES)
def test_static_quantization(tmp_path, network, mode, x, w, options):
    path, inputs = quantized(tmp_path, network, mode, x, w, **options)
    run, compared = require_agreement(path, inputs, signed=x == "int8")
    assert len(products(run)) == STATIC_PRODUCTS[network]
    assert {layer.name for layer in products(run)} <= compared.keys()


@pytest.mark.parametrize(
    ("network", "w", "options", "count"),
    [
        (cnn, "uint8", {}, 5),
        (audio, "uint8", {}, 3),
        (transformer, "int8", {"per_channel": True}, 6),
        (transformer, "uint8", {"extra_options": {"MatMulConstBOnly": False}}, 8),
    ],
)
def test_dynamic_quantization(tmp_path, network, w, options, count):
    run, compared = require_agreement(*quantized(tmp_path, network, "dynamic", w=w, **options))
    assert len(products(run)) == count
    assert {layer.operator for layer in products(run)} <= {"ConvInteger", "MatMulInteger"}
    assert {layer.name for layer in products(run)} <= compared.keys()


@pytest.mark.parametrize(("network", "mode"), [(cnn, "QDQ"), (transformer, "dynamic")])
def test_every_product_goes_through_the_rtl(tmp_path, verilator, network, mode):
    path, inputs = quantized(tmp_path, network, mode, samples=2, per_channel=True)
    run, _ = require_agreement(path, inputs, engine=verilator)
    assert {layer.on for layer in products(run)} == {"verilator"}
    assert all(layer.cycles for layer in products(run))
    assert {layer.on for layer in run.layers} == {"verilator", "model", "onnxruntime"}


def test_an_axis_in_front_makes_a_batch_that_shares_its_scales(tmp_path):
    path, inputs = quantized(tmp_path, transformer, "dynamic")
    [together] = session(str(path), False).run(None, {"x0": inputs[0], "x1": inputs[1]})
    batched = run_network(path, [x[None] for x in inputs]).output
    np.testing.assert_array_equal(batched.reshape(together.shape), together)
    assert not np.array_equal(run_network(path, inputs).output, together)


@pytest.mark.parametrize("unidirectional", [0, 1])
def test_fused_attention_multiplies_its_integers_in_qmac(tmp_path, unidirectional):
    g, domain = Graph(), "com.microsoft"
    x, scale, zero_point = g.DynamicQuantizeLinear(g.input([1, 5, 16]), outputs=3)
    w, w_scale = g.codes("int8", 16, 48), np.abs(g.weights(48, fan_in=1e5))
    operands = (x, w, g.weights(48), scale, w_scale, np.int32([[1, 1, 1, 1, 0]]), zero_point)
    y = g.QAttention(
        *operands, np.zeros(48, "i1"), num_heads=2, unidirectional=unidirectional, domain=domain
    )
    path, inputs = g.save(tmp_path / "a.onnx", y), [g.weights(3, 5, 16, fan_in=1)]
    run = run_network(path, inputs[0])
    np.testing.assert_array_equal(run.output, infer(session(str(path), False), inputs)[y][:, 0])
    assert [(layer.operator, layer.macs) for layer in products(run)] == [
        ("MatMulInteger", 3 * 5 * 16 * 48)
    ]


@pytest.mark.parametrize("mode", ["QDQ", "QOperator"])
def test_a_runtime_layer_that_multiplies_is_not_counted_as_ours(tmp_path, mode):
    """ONNX Runtime has no integer kernel for ConvTranspose."""

    def decoder(g):
        x = g.ConvTranspose(g.input(["N", 3, 4, 4]), g.weights(3, 4, 2, 2), strides=[2, 2])
        return [g.conv(x, 2, 4, 1, 1)], [(3, 4, 4)]

    path, inputs = quantized(tmp_path, decoder, mode)
    run, _ = require_agreement(path, inputs)
    [theirs] = [layer for layer in run.layers if "ConvTranspose" in layer.operator]
    assert (theirs.on, theirs.macs) == ("onnxruntime", 0)
    assert [node.index for node, step in Plan(path).runtime_nodes if step.has_macs] == [
        theirs.index
    ]
    assert [layer.macs for layer in products(run)] == [3 * 8 * 8 * 4 * 2]


@pytest.mark.parametrize("interpolation", ["linear", "cubic"])
@pytest.mark.parametrize("x", ["uint8", "int8"])
@pytest.mark.parametrize("mode", ["QDQ", "QOperator"])
@pytest.mark.parametrize("extent", ["scales", "sizes"])
def test_resize_between_convolutions(tmp_path, mode, x, interpolation, extent):
    """The runtime runs it with the channels last, by kernels that round in their own way."""

    def network(g):
        y, scales = g.conv(g.input(["N", 3, 12, 12]), 4, 3, 3, 3), np.float32([1, 1, 1.7, 1.3])
        if extent == "sizes":
            sizes = g.Concat(g.Shape(g.inputs[0].name, end=1), [4, 17, 13], axis=0)
            y = g.Resize(y, "", "", sizes, mode=interpolation)
        else:
            y = g.Resize(y, "", scales, mode=interpolation)
        return [g.conv(y, 2, 4, 1, 1)], [(3, 12, 12)]

    path, inputs = quantized(tmp_path, network, mode, x, opset=18)
    [expected] = infer(session(str(path), x == "int8"), inputs).values()
    np.testing.assert_array_equal(run_network(path, inputs[0]).output, expected[:, 0])


def unrounded(g, kind, then):
    """A layer on codes whose float result no quantizer takes at once."""
    shape = (3, 4, 2, 2) if kind == "Conv" else (3, 4)
    scale, zero_point = np.float32(0.03), np.uint8(120)
    x = g.QuantizeLinear(g.input([1, *shape[1:]]), scale, zero_point)
    scales = np.float32([0.001, 0.002, 0.003])
    w = g.DequantizeLinear(g.codes("int8", *shape), scales, np.zeros(3, "i1"), axis=0)
    settings = {"pads": [1, 0, 0, 1]} if kind == "Conv" else {"transB": 1, "alpha": 0.5}
    y = getattr(g, kind)(g.DequantizeLinear(x, scale, zero_point), w, g.weights(3), **settings)
    return then(y), [g.weights(4, *shape[1:], fan_in=1)]


@pytest.mark.parametrize("kind", ["Conv", "Gemm"])
@pytest.mark.parametrize("last", ["Relu", "Softmax"])
def test_a_last_layer_with_a_float_result_is_ours(tmp_path, kind, last):
    g = Graph()
    y, inputs = unrounded(g, kind, getattr(g, last))
    run, _ = require_agreement(g.save(tmp_path / "a.onnx", y), inputs)
    assert len(products(run)) == 1


def test_a_float_layer_ahead_of_a_quantizer_stays_the_runtimes(tmp_path):
    g = Graph()
    y, inputs = unrounded(g, "Conv", lambda y: g.QuantizeLinear(g.Sin(y), np.float32(0.01)))
    run, _ = require_agreement(g.save(tmp_path / "a.onnx", y), inputs)
    assert not products(run)
    assert [layer.on for layer in run.layers if "Conv" in layer.operator] == ["onnxruntime"]


@pytest.mark.slow
def test_resnet18(tmp_path):
    path, inputs = quantized(tmp_path, resnet18, "QDQ", "int8", samples=2, per_channel=True)
    run, compared = require_agreement(path, inputs, signed=True)
    assert len(products(run)) == 21
    assert sum(layer.macs for layer in run.layers) == 2 * 1_814_073_344
    assert {layer.name for layer in products(run)} <= compared.keys()


@pytest.mark.slow
def test_resnet18_on_small_images_through_the_rtl(tmp_path, verilator):
    path, inputs = quantized(tmp_path, lambda g: resnet18(g, 64), "QDQ", samples=1)
    run, _ = require_agreement(path, inputs, engine=verilator)
    assert [layer.on for layer in products(run)] == ["verilator"] * 21


def test_float_layers_round_as_they_do_in_the_runtime(tmp_path):
    def mixed(g):
        x = g.conv(g.conv(g.input(["N", 16, 9, 9]), 16, 16, 1, 1), 16, 16, 3, 3)
        return [g.conv(g.AveragePool(x, kernel_shape=[3, 3]), 4, 16, 1, 1)], [(16, 9, 9)]

    path, inputs = quantized(tmp_path, mixed, "dynamic", w="uint8", nodes_to_exclude=["Conv_3"])
    run = run_network(path, inputs[0])
    [expected] = infer(session(str(path), False), inputs).values()
    np.testing.assert_array_equal(run.output, expected[:, 0])
    assert len(products(run)) == 2


def test_shapes_that_depend_on_the_sample(tmp_path):
    """Rows are picked by their values, as a detector's boxes are. One sample has none."""
    g, w = Graph(), np.uint8([[1], [2]])
    rows = g.Reshape(g.input(["N", 3, 2], "uint8"), [3, 2])
    picked = g.Compress(rows, g.Greater(g.Gather(rows, np.int64(0), axis=1), np.uint8(4)), axis=0)
    y = g.ReduceSum(g.MatMulInteger(picked, w))
    x = np.uint8([[[5, 1], [6, 1], [0, 9]], [[0, 9]] * 3, [[9, 0], [1, 1], [2, 2]]])
    plan = Plan(g.save(tmp_path / "a.onnx", y))
    run = run_plan(plan, Samples(plan.network, x), keep_tensors=False)
    assert run.output.ravel().tolist() == [15, 0, 9]


def test_an_empty_cache_of_earlier_tokens(tmp_path):
    g = Graph()
    both = g.Concat(g.input(["N", "past", 2], "uint8"), g.input(["N", "new", 2], "uint8"), axis=1)
    path = g.save(tmp_path / "a.onnx", g.MatMulInteger(both, np.uint8([[1], [2]])))
    run = run_network(path, [np.zeros((2, 0, 2), "u1"), np.uint8([[[1, 2]], [[3, 4]]])])
    assert run.output.ravel().tolist() == [5, 11]


def test_a_branch_reads_tensors_from_outside(tmp_path):
    g = Graph()
    sums = g.MatMulInteger(g.input(["N", 2], "uint8"), np.uint8([[1], [2]]))
    branches = {
        f"{name}_branch": onnx.helper.make_graph(
            [onnx.helper.make_node(kind, [sums], [name])],
            name,
            [],
            [onnx.ValueInfoProto(name=name)],
        )
        for name, kind in (("then", "Neg"), ("else", "Identity"))
    }
    y = g.If(g.Greater(g.ReduceSum(sums), np.int32(6)), **branches)
    run = run_network(g.save(tmp_path / "a.onnx", y), np.uint8([[1, 2], [3, 4]]))
    assert run.output.ravel().tolist() == [5, -11]


def test_a_sequence_whose_parts_go_to_different_products(tmp_path):
    g, w = Graph(), np.uint8([[1], [2]])
    parts = g.SplitToSequence(g.Cast(g.input(["N", 4]), to=onnx.TensorProto.INT32), [2, 2], axis=1)
    halves = (g.Cast(g.SequenceAt(parts, np.int64(i)), to=onnx.TensorProto.UINT8) for i in (0, 1))
    y = g.Sub(*(g.MatMulInteger(half, w) for half in halves))
    run = run_network(g.save(tmp_path / "a.onnx", y), np.float32([[1, 2, 3, 4]]))
    assert run.output.tolist() == [[-6]]


def test_the_compiled_loops_give_the_same(tmp_path):
    """They are loaded for long runs, and take over from NumPy for few rows and many weights."""
    load_if_worth(seconds=10)
    path, inputs = quantized(tmp_path, lambda g: transformer(g, width=256), "dynamic")
    run, _ = require_agreement(path, inputs)
    assert len(products(run)) == 6


def test_safe_bits_allow_for_any_zero_point_of_a_dynamic_input(tmp_path):
    g = Graph()
    x, _, zero_point = g.DynamicQuantizeLinear(g.input(["N", 2]), outputs=3)
    path = g.save(tmp_path / "a.onnx", g.MatMulInteger(x, np.uint8([[100], [100]]), zero_point))
    mild, worst = (run_network(path, np.float32([x])).layers[1] for x in ([-1, 1], [1, 1]))
    assert mild.acc_bits_needed < mild.acc_bits_safe == worst.acc_bits_needed == 17


def test_the_manuals_other_way_to_exact_answers(tmp_path):
    path, inputs = quantized(tmp_path, transformer, "QDQ", per_channel=True)
    [expected] = infer(InferenceSession(with_unsigned_weights(path)), inputs).values()
    np.testing.assert_array_equal(run_network(path, inputs).output, expected[:, 0])
