"""An ONNX graph as qmac's nodes, with ONNX Runtime's steps between them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from onnx import ModelProto, NodeProto, ValueInfoProto

from ....errors import InputError
from ....profiles import PROFILES
from ...graph import ANY_SIZE, Network, Node, Tensor, blaming
from ...settings import Settings
from .claiming import FUSED_PRODUCTS, OURS, PRODUCTS, QUANTIZERS, claim
from .layers import OwnNode
from .protos import TYPES, kinds, reads, type_name, values_of, writers, writes
from .runtime import INTEGER_MACS, OnnxRuntimeStep, RuntimeGraph, graph_that_runs, require_runtime

MAX_NODES = 100_000
_QUANTIZED = {*PRODUCTS, *FUSED_PRODUCTS, *QUANTIZERS, "DynamicQuantizeLSTM"}
# After these, two samples' tensors may differ in shape, so they cannot go through together.
_SIZED_BY_VALUES = {"Compress", "If", "Loop", "NonMaxSuppression", "NonZero", "Unique"}


class _Part(NamedTuple):
    """A node of the network, less what depends on the settings."""

    kind: str
    source: OwnNode | RuntimeGraph
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]


class OnnxNetwork(Network):
    profiles = ("onnxruntime", *(name for name in PROFILES if name != "onnxruntime"))

    def __init__(self, name: str, model: ModelProto) -> None:
        self.name, file = name, model.graph
        if len(file.node) > MAX_NODES:
            raise InputError(f"it has {len(file.node):,} nodes; the limit is {MAX_NODES:,}")
        _require_quantized(model)
        nodes = claim(file, file)
        if foreign := [node for node in nodes if node.domain != OURS]:
            require_runtime(foreign)
            model = graph_that_runs(model)
            _require_quantized(model)
            nodes = claim(model.graph, file)

        cutter = _Cutter(model, nodes)
        constants = {tensor.name for tensor in file.initializer}
        self.inputs = tuple(cutter.declare(x) for x in file.input if x.name not in constants)
        if not self.inputs:
            raise InputError("it has no input")
        self._parts = list(cutter.parts([y.name for y in file.output]))
        if not _SIZED_BY_VALUES.isdisjoint(kinds(nodes)):
            self.most_at_once = 1
        self.outputs = tuple(cutter.tensor(y.name) for y in file.output)
        self._names = set(cutter.tensors)
        if not self._parts:
            raise InputError("no operator leads to its outputs")

    def nodes(self, settings: Settings) -> list[Node]:
        read = {*self.outputs, *(tensor for part in self._parts for tensor in part.inputs)}
        nodes = []
        for index, (kind, source, inputs, outputs) in enumerate(self._parts):
            if isinstance(source, RuntimeGraph):
                outputs = tuple(y for y in outputs if settings.keep_tensors or y in read)
                step = OnnxRuntimeStep(source, [y.name for y in outputs])
                nodes.append(Node(index, kind, step, inputs, outputs))
            else:
                with blaming(f"layer {index} ({kind})"):
                    nodes.append(Node(index, kind, *source.prepare(settings), outputs))
        return nodes

    def saved_name(self, tensor: Tensor) -> str:
        """Its own name, unless that is how the file of tensors knows another, by its position."""
        outputs = {f"output{position or ''}": y for position, y in enumerate(self.outputs)}
        name = tensor.name
        while outputs.get(name, tensor) is not tensor or (
            name != tensor.name and name in self._names
        ):
            name += "_"
        return name


def _require_quantized(model: ModelProto) -> None:
    used = {*kinds(model.graph.node), *(kind for f in model.functions for kind in kinds(f.node))}
    if any(kind in _QUANTIZED or kind.startswith("QLinear") for kind in used):
        return
    if used & {"Conv", "Gemm", "MatMul", "MatMulNBits"} or "DequantizeLinear" not in used:
        stored = used & {"DequantizeLinear", "MatMulNBits"}
        raise InputError(
            f"it is a float model{', with only its weights stored as codes' * bool(stored)}, "
            "and the array multiplies 8-bit integers. Quantize the float model with "
            "onnxruntime.quantization.quantize_static, or with quantize_dynamic for a transformer"
        )


class _Cutter:
    """Cuts a graph at qmac's nodes. ONNX Runtime's nodes wait until their results are wanted."""

    def __init__(self, model: ModelProto, nodes: list[NodeProto]) -> None:
        self.model, self.nodes = model, nodes
        self.constants = {tensor.name: tensor for tensor in model.graph.initializer}
        self.writer, self.place = writers(nodes), {id(node): i for i, node in enumerate(nodes)}
        self.results = {y.name: y for y in model.graph.output}
        self.tensors: dict[str, Tensor] = {}
        """The inputs, and all that has been written or read so far."""

    def declare(self, entry: ValueInfoProto) -> Tensor:
        declared = entry.type.tensor_type
        if declared.elem_type not in TYPES:
            raise InputError(
                f"input {entry.name!r} is {type_name(declared.elem_type)}, "
                "but qmac takes only tensors of NumPy's numbers"
            )
        return self._add(entry.name, TYPES[declared.elem_type], entry)

    def tensor(self, name: str) -> Tensor:
        if name not in self.tensors:
            if name in self.constants:
                data = values_of(self.constants[name])
                self.tensors[name] = Tensor(
                    len(self.tensors), name, data.dtype.name, data.shape, data=data
                )
            elif name in self.writer:
                raise InputError(f"{name!r} is wanted before it is an array of NumPy's numbers")
            else:
                raise InputError(f"nothing writes tensor {name!r}")
        return self.tensors[name]

    def parts(self, outputs: list[str]) -> Iterator[_Part]:
        for node in self._needed_for(outputs):
            if node.domain == OURS:
                yield from self._steps_for(reads(node))
                yield self._own(node)
            elif not INTEGER_MACS.isdisjoint(kinds([node])):  # it gets a row to itself
                yield from self._steps_for(reads(node))
                yield self._step([node])
        yield from self._steps_for(outputs)

    def _needed_for(self, names: Iterable[str]) -> list[NodeProto]:
        """In order, the nodes that have yet to run for `names` to be there.

        What NumPy cannot hold, such as a sequence, is computed again by each step that reads it.
        """
        waiting, found = list(names), set()
        while waiting:
            name = waiting.pop()
            node = None if name in self.tensors else self.writer.get(name)
            if node and self.place[id(node)] not in found:
                found.add(self.place[id(node)])
                waiting += reads(node)
        return [self.nodes[place] for place in sorted(found)]

    def _steps_for(self, names: Iterable[str]) -> Iterator[_Part]:
        if nodes := self._needed_for(names):
            if any(node.domain == OURS for node in nodes):
                raise InputError("its nodes are not in an order in which they can run")
            yield self._step(nodes)

    def _step(self, nodes: list[NodeProto]) -> _Part:
        kind, own = ", ".join(dict.fromkeys(node.op_type for node in nodes)), writers(nodes)
        outside = dict.fromkeys(name for node in nodes for name in reads(node) if name not in own)
        with blaming(kind):
            inputs = tuple(self.tensor(name) for name in outside if name not in self.constants)
            constants = (self.constants[name] for name in outside if name in self.constants)
            subgraph = RuntimeGraph(self.model, nodes, {x.name: x.type for x in inputs}, constants)
            types = subgraph.output_types()
        # The report names a step by its first output, so the last node's come first.
        names = (name for node in reversed(nodes) for name in writes(node))
        new = [name for name in names if name in types and name not in self.tensors]
        return _Part(kind, subgraph, inputs, tuple(self._add(name, types[name]) for name in new))

    def _own(self, node: NodeProto) -> _Part:
        with blaming(f"{node.op_type} for {node.output[0] if node.output else ''!r}"):
            own = OwnNode.of(node, self.tensor)
            if len(node.output) != len(own.output_types):
                raise InputError("it has the wrong number of outputs")
            outputs = tuple(map(self._add, node.output, own.output_types))
        return _Part(node.op_type, own, tuple(own.inputs.values()), outputs)

    def _add(self, name: str, type: str, entry: ValueInfoProto | None = None) -> Tensor:
        if name in self.tensors:
            raise InputError(f"tensor {name!r} is defined twice")
        entry = entry or self.results.get(name)
        axes = entry.type.tensor_type.shape.dim if entry else ()
        shape = tuple(axis.dim_value if axis.dim_value > 0 else ANY_SIZE for axis in axes)
        ranked = bool(entry and entry.type.tensor_type.HasField("shape"))
        self.tensors[name] = Tensor(len(self.tensors), name, type, shape, ranked=ranked)
        return self.tensors[name]
