"""A small network that needs every kind of step that the driver has."""

import numpy as np

from qmac.model import Requantization
from qmac.model.network import Network, Tensor
from qmac.model.network.graph import Node
from qmac.model.network.ops import movement
from qmac.model.network.ops.composites import ChannelsFirst, TransposedConvolution
from qmac.model.network.ops.elementwise import Add, Aligned, Extreme, Lookup
from qmac.model.network.ops.mac_layers import Convolution
from qmac.model.network.ops.softmax import Softmax
from qmac.model.network.windows import Slide, Window


class Made(Network):
    name, profiles, static = "made", ("tflite-micro",), True

    def __init__(self, *shapes):
        self.inputs = tuple(Tensor(i, "", "int8", shape) for i, shape in enumerate(shapes))
        self.made, self.tensors = [], len(shapes)

    def add(self, operator, *inputs, outputs=1):
        results = tuple(Tensor(self.tensors + i, "", "int8") for i in range(outputs))
        self.tensors += outputs
        self.made.append(Node(len(self.made), type(operator).__name__, operator, inputs, results))
        return results if outputs > 1 else results[0]

    def nodes(self, settings):
        return self.made


def every_kind_of_step():
    rng = np.random.default_rng(0)
    network = Made((1, 5, 4, 3), (1, 1, 1, 3))
    add, (x, channels) = network.add, network.inputs

    def convolution(inputs, outputs, stride=1):
        w = rng.integers(-128, 128, (3, 3, inputs, outputs), np.int8)
        window = Window(Slide(3, stride, 1, 1, 1), Slide(3, stride, 1, 1, 1))
        output = Requantization.from_scale(0.002, "tflite-micro")
        return Convolution(w=w, window=window, x_zero_point=-5, output=output)

    half = Aligned(3, 1 << 30, 31)
    summed = add(Add(half, half, Requantization.from_scale(2**-20, "tflite-micro")), x, channels)
    padded = add(movement.Pad(((0, 0), (1, 2), (2, 1), (0, 1)), -7), summed)
    y = add(convolution(4, 6), padded)
    left, right = add(movement.Split(3, 2), y, outputs=2)
    larger = add(Extreme(larger=True), left, right)
    joined = add(movement.Concatenate(3), larger, padded, right)
    first = add(movement.Transpose((0, 3, 1, 2)), joined)
    last = add(ChannelsFirst(convolution(10, 2, stride=2)), first)
    wide = add(TransposedConvolution(convolution(4, 2, stride=2), (16, 14)), padded)
    twice = add(movement.Resample(np.array([0, 0, 1, 1]), np.array([3, 1])), wide)
    shares = add(Softmax(0.05), add(movement.Slice((0, slice(None, None, -1))), last))
    reals = add(Lookup(rng.normal(size=256).astype(np.float32)), twice)
    network.outputs = (wide, shares, reals, summed)
    return network, [rng.integers(-128, 128, (3, *t.shape[1:]), np.int8) for t in network.inputs]
