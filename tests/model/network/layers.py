"""Networks of one layer, with seeded weights."""

import math

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.model.network.builder import SAME, Builder
from tests.model.network.runtimes import random_codes, random_quantization

CODES = np.arange(256, dtype=np.uint8).view(np.int8)
Q = (0.05, -7)
SCALING_KINDS = [
    *("ADD", "SUB", "MUL", "RELU", "RELU6", "LEAKY_RELU", "HARD_SWISH", "QUANTIZE", "MEAN"),
    *("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "BATCH_MATMUL"),
]


def generators(count):
    return map(np.random.default_rng, range(count))


def unary(kind, x_shape, y_shape, *constants, x=Q, y=Q, **options):
    net = Builder()
    operands = [net.input(x_shape, *x), *map(net.constant, constants)]
    net.operator(kind, operands, net.tensor(y_shape, *y), **options)
    return net.file()


def as_uint8(net):
    """The same network with every int8 code, and its zero point, 128 higher."""
    for tensor in net.graph.tensors:
        if tensor.type == schema.TensorType.INT8:
            tensor.type = schema.TensorType.UINT8
            tensor.quantization.zeroPoint = [z + 128 for z in tensor.quantization.zeroPoint]
            if tensor.buffer:
                net.model.buffers[tensor.buffer].data = net.model.buffers[tensor.buffer].data ^ 128
    return net


def with_int4_weights(net):
    """Two weights to a byte, with a scale that makes up for their smaller range."""
    tensor = net.graph.tensors[net.graph.operators[0].inputs[1]]
    buffer, q = net.model.buffers[tensor.buffer], tensor.quantization
    nibbles = np.append(buffer.data >> 4, np.zeros(len(buffer.data) % 2, np.uint8))
    tensor.type, buffer.data = schema.TensorType.INT4, nibbles[::2] | nibbles[1::2] << 4
    q.scale = [scale * 16 for scale in q.scale]
    for bias in net.graph.operators[0].inputs[2:]:
        own = net.graph.tensors[bias].quantization
        own.scale = [scale * 16 for scale in own.scale]
    return net


def near_ties(kind, seed, per_channel=False):
    """A layer, and its input. Decimal scales have ratios a hair from simple fractions.

    So each rounding of a scale shows in the output.
    """
    rng, net = np.random.default_rng(seed), Builder()
    first, second, out = (rng.integers(1, 13, 3) / rng.choice([70, 100, 1000])).tolist()
    other, w, x_shape = int(rng.integers(1, 20)) / 10, CODES[1::9], (256, 1)
    w_scale, y_shape, options = [other] * (len(w) if per_channel else 1), (256, len(w)), {}
    if "CONV" in kind:
        x_shape, y_shape = (1, 256, 1, 1), (1, 256, 1, len(w))
        options = {"strideH": 1, "strideW": 1}
    operands = [net.input(x_shape, first)]
    if kind in ("ADD", "SUB", "MUL"):
        operands.append(net.constant(w[None], other if kind == "MUL" else second))
    elif kind == "BATCH_MATMUL":
        operands.append(net.constant(w[None], other))
    elif kind == "DEPTHWISE_CONV_2D":
        operands.append(net.constant(w[None, None, None], w_scale, axis=3))
        options["depthMultiplier"] = len(w)
    elif kind == "FULLY_CONNECTED" or "CONV" in kind:
        operands.append(net.constant(w.reshape(-1, *[1] * (len(x_shape) - 1)), w_scale))
    else:
        y_shape = x_shape
    if kind == "FULLY_CONNECTED" or "CONV" in kind:
        operands.append(net.constant(np.zeros(len(w), np.int32), np.multiply(w_scale, first)))
    if kind == "TRANSPOSE_CONV":
        operands = [net.constant(y_shape), operands[1], operands[0]]
    elif kind == "MEAN":
        operands.append(net.constant([1]))
        options["keepDims"] = True
    elif kind == "LEAKY_RELU":
        options["alpha"] = other
    elif kind == "BATCH_MATMUL":
        options["adjX"] = False
    net.operator(kind, operands, net.tensor(y_shape, out, -20), **options)
    return net, CODES.reshape(1, *x_shape)


def mac_layer(kind, x_shape, w_shape, y_shape, *, seed=0, per_channel=True, bias=True, **options):
    """A builder that holds the layer. Its output scale leaves most codes inside the range."""
    rng, net = np.random.default_rng(seed), Builder()
    axis = 3 if kind == "DEPTHWISE_CONV_2D" else 0
    channels, (x_scale, x_zero_point) = w_shape[axis], random_quantization(rng)
    w_scale = rng.uniform(0.002, 0.004, channels if per_channel else 1).astype(np.float32)
    w_zero_point = options.pop("w_zero_point", 0)
    w = rng.integers(-127, 128, w_shape, np.int8)
    operands = [
        net.input(x_shape, x_scale, x_zero_point),
        net.constant(w, w_scale, w_zero_point, axis=axis),
    ]
    if bias:
        biases = rng.integers(-9000, 9000, channels, np.int32)
        operands.append(net.constant(biases, x_scale * w_scale))
    elif kind == "FULLY_CONNECTED":
        operands.append(None)
    y_scale = x_scale * 0.003 * 130 * math.sqrt(w.size / channels)
    net.operator(kind, operands, net.tensor(y_shape, y_scale, rng.integers(-60, 60)), **options)
    return net


def positions(image, taps, stride, dilation, padding):
    """The output's height and width."""
    lost = 0 if padding == SAME else np.subtract(taps, 1) * dilation
    return np.ceil((np.array(image) - lost) / stride).astype(int).tolist()


def convolution(
    x_shape=(1, 7, 6, 3),
    taps=(3, 3),
    *,
    channels=5,
    groups=1,
    multiplier=None,
    stride=(1, 1),
    dilation=(1, 1),
    padding=SAME,
    **settings,
):
    """Depthwise, if there is a `multiplier`."""
    kind, w_shape = "CONV_2D", (channels, *taps, x_shape[3] // groups)
    if multiplier:
        channels, settings["depthMultiplier"] = x_shape[3] * multiplier, multiplier
        kind, w_shape = "DEPTHWISE_CONV_2D", (1, *taps, channels)
    y_shape = (x_shape[0], *positions(x_shape[1:3], taps, stride, dilation, padding), channels)
    settings["strideH"], settings["strideW"] = stride
    settings["dilationHFactor"], settings["dilationWFactor"] = dilation
    return mac_layer(kind, x_shape, w_shape, y_shape, padding=padding, **settings)


def random_convolution(seed, depthwise, **settings):
    rng = np.random.default_rng(seed)
    taps, stride, dilation = (rng.integers(1, top, 2).tolist() for top in (5, 4, 3))
    padding = int(rng.integers(2))
    least = 1 if padding == SAME else np.subtract(taps, 1) * dilation + 1
    image = (least + rng.integers(0, 9, 2)).tolist()
    return convolution(
        (int(rng.integers(1, 3)), *image, int(rng.integers(1, 6))),
        taps,
        channels=int(rng.integers(1, 12)),
        multiplier=depthwise and int(rng.choice([1, 1, 2, 3, 9])),
        stride=stride,
        dilation=dilation,
        padding=padding,
        seed=seed,
        fusedActivationFunction=int(rng.integers(4)),
        **{"per_channel": seed % 3 > 0} | settings,
    )


def dense(x_shape=(1, 20), depth=20, channels=11, **settings):
    rows = x_shape[:-1] if settings.get("keepNumDims") else (math.prod(x_shape) // depth,)
    settings.setdefault("keepNumDims", False)
    return mac_layer("FULLY_CONNECTED", x_shape, (channels, depth), (*rows, channels), **settings)


def transposed_convolution(seed, **settings):
    rng = np.random.default_rng(seed)
    taps, stride, image = (rng.integers(1, top, 2) for top in (6, 4, 6))
    padding, (inputs, channels) = int(rng.integers(2)), rng.integers(1, 7, 2).tolist()
    size = image * stride if padding == SAME else (image - 1) * stride + taps
    size += rng.integers(0, stride) * (-1 if padding == SAME else 1)
    x_shape, y_shape = (1, *image.tolist(), inputs), (1, *size.tolist(), channels)
    settings = {"per_channel": seed % 3 > 0, "bias": seed % 4 > 0} | settings
    settings["strideH"], settings["strideW"] = stride.tolist()
    settings |= {"padding": padding, "fusedActivationFunction": seed % 2 * 3, "seed": seed}
    w_shape = (channels, *taps.tolist(), inputs)
    net = mac_layer("TRANSPOSE_CONV", x_shape, w_shape, y_shape, **settings)
    x, w, *bias = net.graph.operators[0].inputs
    net.graph.operators[0].inputs = [net.constant(y_shape), w, x, *bias]
    return net


def batch_matmul(x_batch=(2,), w_batch=(2,), *, constant=False, seed=0, adjX=False, adjY=False):
    rng, net, (m, k, n) = np.random.default_rng(seed), Builder(), (3, 10, 5)
    x_q, w_q = random_quantization(rng), random_quantization(rng)
    x = net.input((*x_batch, *((k, m) if adjX else (m, k))), *x_q)
    w_shape = (*w_batch, *((n, k) if adjY else (k, n)))
    w = net.constant(random_codes(rng, w_shape), *w_q) if constant else net.input(w_shape, *w_q)
    y = net.tensor((*np.broadcast_shapes(x_batch, w_batch), m, n), x_q[0] * w_q[0] * 900, 5)
    net.operator("BATCH_MATMUL", [x, w], y, adjX=adjX, adjY=adjY)
    return net


def svdf():
    net, rng = Builder(), np.random.default_rng(0)
    weights = [net.constant(rng.normal(size=s).astype("f4")) for s in [(3, 4), (3, 5), (3,)]]
    x, state = net.input((1, 4), type="float32"), net.tensor((1, 15), type="float32")
    net.graph.tensors[state].isVariable = True
    net.operator("SVDF", [x, *weights, state], net.tensor((1, 3), type="float32"), rank=1)
    return net.file()


def delay_line():
    """Each output is the input joined to the one before it, which a resource variable keeps."""
    net, start = Builder(), Builder()
    start.model, start.graph.outputs = net.model, []
    net.model.subgraphs.append(start.graph)
    names = {"sharedName": "last", "container": ""}
    handle = start.operator("VAR_HANDLE", [], start.tensor((), type="resource"), **names)
    start.operator("ASSIGN_VARIABLE", [handle, start.constant(np.int8([[7, 8]]), *Q)], [])
    x = net.input((1, 2), *Q)
    net.operator("CALL_ONCE", [], [], initSubgraphIndex=1)
    handle = net.operator("VAR_HANDLE", [], net.tensor((), type="resource"), **names)
    last = net.operator("READ_VARIABLE", [handle], net.tensor((1, 2), *Q))
    net.operator("ASSIGN_VARIABLE", [handle, x], [])
    net.operator("CONCATENATION", [last, x], net.tensor((1, 4), *Q), axis=1)
    return net.file()
