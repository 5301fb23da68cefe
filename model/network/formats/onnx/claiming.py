"""Which nodes of a graph are qmac's: the integer products, and the steps just around them.

They are moved to the domain `OURS`. A node that ONNX Runtime has fused from a product and float
arithmetic is taken apart again, so that its accumulators are a tensor of their own.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

from ...graph import CODE_TYPES
from .lstm import take_apart
from .protos import (
    MICROSOFT,
    attributes,
    graphs_in,
    inputs,
    kinds,
    reads,
    type_name,
    writers,
    writes,
)
from .rewriting import NodeWriter

OURS = "qmac"
PRODUCTS = ("ConvInteger", "MatMulInteger", "QGemm", "QLinearConv", "QLinearMatMul")
FUSED_PRODUCTS = ("DynamicQuantizeMatMul", "MatMulIntegerToFloat", "QAttention")
QUANTIZERS = ("DynamicQuantizeLinear", "QuantizeLinear")
_KNOWN_DOMAINS = ("", "ai.onnx", MICROSOFT)

Nodes = Iterator[NodeProto]


def _ours(kind: str, reading: Sequence[str], writing: Sequence[str], **settings: Any) -> NodeProto:
    return helper.make_node(kind, reading, writing, domain=OURS, **settings)


def _as_ours(node: NodeProto) -> NodeProto:
    ours = _ours(node.op_type, node.input, node.output)
    ours.attribute.extend(node.attribute)
    return ours


class Claimer:
    """For one graph. Tensors that come to light get their names in the file, if they have any."""

    def __init__(self, graph: GraphProto, around: GraphProto | Claimer) -> None:
        """`around` is the file's graph, or for a body the claimer of the graph that has it."""
        self.graph, self.writer = graph, writers(graph.node)
        self.constants: dict[str, TensorProto] = {
            tensor.name: tensor for tensor in graph.initializer
        }
        self.given = {entry.name for entry in graph.input}
        self.results = {entry.name for entry in graph.output}
        self.taken: set[str] = {*self.writer, *self.constants, *self.given}
        declared = (*graph.value_info, *graph.input, *graph.output)
        self.types: dict[str, int] = {
            entry.name: entry.type.tensor_type.elem_type for entry in declared
        }
        self.types |= {name: tensor.data_type for name, tensor in self.constants.items()}
        self.rounded: set[str] = set()
        """The tensors on which a later quantizer may depend."""
        if isinstance(around, Claimer):
            self.first_writer: dict[str, NodeProto] = around.first_writer
            visible = {k: v for k, v in around.constants.items() if k not in self.taken}
            self.constants, self.types = visible | self.constants, around.types | self.types
            self.taken |= around.taken
            self.rounded |= self.results
        else:
            self.first_writer = writers(node for part in graphs_in(around) for node in part.node)
        for node in reversed(graph.node):
            quantizes = any("Quantize" in kind for kind in kinds([node]))
            if quantizes or not self.rounded.isdisjoint(node.output):
                self.rounded.update(reads(node))

    def nodes(self, lstms_apart: bool = False) -> list[NodeProto]:
        """The graph's, in order. A constant that the new ones need is added to `constants`."""
        whole = (self._lstm(node) if lstms_apart else [node] for node in self.graph.node)
        nodes = [part for node in chain.from_iterable(whole) for part in self.product(node)]
        operands = {name for node in nodes if node.domain == OURS for name in node.input}
        return [self.conversion(node, operands) for node in nodes]

    def product(self, node: NodeProto) -> Nodes:
        kind = node.op_type if node.domain in _KNOWN_DOMAINS and node.output else ""
        if kind == "QGemm" and not inputs(node, 8)[7]:
            yield from self._gemm_to_float(node)
        elif kind in PRODUCTS:
            yield _as_ours(node)
        elif kind == "MatMulIntegerToFloat":
            yield from self._matmul_to_float(node.output[0], *inputs(node, 7))
        elif kind == "DynamicQuantizeMatMul":
            yield from self._dynamic_matmul(node)
        elif kind == "QAttention" and inputs(node, 2)[1] in self.constants:
            yield from self._attention(node)
        elif kind in ("Conv", "FusedConv", "Gemm", "FusedGemm") and self._is_integer_tail(node):
            yield from self._integer_tail(node)
        else:
            yield node

    def conversion(self, node: NodeProto, operands: set[str]) -> NodeProto:
        """Quantizers at the input and ahead of a product are ours, as is dequantizing an output."""
        if node.domain not in _KNOWN_DOMAINS or not (node.input and node.output):
            return node
        x, y = node.input[0], node.output[0]
        feeds = node.op_type in QUANTIZERS and (x in self.given or y in operands)
        ends = node.op_type == "DequantizeLinear" and y in self.results
        if (feeds or ends) and ("Dynamic" in node.op_type or self._has_byte_codes(node)):
            return _as_ours(node)
        return node

    def _has_byte_codes(self, node: NodeProto) -> bool:
        """Whether it converts between float32 and 8-bit codes, by tensor or by channel."""
        (x, scale, zero_point), settings = inputs(node, 3), attributes(node)
        if any(settings.get(name) for name in ("block_size", "precision", "output_dtype")):
            return False
        codes = self._type(
            zero_point or (x if node.op_type == "DequantizeLinear" else node.output[0])
        )
        return self._type(scale) == "float32" and codes in CODE_TYPES

    def _type(self, name: str) -> str:
        return type_name(self.types.get(name, 0))

    def _fresh(self, name: str) -> str:
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name

    def _lstm(self, node: NodeProto) -> list[NodeProto]:
        """Its parts if it is one, and otherwise itself."""
        if node.op_type != "DynamicQuantizeLSTM" or not writes(node):
            return [node]
        take_apart(node, writer := NodeWriter(writes(node)[0], self.taken), self.constants)
        self.constants |= {tensor.name: tensor for tensor in writer.constants}
        return writer.nodes or [node]

    def _before_fusion(self, y: str) -> NodeProto | None:
        """The file's MatMulInteger whose sums were cast, scaled and biased to give `y`."""
        names = [y]
        for kind in ("Add", "Mul", "Cast"):
            found = [self.first_writer[name] for name in names if name in self.first_writer]
            names = [x for node in found if node.op_type == kind for x in node.input] or names
        found = [self.first_writer[name] for name in names if name in self.first_writer]
        return next((node for node in found if node.op_type == "MatMulInteger"), None)

    def _matmul_to_float(self, y: str, *names: str) -> Nodes:
        x, w, x_scale, w_scale, x_zero_point, w_zero_point, bias = names
        known = self._before_fusion(y)
        sums = self._fresh(known.output[0] if known else f"{y}_sums")
        yield _ours("MatMulInteger", [x, w, x_zero_point, w_zero_point], [sums])
        yield _ours("ScaleSums", [sums, x_scale, w_scale, bias], [y])

    def _dynamic_matmul(self, node: NodeProto) -> Nodes:
        (real, w, w_scale, w_zero_point, bias), y = inputs(node, 5), node.output[0]
        known = self._before_fusion(y)
        quantizer = self.first_writer.get(known.input[0]) if known else None
        names = [f"{real}_{part}" for part in ("quantized", "scale", "zero_point")]
        if quantizer and quantizer.op_type == "DynamicQuantizeLinear":
            names = list(quantizer.output)
        x, x_scale, x_zero_point = map(self._fresh, names)
        yield helper.make_node("DynamicQuantizeLinear", [real], [x, x_scale, x_zero_point])
        yield from self._matmul_to_float(
            y, x, w, x_scale, w_scale, x_zero_point, w_zero_point, bias
        )

    def _gemm_to_float(self, node: NodeProto) -> Nodes:
        (_, x_scale, _, _, w_scale), y = inputs(node, 5), node.output[0]
        product = _as_ours(node)
        product.output[0] = self._fresh(f"{y}_sums")
        yield product
        alpha = attributes(node).get("alpha", 1.0)
        yield _ours("ScaleSums", [product.output[0], x_scale, w_scale], [y], alpha=alpha)

    def _attention(self, node: NodeProto) -> Nodes:
        """The projection to queries, keys and values is an integer product. The rest is float.

        `Attention` is that rest, to the last bit, once its own projection is the identity.
        """
        x, w, bias, x_scale, w_scale, mask, x_zero_point, w_zero_point, past = inputs(node, 9)
        projected = self._fresh(f"{node.output[0]}_qkv")
        yield from self._matmul_to_float(
            projected, x, w, x_scale, w_scale, x_zero_point, w_zero_point, bias
        )
        width = self.constants[w].dims[-1]
        identity, zeros = f"{OURS}_identity_{width}", f"{OURS}_zeros_{width}"
        if identity not in self.taken:
            self.taken.add(identity)
            for name, values in ((identity, np.eye(width)), (zeros, np.zeros(width))):
                self.constants[name] = numpy_helper.from_array(values.astype("f4"), name)
        reading = [projected, identity, zeros, mask, past]
        rest = helper.make_node("Attention", reading, node.output, domain=MICROSOFT)
        rest.attribute.extend(node.attribute)
        yield rest

    def _is_integer_tail(self, node: NodeProto) -> bool:
        """Whether a layer that ONNX Runtime does in float may be done on its operands' codes.

        The two agree up to float rounding. That could tip a later code, so no quantizer may follow.
        """
        x, w = (self.writer.get(name) for name in inputs(node, 2))
        if not (x and w and x.op_type == w.op_type == "DequantizeLinear"):
            return False
        settings, scales = attributes(node), [self.constants.get(inputs(q, 2)[1]) for q in (x, w)]
        if not (scales[0] and scales[1] and self._has_byte_codes(x) and self._has_byte_codes(w)):
            return False
        x_scales, w_scales = (np.prod(scale.dims) for scale in scales if scale)
        channel_axis = 0 if "Conv" in node.op_type or settings.get("transB") else 1
        return bool(
            node.output[0] not in self.rounded
            and x_scales == 1
            and (w_scales == 1 or attributes(w).get("axis", 1) == channel_axis)
            and settings.get("activation", b"Relu") == b"Relu"
            and settings.get("beta", 1) == 1
            and len(node.input) <= 3
        )

    def _integer_tail(self, node: NodeProto) -> Nodes:
        x, w = (inputs(self.writer[name], 3) for name in node.input[:2])
        settings, y = attributes(node), node.output[0]
        sums, convolves = self._fresh(f"{y}_sums"), "Conv" in node.op_type
        scaled = self._fresh(f"{y}_scaled") if settings.pop("activation", None) else y
        settings.pop("activation_params", None)
        if convolves:
            yield _ours("ConvInteger", [x[0], w[0], x[2], w[2]], [sums], **settings)
        else:
            yield _ours("QGemm", [*x, *w], [sums], **settings)
        reading, alpha = [sums, x[1], w[1], inputs(node, 3)[2]], settings.get("alpha", 1.0)
        yield _ours("ScaleSums", reading, [scaled], alpha=alpha, channels_first=convolves)
        if scaled != y:
            yield helper.make_node("Relu", [scaled], [y])
