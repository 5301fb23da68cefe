"""A file's operators as nodes: qmac's own where it equals the runtime, and else the runtime's."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ....arrays import Array, require_size
from ....errors import InputError
from ....jobs import MAX_MACS
from ...graph import Node, ProfileError, blaming
from ...operators import Composite, expand
from ...ops.mac_layers import MacLayer
from ...settings import Settings
from . import activations, elementwise, mac_layers, movement, pooling, variables
from .excerpt import Excerpts
from .reading import NotModelled, Op, Translated, multiplies
from .runtimes import InterpretedStep, Interpreter, Litert, TfliteMicro
from .schema import NUMPY_TYPES, StoredOperator, StoredTensor

if TYPE_CHECKING:
    from . import TfliteNetwork


class OperatorReader(NamedTuple):
    read: Callable[[Op], Translated]
    options: str = ""
    """The schema's table of its options. The runtimes take no notice of any other."""


READERS = {
    "CONV_2D": OperatorReader(mac_layers.conv_2d, "Conv2D"),
    "DEPTHWISE_CONV_2D": OperatorReader(mac_layers.depthwise_conv_2d, "DepthwiseConv2D"),
    "TRANSPOSE_CONV": OperatorReader(mac_layers.transpose_conv, "TransposeConv"),
    "FULLY_CONNECTED": OperatorReader(mac_layers.fully_connected, "FullyConnected"),
    "BATCH_MATMUL": OperatorReader(mac_layers.batch_matmul, "BatchMatMul"),
    "ADD": OperatorReader(elementwise.add, "Add"),
    "SUB": OperatorReader(elementwise.add, "Sub"),
    "MUL": OperatorReader(elementwise.multiply, "Mul"),
    "MAXIMUM": OperatorReader(elementwise.extreme),
    "MINIMUM": OperatorReader(elementwise.extreme),
    "QUANTIZE": OperatorReader(elementwise.quantize),
    "DEQUANTIZE": OperatorReader(elementwise.dequantize),
    "RELU": OperatorReader(activations.relu),
    "RELU6": OperatorReader(activations.relu),
    "LEAKY_RELU": OperatorReader(activations.leaky_relu, "LeakyRelu"),
    "LOGISTIC": OperatorReader(activations.logistic),
    "TANH": OperatorReader(activations.tanh),
    "HARD_SWISH": OperatorReader(activations.hard_swish),
    "SOFTMAX": OperatorReader(activations.softmax, "Softmax"),
    "AVERAGE_POOL_2D": OperatorReader(pooling.pool, "Pool2D"),
    "MAX_POOL_2D": OperatorReader(pooling.pool, "Pool2D"),
    "MEAN": OperatorReader(pooling.mean, "Reducer"),
    "PAD": OperatorReader(movement.pad),
    "PADV2": OperatorReader(movement.pad),
    "RESHAPE": OperatorReader(movement.reshape, "Reshape"),
    "SQUEEZE": OperatorReader(movement.reshape, "Squeeze"),
    "EXPAND_DIMS": OperatorReader(movement.reshape),
    "TRANSPOSE": OperatorReader(movement.transpose),
    "STRIDED_SLICE": OperatorReader(movement.strided_slice, "StridedSlice"),
    "CONCATENATION": OperatorReader(movement.concatenation, "Concatenation"),
    "PACK": OperatorReader(movement.pack, "Pack"),
    "SPLIT": OperatorReader(movement.split, "Split"),
    "SHAPE": OperatorReader(movement.shape),
    "RESIZE_NEAREST_NEIGHBOR": OperatorReader(
        movement.resize_nearest_neighbor, "ResizeNearestNeighbor"
    ),
}
# Words in the names of the operators that may call a subgraph, that keep something from one
# inference to the next, and whose output's size can depend on an operand's values.
_CALLING = ("WHILE", "IF", "CALL", "REDUCE_WINDOW", "STABLEHLO", "builtin operator")
_REMEMBERING = ("RANDOM", "MULTINOMIAL", "RNG", "CUSTOM")
_SIZING = """
    BROADCAST_TO FILL MIRROR_PAD ONE_HOT PAD PADV2 RANGE RESHAPE RESIZE_BILINEAR SCATTER_ND SLICE
    RESIZE_NEAREST_NEIGHBOR SEGMENT_SUM SPARSE_TO_DENSE SPLIT_V STRIDED_SLICE TILE TOPK_V2
"""
_TAKING_INT4 = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
_INDEX_TYPES = ("int32", "int64")


class Translation:
    """Goes through the operators in order, and learns each tensor's true shape on the way."""

    def __init__(self, network: TfliteNetwork, settings: Settings) -> None:
        self.network, self.graphs, self.settings = network, network.subgraphs, settings
        self.micro = settings.profile.name != "litert"
        self.interpreter: type[Interpreter] = TfliteMicro if self.micro else Litert
        self.written = {t.index: t for t in network.inputs if isinstance(t, StoredTensor)}
        self.unsteady: set[int] = set()
        """The tensors whose shapes depend on the data."""
        self.variables = variables.Variables()

    def nodes(self) -> list[Node]:
        graph, nodes = self.graphs[0], []
        self._refuse_what_cannot_be_split()
        for stored in graph.operators:
            with blaming(stored):
                if stored.kind in variables.KINDS:
                    nodes.append(self._variable_node(stored))
                else:
                    nodes.append(self._node(self._resolved(stored)))
            self.written |= {t.index: t for t in nodes[-1].outputs if isinstance(t, StoredTensor)}
        for tensor in graph.outputs:
            if tensor.index not in self.written and tensor.data is None:
                raise InputError(f"nothing writes the output, {tensor}")
        return nodes

    def _refuse_what_cannot_be_split(self) -> None:
        operators = self.graphs[0].operators
        declared = [tensor.shape for tensor in self.graphs[0].inputs]
        if self.micro and declared != [tensor.shape for tensor in self.network.inputs]:
            raise ProfileError("tflite-micro cannot resize an input, but litert can")
        states = Counter(t for op in operators for t in set(op.inputs) if t and t.variable)
        for op in operators:
            for tensor in filter(None, (*op.inputs, *op.outputs)):
                if tensor.type == "resource" and op.kind not in variables.KINDS:
                    raise InputError(f"{op}: resource variables cannot be passed to this operator")
                if states[tensor] > 1:
                    raise InputError(f"{op}: it shares the variable {tensor} with another layer")
                if self.micro and tensor.packed == "sparse":
                    raise ProfileError(f"{op}: tflite-micro has no sparse tensors")
            if self.micro and "Detection_Post" in op.kind and not all(t.shape for t in op.outputs):
                raise ProfileError(f"{op}: tflite-micro needs the shapes of its outputs")
            if self.micro and multiplies(op.kind) and op.outputs and op.outputs[0].type == "uint8":
                raise ProfileError(f"{op}: tflite-micro has no uint8 kernels, but litert has")

    def _resolved(self, op: StoredOperator) -> StoredOperator:
        """With its inputs as the operators before it really write them."""
        for t in filter(None, op.inputs):
            if t.index not in self.written and t.data is None and not (t.packed or t.variable):
                raise InputError(f"it reads {t}, which nothing has written")
        indices = {t.index for t in op.outputs}
        if len(indices - self.written.keys()) < len(op.outputs) or not op.outputs:
            raise InputError("it must write tensors that nothing else writes")
        return replace(op, inputs=tuple(t and self.written.get(t.index, t) for t in op.inputs))

    def _node(self, op: StoredOperator) -> Node:
        try:
            return self._own_node(op)
        except NotModelled as reason:
            return self._runtime_node(op, str(reason))

    def _variable_node(self, op: StoredOperator) -> Node:
        store = self.variables
        if op.kind == "CALL_ONCE":
            called = op.options.get("InitSubgraphIndex", 0)
            if not 0 < called < len(self.graphs):
                raise InputError(f"there is no subgraph {called} for it to call")
            store.initialize(self.graphs[called])
        elif op.kind == "VAR_HANDLE":
            store.declare(op)
        if op.kind in ("CALL_ONCE", "VAR_HANDLE"):
            return Node(
                op.index,
                op.kind,
                variables.VariableAccess(store, resets=op is self._first_use),
                (),
                (),
            )
        name, value = store.named_by(op), op.inputs[-1] if op.inputs[1:] else None
        if name not in store.initial:
            raise InputError("resource variables need a value from CALL_ONCE to start with")
        start, step = store.initial[name], variables.VariableAccess(store, name)
        if op.kind == "READ_VARIABLE" and len(op.outputs) == 1:
            return Node(op.index, op.kind, step, (), (self._shaped(op.outputs[0], start.shape),))
        value = value and (value if value.data is not None else self.written.get(value.index))
        if not value or op.outputs or (value.shape, value.type) != (start.shape, start.dtype.name):
            raise InputError("resource variables must keep the shape and type that they start with")
        return Node(op.index, op.kind, step, (value,), ())

    @cached_property
    def _first_use(self) -> StoredOperator:
        return next(op for op in self.graphs[0].operators if op.kind in variables.KINDS)

    def _own_node(self, op: StoredOperator) -> Node:
        if op.kind not in READERS:
            raise NotModelled
        w = op.inputs[1] if op.kind in _TAKING_INT4 and op.inputs[1:] else None
        if w and w.packed == "int4" and w.data is not None:
            op = replace(
                op, inputs=(op.inputs[0], replace(w, type="int8", packed=""), *op.inputs[2:])
            )
        for t in filter(None, (*op.inputs, *op.outputs)):
            if t.packed or t.variable or t.type not in NUMPY_TYPES:
                raise NotModelled(f"{t} is {t.packed or ('a variable' if t.variable else t.type)}")
            if t.index in self.unsteady:
                raise NotModelled("its shapes depend on the data")
            if not t.size and not (op.kind == "RESHAPE" and t is not op.inputs[0]):
                raise NotModelled(f"{t} is empty")
        if len(op.outputs) > 1 and op.kind != "SPLIT":
            raise InputError("it must write one tensor")
        read, table = READERS[op.kind]
        options = op.options if op.options_type == f"{table}Options" else {}
        seen = Op(op.kind, op.inputs, op.outputs, options, self.settings)
        operator, shape, positions = read(seen)
        operands = tuple(map(seen.input, positions))
        outputs = [self._shaped(t, shape) for t in op.outputs]
        if isinstance(operator, MacLayer) and outputs[0].size * operator.depth > MAX_MACS:
            raise InputError(f"it has more MACs than the limit of {MAX_MACS:,}")
        if not isinstance(operator, Composite):
            operator.prepare(*(np.broadcast_to(np.zeros((), t.type), t.shape) for t in operands))
        if op.kind == "SHAPE":
            outputs = [replace(outputs[0], data=np.array(operands[0].shape, outputs[0].type))]
        elif all(t.data is not None for t in operands):
            calls, assemble = expand(operator, [np.asarray(t.data)[None] for t in operands])
            results = [operator.compute(*given) for operator, given in calls]
            values = [assemble([result.values for result in results]), *results[0].others]
            outputs = [replace(t, data=y[0, ...]) for t, y in zip(outputs, values, strict=True)]
        return Node(op.index, op.kind, operator, operands, tuple(outputs))

    def _shaped(self, tensor: StoredTensor, shape: tuple[int, ...]) -> StoredTensor:
        """LiteRT works shapes out, as qmac does, but TFLite Micro believes the file."""
        require_size(str(tensor), (made := replace(tensor, shape=shape, data=None)).size)
        if self.micro and shape != tensor.shape and (made.size != tensor.size or tensor.size > 1):
            raise ProfileError(
                f"it gives shape {shape}, but the file says that {tensor} has shape {tensor.shape}"
            )
        return made

    def _runtime_node(self, op: StoredOperator, reason: str) -> Node:
        given = list(dict.fromkeys(t for t in op.inputs if t and t.index in self.written))
        # Sizes and axes that are known go in as constants, which is what the kernels want.
        operands = [t for t in given if t.data is None or t.type not in _INDEX_TYPES]
        for tensor in op.outputs:
            if tensor.type not in NUMPY_TYPES:
                raise InputError(f"{tensor} is {tensor.type}, which cannot pass between layers")
        calls = op.kind.startswith(_CALLING)
        called = [other for graph in self.graphs[1:] if calls for other in graph.operators]
        tensors = [t for o in (op, *called) for t in (*o.inputs, *o.outputs) if t]
        if any(t.type == "resource" for t in tensors):
            raise InputError("resource variables in a subgraph are not supported")
        step = InterpretedStep(
            interpreter=self.interpreter,
            file=self._excerpts.of(op, operands, calls),
            outputs=len(op.outputs),
            tensor_bytes=sum(4 * t.size for t in tensors),
            reason=reason,
            caveat=self.interpreter.caveat(self.settings.profile.name),
            has_macs=any(multiplies(o.kind) for o in (op, *called)),
            stateful=any(t.variable for t in tensors) or any(map(_remembers, (op, *called))),
        )
        results = self._trial(op, step, operands)
        fixed = not step.stateful and all(t.data is not None for t in operands)
        if results is None or (not fixed and self._is_unsteady(op, operands)):
            self.unsteady |= {t.index for t in op.outputs}
            return Node(op.index, op.kind, step, tuple(operands), op.outputs)
        step.shapes = [y.shape for y in results]
        outputs = [
            replace(t, shape=y.shape, data=y if fixed else None)
            for t, y in zip(op.outputs, results, strict=True)
        ]
        return Node(op.index, op.kind, step, tuple(operands), tuple(outputs))

    def _trial(
        self, op: StoredOperator, step: InterpretedStep, operands: list[StoredTensor]
    ) -> list[Array] | None:
        """The outputs for harmless inputs. They show the shapes, and that there is a kernel."""
        given, crash_of = [_harmless(t, op.kind) for t in operands], self.network.crash_of
        self.interpreter.module(self.interpreter.interpreter_module)
        if crash_of and (signal := crash_of(lambda: step.run(*given))):
            raise ProfileError(f"{step.runtime} crashes on it ({signal}): is the file damaged?")
        try:
            if not self.unsteady.intersection(t.index for t in operands):
                step.load()
        except ProfileError as refusal:
            if op.kind.startswith("CUSTOM"):
                raise ProfileError(f"qmac runs no custom operator, and {refusal}") from refusal
            raise
        try:
            return step.run(*given)
        except ProfileError:
            if self.micro:
                raise
            return None
        finally:
            step.reset()

    def _is_unsteady(self, op: StoredOperator, operands: list[StoredTensor]) -> bool:
        sized = op.kind in _SIZING.split() and any(t.type in _INDEX_TYPES for t in operands)
        open_ended = any(t.dynamic or not t.shape for t in op.outputs)
        inherited = any(t.index in self.unsteady for t in operands)
        return not self.micro and (
            op.kind in ("WHERE", "UNIQUE") or (open_ended and sized) or inherited
        )

    @cached_property
    def _excerpts(self) -> Excerpts:
        return Excerpts(
            self.network.contents, self.interpreter.module(self.interpreter.schema_module)
        )


def _remembers(op: StoredOperator) -> bool:
    return any(word in op.kind for word in _REMEMBERING) and "Detection_PostProcess" not in op.kind


def _harmless(tensor: StoredTensor, kind: str) -> Array:
    """An index of 0, and otherwise a positive value."""
    if tensor.data is not None:
        return tensor.data
    if tensor.scale.size and tensor.type in ("int8", "uint8", "int16"):
        return np.full(tensor.shape, np.iinfo(tensor.type).max, tensor.type)
    indexes = np.dtype(tensor.type).kind in "iu" and "DIV" not in kind and "MOD" not in kind
    return np.full(tensor.shape, not indexes, tensor.type)
