"""Networks of one layer, with seeded weights."""

import math

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.model.network.builder import SAME, Builder
from tests.model.network.runtimes import random_codes, random_quantization

CODES = np.arange(256, dtype=np.uint8).view(np.int8)
Q = (0.05, -7)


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
