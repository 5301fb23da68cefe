"""Networks of one MAC layer, with seeded weights."""

import math

import numpy as np

from tests.model.network.builder import SAME, Builder
from tests.model.network.runtimes import random_quantization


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


def random_convolution(seed, depthwise):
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
        per_channel=seed % 3 > 0,
        fusedActivationFunction=int(rng.integers(4)),
    )


def dense(x_shape=(1, 20), depth=20, channels=11, **settings):
    rows = x_shape[:-1] if settings.get("keepNumDims") else (math.prod(x_shape) // depth,)
    settings.setdefault("keepNumDims", False)
    return mac_layer("FULLY_CONNECTED", x_shape, (channels, depth), (*rows, channels), **settings)
