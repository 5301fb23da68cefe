"""Where a network could differ from its runtime with no word said."""

from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from qmac.model.network import Plan, parse_network, run_network
from tests.model.network.builder import SAME, VALID, Builder
from tests.model.network.layers import (
    CODES,
    SCALING_KINDS,
    Q,
    as_uint8,
    convolution,
    dense,
    generators,
    near_ties,
    random_convolution,
    transposed_convolution,
    unary,
)
from tests.model.network.runtimes import RUNTIMES, random_codes, random_quantization, require_match

DATA = Path(__file__).with_name("data")
each_runtime = pytest.mark.parametrize("profile", RUNTIMES)


def test_the_larger_opcode_field_names_the_operator():
    run = run_network(DATA / "new_opcode_field.tflite", [1, 2, 5, 10])
    assert run.output.tolist() == [[3, 6, 15, 30]]


@each_runtime
@pytest.mark.parametrize("field", ["builtinCode", "deprecatedBuiltinCode"])
def test_either_opcode_field_will_do(profile, field):
    net = dense()
    setattr(net.model.operatorCodes[0], field, 0)
    require_match(profile, net.file())


@each_runtime
def test_the_options_of_another_operator_are_not_read(profile):
    net = Builder()
    net.operator("ADD", [net.input((1, 64), *Q)] * 2, net.tensor((1, 64), 0.1))
    net.graph.operators[0].builtinOptionsType = schema.BuiltinOptions.MulOptions
    net.graph.operators[0].builtinOptions = schema.MulOptionsT(fusedActivationFunction=1)
    assert require_match(profile, net.file()).output.min() < 0


@each_runtime
def test_a_channel_with_scale_zero_runs(profile):
    require_match(profile, (DATA / "dead_channel.tflite").read_bytes())
    for net in (dense(), convolution(), convolution(multiplier=2)):
        for tensor in net.graph.tensors[1:3]:
            tensor.quantization.scale[:2] = 0, 1e-42
        require_match(profile, net.file())


@each_runtime
@pytest.mark.parametrize("layer", [dense, convolution, lambda: convolution(multiplier=1)])
def test_a_32_bit_accumulator_wraps_as_the_runtimes_do(profile, layer):
    net = layer()
    bias, y = net.model.buffers[-1], net.graph.tensors[-1].quantization
    bias.data = np.full(len(bias.data) // 4, 2**31 - 9, np.int32).view(np.uint8)
    y.scale = [y.scale[0] * 2**16]
    wrapped = require_match(profile, net.file())
    assert wrapped.layers[0].acc_overflowed
    assert Plan(net.file(), acc_bits=31).settings.acc_overflow == "saturate"


@pytest.mark.parametrize(
    ("profile", "expected"), [("tflite-legacy", [35, 36, 36]), ("tflite-micro", [35, 35, 36])]
)
def test_the_older_tflite_micro_multiplies_scales_in_float32(profile, expected):
    x = np.load(DATA / "float32_product.input.npy")
    run = run_network(DATA / "float32_product.tflite", x, profile=profile)
    assert run.output.ravel().tolist() == expected


def test_sub_and_relu_in_the_older_tflite_micro():
    net = Builder()
    operands = [net.input((1,), 0.015537005), net.input((1,), 0.040016044)]
    net.operator("SUB", operands, net.tensor((1,), 0.06942111))
    assert run_network(net.file(), [[-109], [21]], profile="tflite-legacy").output.item() == -37
    relu = unary("RELU", (1,), (1,), x=(0.074, 0), y=(0.012, 0))
    assert run_network(relu, [3], profile="tflite-legacy").output.item() == 18


def test_the_legacy_profile_equals_its_recordings():
    differing = set()
    with np.load(DATA / "legacy.npz") as recording:
        for name in (key.removesuffix(" y") for key in recording if key.endswith(" y")):
            network = parse_network(recording[f"{name} file"].tobytes())
            x, y = CODES.reshape(network.inputs[0].shape), recording[f"{name} y"].ravel()
            old, new = (run_network(network, x, profile=f"tflite-{p}") for p in ("legacy", "micro"))
            np.testing.assert_array_equal(old.output.ravel(), y, name)
            differing |= {name.split()[0]} if (new.output.ravel() != y).any() else set()
    assert differing == {"SUB", "RELU", "LEAKY_RELU", "FULLY_CONNECTED", "BATCH_MATMUL"}


def test_uint8_layers_under_litert():
    for seed in range(12):
        for net in (
            random_convolution(seed, seed % 2, per_channel=False),
            transposed_convolution(seed, per_channel=False),
            dense(seed=seed, per_channel=False, w_zero_point=seed * 9 - 50),
        ):
            require_match("litert", as_uint8(net).file())
        for kind in set(SCALING_KINDS) - {"BATCH_MATMUL"}:
            net, x = near_ties(kind, seed)
            require_match("litert", as_uint8(net).file(), [x.view(np.uint8)])


def test_uint8_activations_and_pools_under_litert():
    for seed, rng in enumerate(generators(8)):
        x = (random_quantization(rng)[0], seed * 30, "uint8")
        window = {"filterHeight": 3, "filterWidth": 2, "strideH": 2, "strideW": 2}
        for kind, shape, y, options in [
            ("LOGISTIC", (1, 8, 8, 4), (1 / 256, 0, "uint8"), {}),
            ("TANH", (1, 8, 8, 4), (1 / 128, 128, "uint8"), {}),
            ("SOFTMAX", (1, 8, 8, 4), (1 / 256, 0, "uint8"), {"beta": 1}),
            ("AVERAGE_POOL_2D", (1, 4, 4, 4), x, window | {"padding": SAME}),
            ("MAX_POOL_2D", (1, 3, 4, 4), x, window | {"padding": VALID}),
        ]:
            require_match("litert", unary(kind, (1, 8, 8, 4), shape, x=x, y=y, **options))


def test_a_uint8_network_takes_litert_unless_told_otherwise():
    file = as_uint8(convolution(per_channel=False)).file()
    plan = Plan(file)
    assert plan.settings.profile.name == "litert"
    assert "tflite-micro has no uint8 kernels" in plan.passed_over


@pytest.mark.parametrize("value", [np.nan, 1e30])
def test_a_float_that_overflows_in_the_runtime_is_reported(value):
    file = unary("QUANTIZE", (2,), (2,), x=(None, 0, "float32"))
    assert not run_network(file, np.float32([1e5, 2])).differences
    [line] = run_network(file, np.float32([value, 2])).differences
    assert line.startswith("Layer 0 (QUANTIZE): An input is NaN, or 2^31 steps")


def test_an_accumulator_that_overflows_in_the_runtime_is_reported():
    net = Builder()
    operands = [net.input((1, 1), 1), net.constant(np.int8([[127]]), 1), None]
    net.operator("FULLY_CONNECTED", operands, net.tensor((1, 1), 2.0**-20))
    assert not run_network(net.file(), [1]).differences
    [line] = run_network(net.file(), [100]).differences
    assert "A scale above 1 takes an accumulator past 32 bits" in line


@each_runtime
def test_softmax_over_a_thousand_classes(profile):
    x = random_codes(np.random.default_rng(0), (4, 1, 1001))
    file = unary("SOFTMAX", (1, 1001), (1, 1001), x=(0.1, 0), y=(1 / 256, -128), beta=1)
    assert not require_match(profile, file, [x]).differences
    [line] = run_network(file, x * 0, profile=profile).differences
    assert "add up to 512 or more" in line
