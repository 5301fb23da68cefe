"""Small float networks, and ONNX Runtime's quantizer to turn them into what users have."""

import logging
from itertools import count

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

QUANT_TYPES = {"int8": QuantType.QInt8, "uint8": QuantType.QUInt8}


class Graph:
    """`g.Conv(x, weights, strides=[2, 2])` adds a node. Arrays become constants."""

    def __init__(self, seed=0, opset=17):
        self.rng, self.opset, self.numbers = np.random.default_rng(seed), opset, count()
        self.nodes, self.inputs, self.constants = [], [], []

    def input(self, shape, dtype="float32", name=None):
        name = name or f"x{len(self.inputs)}"
        type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name, type, shape))
        return name

    def __getattr__(self, kind):
        def add(*operands, outputs=1, **attributes):
            names = [f"/{kind}_{next(self.numbers)}" for _ in range(outputs)]
            reading = [x if isinstance(x, str) else self.constant(x) for x in operands]
            self.nodes.append(helper.make_node(kind, reading, names, names[0][1:], **attributes))
            return names[0] if outputs == 1 else names

        return add

    def constant(self, values):
        name = f"c{next(self.numbers)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def weights(self, *shape, fan_in=None):
        fan_in = fan_in or np.prod(shape[1:])
        return (self.rng.normal(size=shape) * np.sqrt(2 / fan_in)).astype(np.float32)

    def codes(self, dtype, *shape):
        limits = np.iinfo(dtype)
        return self.rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    def conv(self, x, *shape, **attributes):
        return self.Conv(x, self.weights(*shape), self.weights(shape[0], fan_in=50), **attributes)

    def dense(self, x, inputs, outputs):
        product = self.MatMul(x, self.weights(inputs, outputs, fan_in=inputs))
        return self.Add(product, self.weights(outputs, fan_in=50))

    def body(self, write, *types):
        """A subgraph with inputs of these (dtype, shape). `write` takes them, and gives outputs.

        Its constants go to the outermost graph, as they do in Optimum's merged decoders.
        """
        around, self.nodes, self.inputs = (self.nodes, self.inputs), [], []
        given = [self.input(shape, type, f"in{next(self.numbers)}") for type, shape in types]
        declared = [onnx.ValueInfoProto(name=name) for name in write(*given)]
        graph = helper.make_graph(self.nodes, "body", self.inputs, declared)
        self.nodes, self.inputs = around
        return graph

    def model(self, *outputs):
        declared = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, declared, self.constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        return onnx.shape_inference.infer_shapes(model)

    def save(self, path, *outputs):
        onnx.save(self.model(*outputs), path)
        return path


def cnn(g):
    """Plain, depthwise, grouped and dilated convolutions, a residual, pools and a classifier."""
    x = g.Relu(g.conv(g.input(["N", 3, 12, 10]), 8, 3, 3, 3, pads=[1, 1, 1, 1]))
    y = g.Clip(g.conv(x, 8, 1, 3, 3, group=8, pads=[1, 1, 1, 1]), np.float32(0), np.float32(6))
    y = g.conv(y, 8, 4, 3, 2, group=2, dilations=[2, 1], pads=[3, 0, 1, 1])
    x = g.MaxPool(g.Relu(g.Add(x, y)), kernel_shape=[2, 2], strides=[2, 2])
    x = g.conv(x, 12, 8, 2, 2, strides=[2, 1], auto_pad="SAME_LOWER")
    x = g.Flatten(g.GlobalAveragePool(g.Mul(x, g.Sigmoid(x))))
    return [g.Softmax(g.Gemm(x, g.weights(5, 12), g.weights(5, fan_in=50), transB=1))], [
        (3, 12, 10)
    ]


def perceptron(g):
    x = g.Relu(g.Gemm(g.input(["N", 64]), g.weights(32, 64), g.weights(32, fan_in=50), transB=1))
    return [g.Softmax(g.dense(g.Relu(g.dense(x, 32, 32)), 32, 10))], [(64,)]


def audio(g):
    """One-dimensional convolutions over a length that the file leaves open, and two outputs."""
    x = g.LeakyRelu(g.conv(g.input(["N", 4, "T"]), 6, 4, 5, strides=[2], pads=[4, 0]))
    y = g.conv(x, 12, 1, 3, group=6, dilations=[2], pads=[2, 2])
    return [g.Tanh(g.conv(g.Concat(x, y, axis=1), 3, 18, 1)), y], [(4, 21)]


def transformer(g, width=16, heads=2):
    """An encoder layer, with products of two activations, and a second input."""
    x, mask = g.input(["N", "T", width]), g.input(["N", 1, 1, "T"])

    def split(order):
        by_head = g.Reshape(g.dense(x, width, width), [0, 0, heads, width // heads])
        return g.Transpose(by_head, perm=order)

    def norm(x):
        return g.LayerNormalization(x, 1 + g.weights(width, fan_in=50), g.weights(width, fan_in=50))

    scores = g.Div(g.MatMul(split([0, 2, 1, 3]), split([0, 2, 3, 1])), np.float32(3))
    mixed = g.MatMul(g.Softmax(g.Add(scores, mask)), split([0, 2, 1, 3]))
    mixed = g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), [0, 0, width])
    x = norm(g.Add(g.dense(mixed, width, width), x))
    y = g.dense(g.Relu(g.dense(x, width, 2 * width)), 2 * width, width)
    return [norm(g.Add(y, x))], [(6, width), (1, 1, 6)]


def recurrent(g, width, steps=100, ways=1):
    """An LSTM, and a dense layer on each of its outputs."""
    x = g.Transpose(g.input([1, steps, width]), perm=[1, 0, 2])
    w, r = g.weights(ways, 4 * width, width), g.weights(ways, 4 * width, width)
    direction = "bidirectional" if ways == 2 else "forward"
    y = g.LSTM(x, w, r, g.weights(ways, 8 * width), hidden_size=width, direction=direction)
    return [g.Transpose(g.dense(y, width, 32), perm=[2, 1, 0, 3])], [(steps, width)]


def looped(g, width=32):
    """One dense layer, 50 times over."""

    def step(_, go_on, x):
        return [g.Identity(go_on), g.Tanh(g.dense(x, width, width))]

    x, body = g.input([1, width]), g.body(step, ("int64", []), ("bool", []), ("f4", [1, width]))
    return [g.Loop(np.int64(50), np.array(True), x, body=body)], [(width,)]


def branching(g, width=32):
    """One of two dense layers."""
    x = g.input([1, width])
    then, otherwise = (g.body(lambda: [g.dense(x, width, width)]) for _ in range(2))
    chosen = g.Greater(g.ReduceSum(x, keepdims=0), np.float32(0))
    return [g.If(chosen, then_branch=then, else_branch=otherwise)], [(width,)]


def resnet18(g, size=224):
    x = g.Relu(g.conv(g.input(["N", 3, size, size]), 64, 3, 7, 7, strides=[2, 2], pads=[3] * 4))
    x, before = g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 64
    for channels in (64, 64, 128, 128, 256, 256, 512, 512):
        strides = [1 if channels == before else 2] * 2
        y = g.Relu(g.conv(x, channels, before, 3, 3, strides=strides, pads=[1] * 4))
        y = g.conv(y, channels, channels, 3, 3, pads=[1] * 4)
        if channels != before:
            x = g.conv(x, channels, before, 1, 1, strides=strides)
        x, before = g.Relu(g.Add(x, y)), channels
    x = g.Flatten(g.GlobalAveragePool(x))
    return [g.Gemm(x, g.weights(1000, 512), g.weights(1000, fan_in=50), transB=1)], [
        (3, size, size)
    ]


def mobilenet(g, size=224):
    """MobileNetV2."""

    def relu6(x):
        return g.Clip(x, np.float32(0), np.float32(6))

    x = relu6(g.conv(g.input(["N", 3, size, size]), 32, 3, 3, 3, strides=[2, 2], pads=[1] * 4))
    before, stages = 32, ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2))
    for channels, blocks, stride in (*stages, (320, 1, 1)):
        for strides in [[stride] * 2] + [[1, 1]] * (blocks - 1):
            wide = before if channels == 16 else 6 * before
            y = x if channels == 16 else relu6(g.conv(x, wide, before, 1, 1))
            y = relu6(g.conv(y, wide, 1, 3, 3, group=wide, strides=strides, pads=[1] * 4))
            y = g.conv(y, channels, wide, 1, 1)
            x, before = g.Add(x, y) if channels == before else y, channels
    x = g.Flatten(g.GlobalAveragePool(relu6(g.conv(x, 1280, 320, 1, 1))))
    return [g.Gemm(x, g.weights(1000, 1280), transB=1)], [(3, size, size)]


def quantized(folder, network, mode, x="uint8", w="int8", samples=3, opset=17, **options):
    """The file and some inputs. `mode` is QDQ, QOperator or dynamic."""
    g = Graph(opset=opset)
    outputs, shapes = network(g)
    source, path = g.save(folder / "float.onnx", *outputs), folder / "quantized.onnx"

    def draw(count):
        return [g.rng.normal(size=(count, *shape)).astype(np.float32) for shape in shapes]

    class Calibration(quantization.CalibrationDataReader):
        feeds = iter([{i.name: x for i, x in zip(g.inputs, draw(2), strict=True)}])

        def get_next(self):
            return next(self.feeds, None)

    logging.disable(logging.WARNING)  # its advice on speed
    try:
        if mode == "dynamic":
            quantization.quantize_dynamic(source, path, weight_type=QUANT_TYPES[w], **options)
        else:
            types = {"activation_type": QUANT_TYPES[x], "weight_type": QUANT_TYPES[w]}
            format = QuantFormat[mode]
            quantization.quantize_static(source, path, Calibration(), format, **types, **options)
    finally:
        logging.disable(logging.NOTSET)
    return path, draw(samples)


def lstm(
    folder,
    direction="forward",
    extras=(),
    outputs=(0, 1, 2),
    w="int8",
    fed=(),
    sizes=(5, 3),
    **settings,
):
    """Five steps of three sequences, from 7 elements to 9. `fed` are inputs after the first."""
    g, ways = Graph(), 2 if direction == "bidirectional" else 1
    optional = {
        "bias": g.weights(ways, 72),
        "lengths": np.int32([4, 1, 3]),
        "h": g.weights(ways, 3, 9),
        "c": g.weights(ways, 3, 9),
        "peepholes": g.weights(ways, 27),
    }
    each = (ways, 36) if "per channel" in extras else (ways,)
    scaling = [
        part
        for zero_point in ((0, 0) if w == "int8" else (120, 131))
        for part in (g.rng.uniform(0.002, 0.01, each).astype("f4"), np.full(each, zero_point, w))
    ]
    weights = (g.codes(w, ways, depth, 36) // (2 if w == "int8" else 1) for depth in (7, 9))
    x = g.input([*sizes, 7])
    for name in fed:
        open_sizes = [f"{name}{axis}" for axis in range(optional[name].ndim)]
        optional[name] = g.input(open_sizes, optional[name].dtype.name)
    given = (values if name in (*extras, *fed) else "" for name, values in optional.items())
    settings = {"direction": direction, "hidden_size": 9, "domain": "com.microsoft"} | settings
    results = g.DynamicQuantizeLSTM(x, *weights, *given, *scaling, outputs=3, **settings)
    g.nodes[-1].output[:] = [name if i in outputs else "" for i, name in enumerate(results)]
    return g.save(folder / "a.onnx", *(results[place] for place in outputs))


def reals(*shape):
    return np.random.default_rng(1).normal(size=shape).astype(np.float32)
