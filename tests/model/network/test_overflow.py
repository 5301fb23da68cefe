"""Narrow accumulators and wrapping codes, against sums made one term at a time."""

from itertools import product

import numpy as np
import pytest

from qmac.model.network import digits, parse_network, run_network
from qmac.model.network.ops.mac_layers import Depthwise, MatMul
from qmac.model.network.windows import Slide, Window
from tests import naive
from tests.model.network.builder import Builder
from tests.model.network.layers import convolution, dense
from tests.model.network.runtimes import random_inputs

LAYERS = {
    "convolution": lambda: convolution((1, 5, 4, 9), channels=3),
    "depthwise": lambda: convolution((1, 5, 4, 3), multiplier=2),
    "dense": lambda: dense((3, 150), 150, 7),
}


def terms_of(op, x):
    """For each output in order, what is added to its accumulator. Windows are 3x3 and SAME."""
    w, bias = op.inputs[1].data.astype(int), op.inputs[2].data.tolist()
    x = x.astype(int) - int(op.inputs[0].zero_point[0])
    if op.kind == "FULLY_CONNECTED":
        return [[*(row * w[j]).tolist(), bias[j]] for row in x for j in range(len(w))]
    padded, sums = np.pad(x[0], [(1, 1), (1, 1), (0, 0)]), []
    for row, column, j in product(*map(range, op.outputs[0].shape[1:])):
        window = padded[row : row + 3, column : column + 3]
        products = window * w[j] if op.kind == "CONV_2D" else window[..., j // 2] * w[0, ..., j]
        sums.append([*products.ravel().tolist(), bias[j]])
    return sums


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("bits", [8, 15, 17])
@pytest.mark.parametrize("acc_overflow", ["saturate", "wrap"])
@pytest.mark.parametrize("overflow", ["saturate", "wrap"])
def test_layers_equal_the_naive_sums(layer, bits, acc_overflow, overflow):
    network = parse_network(LAYERS[layer]().file())
    [op], [[x]] = (
        network.subgraphs[0].operators,
        random_inputs(np.random.default_rng(1), network, 1),
    )
    run = run_network(network, x, acc_bits=bits, acc_overflow=acc_overflow, overflow=overflow)

    scales = (
        float(op.inputs[0].scale[0])
        * op.inputs[1].scale.astype(float)
        / float(op.outputs[0].scale[0])
    )
    sums = [naive.accumulate(terms, bits, acc_overflow) for terms in terms_of(op, x)]
    codes = []
    for index, (acc, _) in enumerate(sums):
        m, n = naive.multiplier_and_shift(scales[index % len(scales)])
        whole = naive.rescale(acc, m, n, "double", "half-away") + int(op.outputs[0].zero_point[0])
        codes.append(naive.fit(whole, 8, True, overflow))
    assert run.output.ravel().tolist() == [code for code, _ in codes]
    assert run.layers[0].overflowed == sum(flag for _, flag in codes)
    assert run.layers[0].acc_overflowed == sum(flag for _, flag in sums)


@pytest.mark.parametrize("layer", LAYERS)
def test_the_bits_needed_are_the_fewest_without_an_overflow(layer):
    network = parse_network(LAYERS[layer]().file())
    for seed in range(20):
        [[x]] = random_inputs(np.random.default_rng(seed), network, 1)
        running = np.cumsum(terms_of(network.subgraphs[0].operators[0], x), axis=1)
        bits = run_network(network, x).layers[0].acc_bits_needed
        assert 2 ** (bits - 2) <= max(running.max(), ~running.min()) < 2 ** (bits - 1)


@pytest.mark.parametrize(("code", "bits"), [(64, 16), (-64, 15), (63, 15)])
def test_the_bits_needed_count_sums_that_later_cancel(code, bits):
    """The sum goes to 256 times the code, and back to 0. -2^14 fits 15 bits, and 2^14 does not."""
    net, w = Builder(), np.zeros((1, 100), np.int8)
    w[0, 40:48] = [64] * 4 + [-64] * 4
    operands = [net.input((1, 100), 1), net.constant(w, 1), None]
    net.operator("FULLY_CONNECTED", operands, net.tensor((1, 1), 1))
    run = run_network(parse_network(net.file()), np.full(100, code, np.int8))
    assert (run.output.item(), run.layers[0].acc_bits_needed) == (0, bits)


def test_the_safe_bits_are_what_the_worst_input_needs():
    network = parse_network(dense().file())
    w = network.subgraphs[0].operators[0].inputs[1].data
    worst = np.where(np.concatenate([w, -w]) > 0, 127, -128).astype(np.int8)
    [layer] = run_network(network, worst).layers
    [idle] = run_network(network, worst[:1] * 0).layers
    assert layer.acc_bits_needed == layer.acc_bits_safe == idle.acc_bits_safe
    assert idle.acc_bits_needed < idle.acc_bits_safe


def test_weights_that_are_activations_are_bounded_by_their_type():
    net = Builder()
    operands = [net.input((1, 64), 1, -128), net.input((64, 1), 1)]
    net.operator("BATCH_MATMUL", operands, net.tensor((1, 1), 1e4))
    idle, worst = (
        run_network(net.file(), [np.full((1, 64), x, "i1"), np.full((64, 1), w, "i1")]).layers[0]
        for x, w in [(0, 0), (127, -128)]
    )
    assert idle.acc_bits_safe == worst.acc_bits_needed == 22


def test_sums_beyond_float32_stay_exact():
    """Each is about 2^26, and odd."""
    w, x = np.full((2101, 2), 127, np.int8), np.full((1, 2101), 255, np.uint8)
    assert MatMul(w=w).compute(x).values.tolist() == [[2101 * 127 * 255] * 2]
    window = Window(Slide(2101))
    layer = Depthwise(w=w[:, None], window=window, multiplier=2)
    assert layer.compute(x.reshape(1, -1, 1, 1)).values.ravel().tolist() == [2101 * 127 * 255] * 2


@pytest.mark.parametrize(("overflow", "expected"), [("saturate", [127, 3]), ("wrap", [-56, 3])])
def test_overflow_reaches_the_operators_that_run_in_the_model(overflow, expected):
    net = Builder()
    net.operator("ADD", [net.input((1, 2), 1), net.input((1, 2), 1)], net.tensor((1, 2), 1))
    inputs = [np.int8([100, 1]), np.int8([100, 2])]
    run = run_network(parse_network(net.file()), inputs, overflow=overflow)
    assert (run.output.tolist(), run.layers[0].overflowed) == ([expected], 1)


def test_saturating_spares_the_classifier_where_wrapping_ruins_it():
    network, samples, labels = digits()

    def accuracy(mode):
        run = run_network(network, samples, acc_bits=17, acc_overflow=mode)
        return (run.predictions == labels).mean()

    assert accuracy("saturate") > 0.7
    assert accuracy("wrap") < 0.2
