"""The compiled loops give what NumPy gives."""

import sys
from functools import partial
from importlib import import_module

import numpy as np
import pytest

from qmac.model.headroom import needed_bits
from qmac.model.network import parse_network, run_network
from qmac.model.network.ops.mac_layers import Depthwise, MatMul, convolution
from qmac.model.network.ops.stacked import StackedProduct
from qmac.model.network.windows import Slide, Window
from tests.model.network import layers
from tests.model.network.runtimes import random_codes, random_inputs

MODULE = "qmac.model.fast.layers"


@pytest.fixture
def both_ways(monkeypatch):
    def run(compute):
        import_module(MODULE)
        compiled = compute()
        with monkeypatch.context() as patch:
            patch.setattr("qmac.model.fast.worth_compiling", lambda seconds: False)
            patch.delitem(sys.modules, MODULE)
            return compiled, compute()

    return run


@pytest.mark.parametrize("type", ["int8", "uint8"])
@pytest.mark.parametrize("depthwise", [False, True])
def test_windows_of_any_geometry(both_ways, type, depthwise, monkeypatch):
    monkeypatch.setattr("qmac.model.network.compiled_sums._BLOCK_OUTPUTS", 40)
    for rng in layers.generators(60):
        slides = [Slide(*rng.integers([1, 1, 1, 0, 0], [4, 4, 3, 7, 7]).tolist()) for _ in "yx"]
        image, channels = [s.span + int(rng.integers(6)) for s in slides], int(rng.integers(2, 5))
        w = random_codes(
            rng, (*(s.taps for s in slides), 1 if depthwise else channels, 2 * channels)
        )
        x = random_codes(rng, (3, *image, channels), type)
        fields = {"x_zero_point": int(x.flat[0]), "w_zero_point": int(w.flat[0]), "bias": 5}
        layer = convolution(w, Window(*slides), channels if depthwise else 1, **fields)
        compiled, plain = both_ways(lambda layer=layer, x=x: layer.compute(x).values)
        np.testing.assert_array_equal(compiled, plain, strict=True)
        assert len(set(both_ways(lambda layer=layer, x=x: layer.needed_bits(x)))) == 1


@pytest.mark.parametrize(("code", "bits"), [(64, 16), (-64, 15), (63, 15)])
def test_the_bits_needed_count_sums_that_later_cancel(both_ways, code, bits):
    """The sum goes to 256 times the code, and back to 0."""
    w, x = np.int8([0] * 3 + [64] * 4 + [-64] * 4), np.full((200, 11), 5, np.int8)
    x[-1] = code + 5
    dense = MatMul(w=w[:, None], x_zero_point=5)
    depthwise = Depthwise(w=w[None, :, None], window=Window(across=Slide(11)), x_zero_point=5)
    assert both_ways(lambda: dense.needed_bits(x)) == (bits, bits)
    assert both_ways(lambda: depthwise.needed_bits(x[:, None, :, None])) == (bits, bits)


@pytest.mark.parametrize("depth", [1, 2, 3, 7, 64, 129, 700])
@pytest.mark.parametrize("lowest", [0, 200])
def test_the_bits_needed_are_those_of_the_plain_formula(both_ways, depth, lowest):
    for rng in layers.generators(8):
        x, w = (rng.integers(lowest, 256, shape, np.uint8) for shape in ((9, depth), (depth, 20)))
        zero_points = int(rng.integers(256)), rng.integers(0, 256, 20)
        bias, centred = (
            rng.integers(-70000, 70000, 20),
            (x.astype(int) - zero_points[0], w - zero_points[1]),
        )
        dense = MatMul(w=w, x_zero_point=zero_points[0], w_zero_point=zero_points[1], bias=bias)
        assert set(both_ways(partial(dense.needed_bits, x))) == {needed_bits(*centred, bias)}
        stacked = partial(StackedProduct(*zero_points, None).needed_bits, x[None], w[None])
        assert set(both_ways(stacked)) == {needed_bits(*centred, 0)}


@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize(("peak", "bits"), [(127, 8), (128, 9), (-128, 8), (-129, 9)])
def test_a_peak_that_the_next_term_undoes(both_ways, peak, bits, place):
    """It is in the last tile, and comes after a sum that is only just lower."""
    x, w = np.zeros((9, 6), np.uint8), np.zeros((6, 17), np.int8)
    x[0, -1], w[-1, 0] = 127, 1
    x[-1, place : place + 2], w[place : place + 2, -1] = abs(peak), np.sign([peak, -peak])
    assert both_ways(lambda: MatMul(w=w).needed_bits(x)) == (bits, bits)


@pytest.mark.parametrize("shape", [(1, 1, 1), (4, 16, 2), (5, 17, 35), (16, 384, 9), (3, 33000, 2)])
def test_dense_layers_at_the_ends_of_the_codes(both_ways, shape):
    (m, k, n), rng = shape, np.random.default_rng(0)
    x, w = random_codes(rng, (m, k), "uint8"), random_codes(rng, (k, n))
    x[0], w[:, 0] = 255, -128
    for sums in both_ways(lambda: MatMul(w=w, w_zero_point=127).compute(x).values):
        np.testing.assert_array_equal(sums, x @ (w.astype(int) - 127))


def test_layers_and_their_counts(both_ways):
    net = layers.convolution(multiplier=1)
    net.operator("ADD", [0, 3], net.tensor((1, 7, 6, 3), 0.02))
    network = parse_network(net.file())
    [x] = random_inputs(np.random.default_rng(0), network)
    compiled, plain = both_ways(lambda: run_network(network, x))
    assert compiled.layers[1].overflowed
    assert [layer.overflowed for layer in compiled.layers] == [p.overflowed for p in plain.layers]
    np.testing.assert_array_equal(compiled.output, plain.output, strict=True)
