"""From a network to the steps of a program: commands for the NPU, and work for the processor."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...model import InputError, Overflow
from ...model.arrays import Array
from ...model.network import Plan, Tensor
from ...model.network.graph import ANY_SIZE, Node, blaming
from ...model.network.operators import Call, Composite, Expansion, RuntimeStep, expand
from ...model.network.ops import movement
from ...model.network.ops.composites import Late
from ...model.network.ops.elementwise import Add, Lookup, Quantize, every_code, same_rank
from ...model.network.ops.reals import Dequantize
from ...model.network.ops.softmax import Softmax
from ...rtl.npu.build import NpuBuild
from ...rtl.npu.commands import COMMAND, COMMAND_BYTES, TENSORS
from ...tb.npu import packing
from ...tb.npu.arena import aligned
from ...tb.npu.planning import Addresses
from .memory import AddressSpace, Copy, in_order
from .program import Action, CompiledLayer, DriverStep, PlacedTensor, Program, Worker
from .tables import quantizer_table

_MOVES = (
    movement.Reshape
    | movement.Transpose
    | movement.Slice
    | movement.Split
    | movement.Concatenate
    | movement.Stack
    | movement.Resample
)
MAX_AXES = 6


class _Value(NamedTuple):
    """A tensor of one inference, behind the axis that counts inferences."""

    example: Array
    """What it holds if the inputs are zero, which shows its shape and type."""
    addresses: Array


def compile_network(plan: Plan, build: NpuBuild) -> Program:
    compiler = _Compiler(build)
    network = plan.network
    inputs = [compiler.receive(tensor) for tensor in network.inputs]
    layers = []
    for node in plan.nodes:
        with blaming(node):
            layers.append(CompiledLayer(node.index, node.kind, compiler.add(node)))
    outputs = [compiler.placed(tensor) for tensor in network.outputs]
    for output in outputs:
        compiler.memory.use(output.place, compiler.now + 1)
    return compiler.finish(plan.settings.profile.name, inputs, outputs, layers)


@dataclass
class _Compiler:
    """Until `finish`, every place is one of the made-up addresses of `memory`."""

    build: NpuBuild
    memory: AddressSpace = field(default_factory=AddressSpace)
    values: dict[int, _Value] = field(default_factory=dict)
    steps: list[DriverStep] = field(default_factory=list)
    commands: list[dict[str, int]] = field(default_factory=list)
    copies: list[tuple[DriverStep, list[Copy]]] = field(default_factory=list)
    now: int = 0
    label: tuple[int, str] = (-1, "")

    def receive(self, tensor: Tensor) -> PlacedTensor:
        if ANY_SIZE in tensor.shape[1:] or not tensor.ranked:
            raise InputError(f"{tensor} has no fixed shape, so its memory cannot be planned")
        example = np.zeros((1, *map(abs, tensor.shape)), tensor.type)
        self.values[tensor.index] = _Value(example, self.memory.buffer(example, self.now))
        return self.placed(tensor)

    def add(self, node: Node) -> Worker:
        self.label, operator = (node.index, node.kind), node.operator
        operands = list(map(self._value, node.inputs))
        examples = [operand.example for operand in operands]
        if isinstance(operator, RuntimeStep):
            results = [y[None] for y in operator.run(*(x[0, ...] for x in examples))]
            return self._leave_to_application(node, results)
        expansion = expand(operator, examples)
        computed = [call.operator.compute(*call.operands) for call in expansion.calls]
        results = [expansion.assemble([each.values for each in computed]), *computed[0].others]

        if isinstance(operator, movement.ShapeOf):
            worker, addresses = Worker.NOBODY, [self.memory.constant(results[0])]
        elif isinstance(operator, _MOVES) or (
            isinstance(operator, movement.Pad) and results[0].itemsize == 1
        ):
            moved = operator.compute(*(operand.addresses for operand in operands))
            addresses = [moved.values, *moved.others]
            free = all(in_order(each, results[0].itemsize) for each in addresses)
            worker = Worker.NOBODY if free else Worker.DRIVER
        elif self._npu_takes(node, expansion):
            outputs = [each.values for each in computed]
            worker, addresses = Worker.NPU, [self._on_npu(node, operands, expansion, outputs)]
        elif step := self._in_driver(operator, examples[0]):
            step.source = self._source(operands[0])
            worker, addresses = Worker.DRIVER, [self._emit(step, results[0])]
        else:
            return self._leave_to_application(node, results)
        for tensor, *value in zip(node.outputs, results, addresses, strict=True):
            self.values[tensor.index] = _Value(*value)
        return worker

    def placed(self, tensor: Tensor) -> PlacedTensor:
        value = self._value(tensor)
        example = value.example[0, ...]
        if example.ndim > MAX_AXES:
            raise InputError(f"{tensor} has over {MAX_AXES} axes")
        place = self._source(value)
        return PlacedTensor(tensor, place, str(example.dtype), example.shape, example.nbytes)

    def finish(
        self,
        profile: str,
        inputs: list[PlacedTensor],
        outputs: list[PlacedTensor],
        layers: list[CompiledLayer],
    ) -> Program:
        size = self.memory.plan(reserved=len(self.commands) * COMMAND_BYTES)
        place = self.memory.place

        def settled(tensors: list[PlacedTensor] | tuple[PlacedTensor, ...]) -> list[PlacedTensor]:
            return [tensor._replace(place=place(tensor.place)) for tensor in tensors]

        for step, copies in self.copies:
            rows = [(place(copy.source), place(copy.target), *copy[2:]) for copy in copies]
            step.table = self.memory.table(np.array(rows).astype("<u4").tobytes())
        for step in self.steps:
            step.inputs, step.outputs = tuple(settled(step.inputs)), tuple(settled(step.outputs))
            for name in ("source", "target", "table") if step.action != Action.COMMANDS else ():
                setattr(step, name, getattr(step, name) and place(getattr(step, name)))
        commands = [each | {name: place(each[name]) for name in TENSORS} for each in self.commands]
        memory = bytes(self.memory.constants), commands, aligned(size, COMMAND_BYTES)
        ends = settled(inputs), settled(outputs)
        return Program(self.build, profile, *memory, self.steps, *ends, layers)

    def _value(self, tensor: Tensor) -> _Value:
        if tensor.index not in self.values:
            data = np.asarray(tensor.data)[None]
            self.values[tensor.index] = _Value(data, self.memory.constant(data))
        return self.values[tensor.index]

    def _source(self, value: _Value) -> int:
        """The address from which a value lies in order, after a copy if it takes one."""
        example, addresses = value
        if not example.size:
            raise InputError("a tensor is empty")
        if in_order(addresses, example.itemsize):
            return self.memory.use(int(addresses.flat[0]), self.now)
        step = DriverStep(Action.COPY, *self.label)
        self._emit(step, example)
        copies = list(self.memory.copies(addresses, example.itemsize, step.target))
        for copy in copies:
            self.memory.use(copy.source, self.now)
        step.count = len(copies)
        self.copies.append((step, copies))
        return step.target

    def _output(self, example: Array, *reads: int) -> Array:
        """Move time on to a new step, which reads these addresses and writes a new buffer."""
        self.now += 1
        for address in filter(None, reads):
            self.memory.use(address, self.now)
        return self.memory.buffer(example, self.now)

    def _emit(self, step: DriverStep, example: Array) -> Array:
        addresses = self._output(example, step.source)
        step.target = int(addresses.flat[0])
        self.steps.append(step)
        return addresses

    def _npu_takes(self, node: Node, expansion: Expansion) -> bool:
        operator = node.operator
        if isinstance(operator, Late) or (isinstance(operator, Composite) and len(node.inputs) > 1):
            return False  # its calls depend on what its operands hold
        return all(packing.takes(_broadcast(call), self.build) for call in expansion.calls)

    def _on_npu(
        self, node: Node, operands: list[_Value], expansion: Expansion, outputs: list[Array]
    ) -> Array:
        assert not isinstance(node.operator, RuntimeStep)
        traced = expand(node.operator, [operand.addresses for operand in operands])
        written = []
        for call, twin, y in zip(expansion.calls, traced.calls, outputs, strict=True):
            call, twin = _broadcast(call), _broadcast(twin)
            layer = packing.pack(call, self.build, scratch=True)
            x, *second = map(self._source, map(_Value, call.operands, twin.operands, strict=True))
            written.append(self._output(y, x, *second))
            weights = second[0] if second else self.memory.table(layer.weights)
            starts = x, weights, self.memory.table(layer.parameters), int(written[-1].flat[0])
            scratch = 0
            if size := layer.plan.scratch_bytes:
                scratch = int(self.memory.buffer(np.empty(size, np.int8), self.now)[0])
            if not self.steps or self.steps[-1].action is not Action.COMMANDS:
                self.steps.append(
                    DriverStep(Action.COMMANDS, *self.label, source=len(self.commands))
                )
            for members in layer.command_members(Addresses(*starts), scratch):
                self.commands.append({m.name: members.get(m.name, 0) for m in COMMAND})
                self.steps[-1].count += 1
        return traced.assemble(written)

    def _in_driver(self, operator: object, x: Array) -> DriverStep | None:
        if isinstance(operator, Dequantize) and not operator.quantization.scale.ndim:
            operator = (
                Lookup(operator.compute(every_code(x.dtype)).values) if x.itemsize == 1 else None
            )
        if isinstance(operator, Lookup):
            action, table, width = (
                Action.LOOK_UP,
                operator.values.tobytes(),
                operator.values.itemsize,
            )
        elif isinstance(operator, Softmax) and x.itemsize == 1:
            words = np.r_[np.iinfo(x.dtype).min, operator.exponentials].astype("<i4")
            table, width = words.tobytes(), x.shape[-1]
            return self._driver_step(Action.SOFTMAX, table, x.size // width, width)
        elif isinstance(operator, Quantize) and x.dtype == np.float32:
            if operator.overflow is Overflow.WRAP or operator.quantization.format.bits != 8:
                return None
            if operator.quantization.scale.ndim:
                return None
            action, table, width = Action.QUANTIZE, quantizer_table(operator), 1
        else:
            return None
        return self._driver_step(action, table, x.size, width)

    def _driver_step(self, action: Action, table: bytes, count: int, width: int) -> DriverStep:
        return DriverStep(
            action, *self.label, table=self.memory.table(table), count=count, width=width
        )

    def _leave_to_application(self, node: Node, results: list[Array]) -> Worker:
        inputs = tuple(map(self.placed, node.inputs))
        self.now += 1
        for operand in inputs:
            self.memory.use(operand.place, self.now)
        for tensor, y in zip(node.outputs, results, strict=True):
            self.values[tensor.index] = _Value(y, self.memory.buffer(y, self.now))
        outputs = tuple(map(self.placed, node.outputs))
        self.steps.append(
            DriverStep(Action.APPLICATION, *self.label, inputs=inputs, outputs=outputs)
        )
        return Worker.APPLICATION


def _broadcast(call: Call) -> Call:
    """The NPU adds tensors of one shape."""
    if isinstance(call.operator, Add):
        return Call(call.operator, np.broadcast_arrays(*same_rank(*call.operands)))
    return call
