"""Each operator and option, against LiteRT's reference kernels and TFLite Micro, run live."""

import numpy as np
import pytest

from qmac.model.network import digits
from qmac.model.network.classifier import NETWORK_FILE
from tests.model.network.builder import ACTIVATIONS, SAME, VALID, Builder
from tests.model.network.layers import (
    CODES,
    Q,
    convolution,
    dense,
    generators,
    positions,
    random_convolution,
    unary,
)
from tests.model.network.runtimes import (
    RUNTIMES,
    random_codes,
    random_quantization,
    require_match,
)

pytestmark = pytest.mark.parametrize("profile", RUNTIMES)


@pytest.mark.parametrize("depthwise", [False, True])
def test_convolutions_of_any_geometry(profile, depthwise):
    for seed in range(40):
        require_match(profile, random_convolution(seed, depthwise).file())


@pytest.mark.parametrize("multiplier", [None, 1, 2])
def test_images_larger_than_a_block(profile, multiplier):
    for shape in [(1, 61, 47, 12), (1, 3, 900, 40), (40, 6, 6, 16)]:
        require_match(profile, convolution(shape, channels=16, multiplier=multiplier).file())


@pytest.mark.parametrize("groups", [2, 3, 6])
def test_grouped_convolution(profile, groups):
    run = require_match(profile, convolution((1, 5, 4, 6), channels=12, groups=groups).file())
    assert run.layers[0].macs == run.output.size * 9 * 6 // groups


@pytest.mark.parametrize("multiplier", [None, 2])
def test_convolution_without_bias(profile, multiplier):
    if profile == "litert" and not multiplier:
        pytest.skip("LiteRT's CONV_2D needs a bias")
    require_match(profile, convolution(multiplier=multiplier, bias=False).file())


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"per_channel": False},
        {"per_channel": False, "w_zero_point": 9},
        {"bias": False},
        {"x_shape": (5, 20)},
        {"x_shape": (1, 2, 5, 4)},
        {"x_shape": (2, 3, 20), "keepNumDims": True},
        {"x_shape": (1, 9000), "depth": 9000},
        {"channels": 1},
        *({"fusedActivationFunction": activation} for activation in (1, 2, 3)),
    ],
    ids=str,
)
def test_fully_connected(profile, settings):
    for seed in range(4):
        require_match(profile, dense(seed=seed, **settings).file())


@pytest.mark.parametrize("kind", ["ADD", "SUB", "MUL"])
def test_every_pair_of_codes(profile, kind):
    pairs = [grid.reshape(1, 1, -1) for grid in np.meshgrid(CODES, CODES)]
    for rng in generators(12):
        net = Builder()
        operands = [net.input((1, 65536), *random_quantization(rng)) for _ in range(2)]
        y = net.tensor((1, 65536), *random_quantization(rng, 0.02, 0.5))
        net.operator(kind, operands, y, fusedActivationFunction=int(rng.integers(4)))
        require_match(profile, net.file(), pairs)


@pytest.mark.parametrize("kind", ["ADD", "SUB", "MUL"])
@pytest.mark.parametrize("other", [(1, 4, 5, 3), (3,), (1, 1, 1, 3), (4, 1, 1), (2, 1, 1, 1), ()])
def test_broadcasting_and_constant_operands(profile, kind, other):
    rng, net, shape = np.random.default_rng(0), Builder(), (1, 4, 5, 3)
    x, constant = net.input(shape, *Q), net.constant(random_codes(rng, other), 0.02, 11)
    outputs = [
        net.operator(
            kind,
            pair,
            net.tensor(np.broadcast_shapes(shape, other), 0.1, 3),
            fusedActivationFunction=0,
        )
        for pair in ([x, constant], [constant, x])
    ]
    require_match(profile, net.file(*outputs))


@pytest.mark.parametrize(
    "kind", ["ADD", "SUB", "MUL", "RELU", "RELU6", "QUANTIZE", "MEAN", "FULLY_CONNECTED"]
)
def test_scales_that_nearly_tie(profile, kind):
    """Decimal scales have ratios a hair from simple fractions, so each rounding of one shows."""
    for rng in generators(150 if "RELU" in kind else 50):
        first, second, out = (rng.integers(1, 13, 3) / rng.choice([70, 100, 1000])).tolist()
        net, inputs = Builder(), [CODES.reshape(1, 256, 1)]
        operands, y_shape, options = [net.input((256, 1), first)], (256, 1), {}
        if kind == "MEAN":
            operands.append(net.constant([1]))
            options = {"keepDims": True}
        elif kind == "FULLY_CONNECTED":
            operands += [net.constant(CODES[1::9, None], int(rng.integers(1, 20)) / 10), None]
            y_shape, options = (256, 29), {"fusedActivationFunction": 0}
        elif kind in ("ADD", "SUB", "MUL"):
            second = int(rng.integers(1, 20)) / 10 if kind == "MUL" else second
            operands.append(net.constant(CODES[None, ::5], second))
            y_shape, options = (256, 52), {"fusedActivationFunction": 0}
        net.operator(kind, operands, net.tensor(y_shape, out, -20), **options)
        require_match(profile, net.file(), inputs)


@pytest.mark.parametrize("kind", ["RELU", "RELU6"])
def test_relus(profile, kind):
    for seed, rng in enumerate(generators(40)):
        x = random_quantization(rng)
        y = random_quantization(rng) if seed % 4 else x
        require_match(profile, unary(kind, (256,), (256,), x=x, y=y), [CODES[None]])


@pytest.mark.parametrize("source", ["int8", "uint8", "float32"])
@pytest.mark.parametrize("target", ["int8", "uint8"])
def test_quantize(profile, source, target):
    if profile != "litert" and target == "uint8" and source != "int8":
        pytest.skip("TFLite Micro has no such kernel")

    def quantization(rng, type):
        scale, zero_point = random_quantization(rng)
        return None if type == "float32" else scale, zero_point + 128 * (type == "uint8"), type

    for rng in generators(15):
        x, y = quantization(rng, source), quantization(rng, target)
        ties = (np.arange(-128, 128, dtype=np.float32) + 0.5) * y[0]
        values = ties if source == "float32" else CODES.view(source)
        require_match(profile, unary("QUANTIZE", (256,), (256,), x=x, y=y), [values[None]])


@pytest.mark.parametrize("type", ["int8", "uint8"])
def test_dequantize(profile, type):
    for rng in generators(10):
        x, y = (random_quantization(rng)[0], 77, type), (None, 0, "float32")
        require_match(
            profile, unary("DEQUANTIZE", (256,), (256,), x=x, y=y), [CODES.view(type)[None]]
        )


@pytest.mark.parametrize("kind", ["AVERAGE_POOL_2D", "MAX_POOL_2D"])
@pytest.mark.parametrize("padding", [SAME, VALID])
def test_pools(profile, kind, padding):
    for rng in generators(30):
        taps, stride, image = (rng.integers(*r, 2).tolist() for r in [(1, 5), (1, 4), (4, 10)])
        options = dict(
            zip(["filterHeight", "filterWidth", "strideH", "strideW"], taps + stride, strict=True)
        )
        options |= {"padding": padding, "fusedActivationFunction": int(rng.integers(4))}
        y_shape = (2, *positions(image, taps, stride, 1, padding), 3)
        require_match(profile, unary(kind, (2, *image, 3), y_shape, **options))


@pytest.mark.parametrize(
    "axes", [[1, 2], [2, 1], [1], [-1], 2, [0, 3], [1, 1], [0, 1, 2, 3]], ids=str
)
@pytest.mark.parametrize("keep", [False, True])
def test_mean(profile, axes, keep):
    for seed, rng in enumerate(generators(6)):
        shape, x = (2, *rng.integers(1, 9, 2).tolist(), 24), random_quantization(rng)
        y = random_quantization(rng) if seed % 3 else x
        y_shape = np.zeros(shape).sum(tuple(set(np.ravel(axes))), keepdims=keep).shape
        require_match(profile, unary("MEAN", shape, y_shape, axes, x=x, y=y, keepDims=keep))


@pytest.mark.parametrize("shape", [(400, 1), (900, 2), (300, 10), (2, 9, 5, 37), (8, 400)], ids=str)
def test_softmax(profile, shape):
    for rng in generators(10):
        x, beta = random_quantization(rng, 0.001, 3), rng.choice([1, 1, 0.3, 2.5])
        require_match(profile, unary("SOFTMAX", shape, shape, x=x, y=(1 / 256, -128), beta=beta))


@pytest.mark.parametrize(
    "amounts",
    [
        [[0, 0], [1, 2], [0, 3], [0, 0]],
        [[1, 0], [0, 0], [1, 1], [2, 1]],
        [[0, 1], [2, 0]],
        [[3, 1]],
    ],
    ids=str,
)
def test_pad(profile, amounts):
    shape = (1, 4, 3, 2)[-len(amounts) :]
    padded = np.pad(np.empty(shape), amounts).shape
    require_match(profile, unary("PAD", shape, padded, amounts))
    net = Builder()
    operands = [net.input(shape, *Q), net.constant(amounts), net.constant(np.int8([99]), *Q)]
    net.operator("PADV2", operands, net.tensor(padded, *Q))
    require_match(profile, net.file())


def test_shapes(profile):
    require_match(profile, unary("RESHAPE", (1, 4, 6), (3, 8), [-1, 8]))
    require_match(profile, unary("RESHAPE", (1, 4, 6), (1, 24), newShape=[1, 24]))
    require_match(profile, unary("SQUEEZE", (1, 4, 1, 6), (1, 4, 6), squeezeDims=[2]))
    require_match(profile, unary("SQUEEZE", (1, 4, 1, 6), (4, 6), squeezeDims=[]))
    require_match(profile, unary("EXPAND_DIMS", (1, 4, 6), (1, 1, 4, 6), [1]))


@pytest.mark.parametrize(
    "order", [[1, 0], [0, 2, 1], [0, 3, 1, 2], [3, 2, 1, 0], [4, 0, 2, 1, 3]], ids=str
)
def test_transpose(profile, order):
    shape = (2, 3, 4, 5, 2)[: len(order)]
    require_match(profile, unary("TRANSPOSE", shape, np.take(shape, order).tolist(), order))


@pytest.mark.parametrize(
    ("begin", "end", "strides", "masks", "same_as"),
    [
        ([0, 1, 2], [2, 5, 7], [1, 2, 3], {}, np.s_[:, 1:5:2, 2:7:3]),
        ([0, -4, -99], [99, -1, 3], [1, 1, 1], {}, np.s_[:, -4:-1, :3]),
        ([1, 5, 99], [-99, 0, 2], [-1, -2, -1], {}, np.s_[::-1, 5:0:-2, :2:-1]),
        ([1, 2, 3], [1, 4, 1], [1, 1, -1], {"beginMask": 5, "endMask": 3}, np.s_[:, 2:, :1:-1]),
        ([0, -1, 0], [2, 0, 7], [1, 1, 1], {"shrinkAxisMask": 2}, np.s_[:, -1]),
        ([1, 0, 3], [2, 6, 4], [1, 1, 1], {"shrinkAxisMask": 5}, np.s_[1, :, 3]),
        ([0, 2, 1], [1, 3, 4], [1, 1, 1], {"offset": True}, np.s_[:1, 2:5, 1:5]),
        ([0, 2], [0, 5], [1, 1], {"ellipsisMask": 1}, np.s_[..., 2:5]),
        ([0, 0, 1], [1, 0, 4], [1, 1, 1], {"newAxisMask": 2}, np.s_[:1, None, 1:4]),
        ([1], [2], [1], {}, np.s_[1:2]),
    ],
    ids=str,
)
def test_strided_slice(profile, begin, end, strides, masks, same_as):
    if profile != "litert" and (len(begin) < 3 or masks.keys() & {"newAxisMask", "offset"}):
        pytest.skip("TFLite Micro does not have this option")
    shape = (2, 6, 7)
    y_shape, masks = np.empty(shape)[same_as].shape, {"beginMask": 0} | masks
    require_match(profile, unary("STRIDED_SLICE", shape, y_shape, begin, end, strides, **masks))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_concatenation(profile, axis):
    net, shapes = Builder(), [np.array([2, 3, 4]) for _ in range(4)]
    for shape, size in zip(shapes, [1, 2, 3, 6], strict=True):
        shape[axis] = size
    constant = net.constant(random_codes(np.random.default_rng(0), shapes[1]), *Q)
    parts = [net.input(shapes[0].tolist(), *Q), constant, net.input(shapes[2].tolist(), *Q)]
    net.operator("CONCATENATION", parts, net.tensor(shapes[3].tolist(), *Q), axis=axis)
    require_match(profile, net.file())


def test_a_transposed_view_feeds_any_layer(profile):
    net = convolution((1, 6, 6, 6), (1, 1), fusedActivationFunction=ACTIVATIONS.RELU6)
    [layer], q = net.graph.operators, net.graph.tensors[0].quantization
    turned = net.tensor((1, 6, 6, 6), q.scale, q.zeroPoint)
    layer.inputs[0] = net.operator("TRANSPOSE", [0, net.constant([0, 3, 1, 2])], turned)
    net.graph.operators.reverse()
    total = net.operator(
        "ADD", [0, turned], net.tensor((1, 6, 6, 6), *Q), fusedActivationFunction=0
    )
    require_match(profile, net.file(*layer.outputs, total))


def test_the_built_in_classifier(profile):
    classifier = digits()
    run = require_match(profile, NETWORK_FILE.read_bytes(), [classifier.samples[:, None]])
    assert (run.predictions == classifier.labels).mean() > 0.95
