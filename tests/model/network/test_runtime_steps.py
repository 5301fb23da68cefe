"""What qmac leaves to a runtime: each must give what the runtime gives for the whole network."""

import sys

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from qmac.model import InputError
from qmac.model.network import Plan, run_network, run_plan
from tests.model.network.builder import Builder
from tests.model.network.layers import Q, as_uint8, convolution, delay_line, dense, svdf, unary
from tests.model.network.runtimes import MICRO, RUNTIMES, random_codes, require_match

each_runtime = pytest.mark.parametrize("profile", RUNTIMES)
Y = 3  # the output of `dense()` and `convolution()`


def runtime_of(profile):
    return "litert" if profile == "litert" else "tflite-micro"


def quantization_of(net, tensor):
    q = net.graph.tensors[tensor].quantization
    return q.scale[0], q.zeroPoint[0]


@each_runtime
def test_a_runtime_computes_the_layers_between_ours(profile):
    net = convolution()
    larger = net.tensor((1, 9, 8, 5), *quantization_of(net, Y))
    net.operator("RESIZE_BILINEAR", [Y, net.constant([9, 8])], larger, alignCorners=True)
    reals = net.operator("DEQUANTIZE", [larger], net.tensor((1, 9, 8, 5), type="float32"))
    squares = net.tensor((1, 9, 8, 5), type="float32")
    net.operator("MUL", [reals, reals], squares, fusedActivationFunction=0)
    best = net.tensor((1, 9, 8), type="int32")
    net.operator("ARG_MAX", [squares, net.constant(3)], best, outputType=schema.TensorType.INT32)
    run = require_match(profile, net.file(Y, larger, reals, squares, best), on=None)
    theirs = runtime_of(profile)
    assert [layer.on for layer in run.layers] == ["model", theirs, "model", theirs, theirs]


@each_runtime
@pytest.mark.parametrize(
    "types", [("float32",) * 4, ("int16", "int8", "int64", "int16")], ids=["float", "int16"]
)
def test_a_runtimes_products_are_never_counted_as_ours(profile, types):
    net = convolution()
    for tensor, type in zip(net.graph.tensors, types, strict=True):
        if tensor.buffer and type != "int8":
            values = np.random.default_rng(0).integers(-99, 99, tensor.shape).astype(type)
            net.model.buffers[tensor.buffer].data = values.view(np.uint8).ravel()
        tensor.type = getattr(schema.TensorType, type.upper())
        tensor.quantization.zeroPoint = [0] * len(tensor.quantization.scale)
    run = require_match(profile, net.file(), on=runtime_of(profile))
    [(_, step)] = Plan(net.file(), profile=profile).runtime_nodes
    assert (run.layers[0].macs, step.has_macs) == (0, True)
    assert step.reason == f"tensor 0 ('t0') is {types[0]}"


@each_runtime
def test_options_that_are_not_modelled_go_to_the_runtime(profile):
    shifted = convolution(per_channel=False, w_zero_point=0)
    shifted.graph.operators[0].builtinOptions.fusedActivationFunction = 4
    for file in (shifted.file(), unary("LEAKY_RELU", (9,), (9,), alpha=-0.5)):
        require_match(profile, file, on=runtime_of(profile))


@each_runtime
def test_odd_constants_go_to_the_runtime(profile):
    """One has scale 0, and one is computed from a constant alone."""
    net = Builder()
    zeros = net.constant(np.zeros(4, np.int8), 0.0)
    total = net.operator("MUL", [net.input((1, 4), *Q), zeros], net.tensor((1, 4), 0.1))
    negated = net.tensor((2,), type="float32")
    net.operator("NEG", [net.constant(np.float32([1, 2]))], negated)
    require_match(profile, net.file(total, negated), on=runtime_of(profile))


def test_a_custom_operator_that_the_runtime_ships_is_run():
    net, rng = (
        as_uint8(dense((1, 6, 20), channels=4, keepNumDims=True, per_channel=False)),
        np.random.default_rng(0),
    )
    anchors = net.constant(rng.uniform(0.2, 0.6, (6, 4)).astype(np.float32))
    outputs = [net.tensor((), type="float32") for _ in range(4)]
    net.operator("CUSTOM", [Y, Y, anchors], outputs)
    options = dict.fromkeys(["x_scale", "y_scale", "h_scale", "w_scale"], 10.0)
    options |= {"max_detections": 2, "max_classes_per_detection": 1, "num_classes": 3}
    options |= {"nms_score_threshold": -99.0, "nms_iou_threshold": 1.0}
    net.model.operatorCodes[-1].customCode = "TFLite_Detection_PostProcess"
    net.graph.operators[-1].customOptions = list(flexbuffers.Dumps(options))
    run = require_match("litert", net.file(), on=None)
    assert [layer.on for layer in run.layers] == ["model", "litert"]
    assert run.output.shape == (3, 2, 4)


@each_runtime
def test_every_output_of_a_runtimes_layer_is_kept(profile):
    net = Builder()
    parts = [net.tensor((1, 4), *Q) for _ in range(3)]
    net.operator("UNPACK", [net.input((1, 3, 4), *Q)], parts, num=3, axis=1)
    assert list(require_match(profile, net.file(), on=runtime_of(profile)).tensors) == parts


@each_runtime
@pytest.mark.parametrize("network", [svdf, delay_line])
def test_state_carries_from_sample_to_sample_but_not_from_run_to_run(profile, network):
    require_match(profile, network(), on=None)
    plan = Plan(network(), profile=profile)
    [tensor] = plan.network.inputs
    first, second = (run_plan(plan, np.ones((2, *tensor.shape), tensor.type)) for _ in range(2))
    assert plan.stateful
    assert not np.array_equal(*first.output)
    np.testing.assert_array_equal(first.output, second.output)


@each_runtime
def test_control_flow_takes_its_subgraphs_along(profile):
    net, shape = Builder(), {"shape": (1, 3), "type": "float32"}
    for kind in ("NEG", "ABS"):
        branch = Builder()
        branch.model = net.model
        branch.graph.outputs = [
            branch.operator(kind, [branch.input(**shape)], branch.tensor(**shape))
        ]
        net.model.subgraphs.append(branch.graph)
    operands = [net.input((1,), type="bool"), net.input(**shape)]
    net.operator("IF", operands, net.tensor(**shape), thenSubgraphIndex=1, elseSubgraphIndex=2)
    inputs = [np.array([[True], [False]]), np.float32([[[1, -2, 3]]] * 2)]
    run = require_match(profile, net.file(), inputs, on=runtime_of(profile))
    assert run.output.tolist() == [[-1, 2, -3], [1, 2, 3]]


def test_shapes_may_depend_on_the_data():
    net = Builder()
    found = net.operator("WHERE", [net.input((4,), type="bool")], net.tensor((1, 1), type="int64"))
    net.operator("RESHAPE", [found, net.constant([-1])], net.tensor((1,), type="int64"))
    x = np.array([[1, 0, 1, 1], [1, 0, 0, 0]], bool)
    assert run_network(net.file(), x[:1]).output.tolist() == [[0, 2, 3]]
    with pytest.raises(InputError, match="one at a time"):
        run_network(net.file(), x)


def test_an_open_size_follows_the_input():
    net = convolution((1, 1, 1, 3))
    net.graph.tensors[0].shapeSignature = [-1, -1, -1, 3]
    x = random_codes(np.random.default_rng(0), (2, 7, 6, 3))
    expected = run_network(convolution((1, 7, 6, 3)).file(), x).output
    np.testing.assert_array_equal(run_network(net.file(), x).output, expected, strict=True)
    with pytest.raises(InputError, match="tflite-micro cannot resize"):
        run_network(net.file(), x, profile="tflite-micro")


def test_the_default_is_litert_if_tflite_micro_lacks_an_operator():
    pytest.importorskip("tflite_micro")
    file = unary("GELU", (9,), (9,), approximate=False)
    assert Plan(file).settings.profile.name == "litert"
    with pytest.raises(InputError, match=r"layer 0 \(GELU\): tflite-micro cannot run it"):
        Plan(file, profile="tflite-micro")


def test_an_unknown_custom_operator_is_refused_by_name():
    net = dense()
    net.operator("CUSTOM", [Y], net.tensor((1, 11), 1))
    net.model.operatorCodes[-1].customCode = "Mine"
    with pytest.raises(InputError, match=r"layer 1 \(CUSTOM 'Mine'\): .*custom operator"):
        Plan(net.file(), profile="litert")


@pytest.mark.parametrize(
    ("profile", "package"), [("tflite-micro", "tflite-micro"), ("litert", "ai-edge-litert")]
)
def test_a_missing_runtime_is_named_only_when_it_is_needed(profile, package, monkeypatch):
    ours = unary("LOGISTIC", (9,), (9,), y=(1 / 256, -128))
    theirs = unary("RESIZE_BILINEAR", (1, 2, 2, 1), (1, 3, 3, 1), [3, 3])
    for name in [*sys.modules, "tflite_micro", "ai_edge_litert"]:
        if name.startswith(("tflite_micro", "ai_edge_litert")):
            monkeypatch.setitem(sys.modules, name, None)
    assert run_network(ours, [0] * 9, profile=profile).layers[0].on == "model"
    with pytest.raises(InputError, match=rf"\(RESIZE_BILINEAR\).*pip install {package}"):
        Plan(theirs, profile=profile)


def test_a_runtime_of_another_age_than_the_profile_is_reported():
    pytest.importorskip("tflite_micro")
    [other] = {"tflite-micro", "tflite-legacy"} - {MICRO}
    file = unary("LEAKY_RELU", (1,), (1,), alpha=-0.5)
    assert not run_network(file, [1], profile=MICRO).differences
    [line] = run_network(file, [1], profile=other).differences
    assert f"than the profile {other}" in line
