"""A graph cut at qmac's nodes, into pieces that qmac or ONNX Runtime computes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from onnx import GraphProto, ModelProto, NodeProto, ValueInfoProto

from ....arrays import Array
from ....errors import InputError
from ...graph import ANY_SIZE, Tensor, blaming
from ...operators import ControlFlow
from .claiming import FUSED_PRODUCTS, OURS, PRODUCTS, Claimer
from .control import LOOP_DEFAULTS, bodies_of, control_flow
from .layers import OwnNode
from .protos import TYPES, kinds, reads, type_name, values_of, writers, writes
from .runtime import INTEGER_MACS, RuntimeGraph

_CLAIMED = {*PRODUCTS, *FUSED_PRODUCTS, "DynamicQuantizeLSTM"}


class Piece(NamedTuple):
    """A node of the network, less what depends on the settings."""

    kind: str
    source: OwnNode | RuntimeGraph | ControlFlow
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    bodies: tuple[Cut, ...] = ()


class Cut(NamedTuple):
    pieces: list[Piece]
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]

    def nested_tensors(self) -> Iterator[Tensor]:
        """Those that its bodies write, at any depth."""
        for body in (body for piece in self.pieces for body in piece.bodies):
            yield from (y for piece in body.pieces for y in piece.outputs)
            yield from body.nested_tensors()


class _NoArrayError(InputError):
    """A sequence or the like would have to pass between ONNX Runtime and qmac."""


class Cutter:
    """For one graph, or one body. ONNX Runtime's nodes wait until their results are wanted."""

    def __init__(
        self,
        model: ModelProto,
        claimer: Claimer,
        outer: Cutter | None = None,
        whole_loops: bool = False,
    ) -> None:
        self.whole_loops = whole_loops
        self.model, self.claimer, self.outer = model, claimer, outer
        self.nodes, self.constants = claimer.nodes(not whole_loops), claimer.constants
        self.writer = writers(self.nodes)
        self.place = {id(node): i for i, node in enumerate(self.nodes)}
        self.results = {y.name: y for y in claimer.graph.output}
        self.indices: Iterator[int] = outer.indices if outer else count()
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
                self.tensors[name] = self._constant(name, values_of(self.constants[name]))
            elif name in self.writer:
                raise _NoArrayError(f"{name!r} is wanted before it is an array of NumPy's numbers")
            elif self.outer:
                return self.outer.tensor(name)
            else:
                raise InputError(f"nothing writes tensor {name!r}")
        return self.tensors[name]

    def cut(self, inputs: tuple[Tensor, ...], outputs: list[str]) -> Cut:
        pieces: list[Piece] = []
        for node in self._needed_for(outputs):
            if node.domain == OURS:
                pieces += [*self._steps_for(reads(node)), self._own(node)]
            elif not INTEGER_MACS.isdisjoint(kinds([node])):  # it gets a row to itself
                pieces += self._steps_for(reads(node))
                pieces.append(self._control(node) or self._step(self._needed_for(writes(node))))
        pieces += self._steps_for(outputs)
        pieces = [piece for piece in pieces if piece.outputs]  # the others give only sequences
        return Cut(pieces, inputs, tuple(map(self.tensor, outputs)))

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

    def _steps_for(self, names: Iterable[str]) -> Iterator[Piece]:
        if nodes := self._needed_for(names):
            if any(node.domain == OURS for node in nodes):
                raise InputError("its nodes are not in an order in which they can run")
            yield self._step(nodes)

    def _step(self, nodes: list[NodeProto]) -> Piece:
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
        return Piece(kind, subgraph, inputs, tuple(self._add(name, types[name]) for name in new))

    def _own(self, node: NodeProto) -> Piece:
        with blaming(f"{node.op_type} for {node.output[0] if node.output else ''!r}"):
            own = OwnNode.of(node, self.tensor)
            if len(node.output) != len(own.output_types):
                raise InputError("it has the wrong number of outputs")
            outputs = tuple(map(self._add, node.output, own.output_types, strict=True))
        return Piece(node.op_type, own, tuple(own.inputs.values()), outputs)

    def _control(self, node: NodeProto) -> Piece | None:
        """For a branch or a loop with qmac's products inside, if only arrays pass in and out."""
        graphs = [] if self.whole_loops else bodies_of(node)
        if not graphs or _CLAIMED.isdisjoint(kinds([node])):
            return None
        try:
            with blaming(f"{node.op_type} for {writes(node)[0]!r}"):
                operands = [
                    self.tensor(name) if name else self._constant("", LOOP_DEFAULTS[place])
                    for place, name in enumerate(node.input)
                ]
                seen = [self.tensor(name) for name in reads(node) if name not in self.constants]
                bodies = tuple(self._body(graph, operands) for graph in graphs)
                operator, types = control_flow(node, bodies[0].outputs, self.constants)
        except _NoArrayError:
            return None
        unnamed = (f"{writes(node)[0]}_unused_{place}" for place in count())
        outputs = map(
            self._add, (name or next(unnamed) for name in node.output), types, strict=False
        )
        return Piece(
            node.op_type, operator, (*operands, *dict.fromkeys(seen)), tuple(outputs), bodies
        )

    def _body(self, graph: GraphProto, operands: Sequence[Tensor]) -> Cut:
        """An input that declares no type has that of the operand in its place."""
        inner = Cutter(self.model, Claimer(graph, self.claimer), self)
        inputs = tuple(
            inner._add(x.name, TYPES.get(x.type.tensor_type.elem_type) or operands[place].type)
            for place, x in enumerate(graph.input)
        )
        # A loop's condition mostly goes straight through, which is not worth the runtime's time.
        copies = (node for node in graph.node if node.op_type == "Identity")
        unchanged = {n.output[0]: n.input[0] for n in copies if n.input[0] in inner.tensors}
        return inner.cut(inputs, [unchanged.get(y.name, y.name) for y in graph.output])

    def _constant(self, name: str, data: Array) -> Tensor:
        return Tensor(next(self.indices), name, data.dtype.name, data.shape, data=data)

    def _add(self, name: str, type: str, entry: ValueInfoProto | None = None) -> Tensor:
        if name in self.tensors:
            raise InputError(f"tensor {name!r} is defined twice")
        entry = entry or self.results.get(name)
        axes = entry.type.tensor_type.shape.dim if entry else ()
        shape = tuple(axis.dim_value if axis.dim_value > 0 else ANY_SIZE for axis in axes)
        ranked = bool(entry and entry.type.tensor_type.HasField("shape"))
        self.tensors[name] = Tensor(next(self.indices), name, type, shape, ranked=ranked)
        return self.tensors[name]
