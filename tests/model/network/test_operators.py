"""Each operator and option, against LiteRT's reference kernels and TFLite Micro, run live."""

from itertools import product

import numpy as np
import pytest

from qmac.model.network import digits
from qmac.model.network.classifier import NETWORK_FILE
from tests.model.network.builder import ACTIVATIONS, SAME, VALID, Builder
from tests.model.network.layers import (
    CODES,
    SCALING_KINDS,
    Q,
    batch_matmul,
    convolution,
    dense,
    generators,
    near_ties,
    positions,
    random_convolution,
    transposed_convolution,
    unary,
    with_int4_weights,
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


@pytest.mark.parametrize("kind", SCALING_KINDS)
def test_scales_that_nearly_tie(profile, kind):
    for seed in range(150 if "RELU" in kind else 25):
        net, x = near_ties(kind, seed, per_channel=seed % 4 == 3)
        require_match(profile, net.file(), [x])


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


def test_transposed_convolutions_of_any_geometry(profile):
    for seed in range(30):
        require_match(profile, transposed_convolution(seed).file())


@pytest.mark.parametrize("constant", [False, True])
def test_batch_matmul(profile, constant):
    batches = [((2,), (2,)), ((3, 1), (2,)), ((2,), ()), ((), (1,)), ((), ()), ((1,), (2, 2))]
    for seed, (batch, adjX, adjY) in enumerate(product(batches, [False, True], [False, True])):
        net = batch_matmul(*batch, constant=constant, seed=seed, adjX=adjX, adjY=adjY)
        run = require_match(profile, net.file())
        assert run.layers[0].macs == 10 * run.output.size


@pytest.mark.parametrize("per_channel", [False, True])
def test_int4_weights(profile, per_channel):
    for seed in range(3):
        own = {"seed": seed, "per_channel": per_channel}
        # TFLite Micro has no int4 dense layer with a scale for each channel.
        last = dense(seed=seed, per_channel=per_channel and profile == "litert")
        for net in (convolution(**own), convolution(multiplier=1, **own), last):
            require_match(profile, with_int4_weights(net).file())


@pytest.mark.parametrize(
    ("kind", "y"), [("LOGISTIC", (1 / 256, -128)), ("TANH", (1 / 128, 0)), ("HARD_SWISH", None)]
)
def test_activations_on_every_code(profile, kind, y):
    for rng in generators(30):
        x, out = random_quantization(rng, 0.002, 0.5), y or random_quantization(rng, 0.01, 0.3)
        require_match(profile, unary(kind, (1, 256), (1, 256), x=x, y=out), [CODES[None, None]])


@pytest.mark.parametrize("kind", ["MAXIMUM", "MINIMUM"])
def test_extremes_compare_codes_whatever_their_scales(profile, kind):
    net = Builder()
    net.operator(kind, [net.input((2, 3, 4), *Q), net.input((3, 1), 0.3)], net.tensor((2, 3, 4), 1))
    require_match(profile, net.file())


def test_resize_nearest_neighbor(profile):
    for seed, rng in enumerate(generators(40)):
        image, size = rng.integers(1, 9, 2).tolist(), rng.integers(1, 20, 2).tolist()
        options = {"alignCorners": seed % 2, "halfPixelCenters": seed // 2 % 2}
        shapes = (1, *image, 2), (1, *size, 2)
        require_match(profile, unary("RESIZE_NEAREST_NEIGHBOR", *shapes, size, **options))


@pytest.mark.parametrize(("axis", "shape"), [(1, (1, 2, 3)), (-1, (1, 6, 1))])
def test_split_gives_every_part(profile, axis, shape):
    net = Builder()
    operands, parts = [net.constant(axis), net.input((1, 6, 3), *Q)], range(3)
    outputs = net.operator("SPLIT", operands, [net.tensor(shape, *Q) for _ in parts], numSplits=3)
    assert list(require_match(profile, net.file()).tensors) == outputs


def test_a_dynamic_batch_is_flattened_through_shape_and_pack(profile):
    net = Builder()
    x = net.input((1, 4, 5), *Q)
    shape = net.operator("SHAPE", [x], net.tensor((3,), type="int32"), outType=2)
    ends = map(net.constant, ([0], [1], [1]))
    batch = net.tensor((), type="int32")
    net.operator("STRIDED_SLICE", [shape, *ends], batch, shrinkAxisMask=1)
    sizes = net.tensor((2,), type="int32")
    net.operator("PACK", [batch, net.constant(20)], sizes, valuesCount=2)
    y = net.operator("RESHAPE", [x, sizes], net.tensor((1, 20), *Q))
    net.graph.tensors[x].shapeSignature, net.graph.tensors[y].shapeSignature = [-1, 4, 5], [-1, 20]
    assert require_match(profile, net.file(y, shape, sizes)).output.shape == (3, 20)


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
