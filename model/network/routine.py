"""A plan's nodes in the form in which a run goes through them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array
from .compiled import loops
from .examining import SumExaminer
from .graph import Body, Node, Tensor
from .operators import ControlFlow, Recorded, RuntimeStep
from .replay import Replay
from .results import Layer
from .tape import Tape

_NO_TENSOR = Tensor(-1, "", "")
_MOST_BYTES = 1 << 27  # for a routine's replays. With larger tensors they would gain little

Form = tuple[tuple[int, ...], np.dtype[Any]]


def forms(arrays: Iterable[Array]) -> list[Form]:
    return [(x.shape, x.dtype) for x in arrays]


@dataclass(eq=False)
class Precedent:
    """What a node did with its last operands."""

    operands: list[Form]
    on_engine: int
    outputs: list[Form]
    layers: list[Layer]
    """Its own row, and those of its bodies."""
    tried: bool = False
    """Whether a replay has asked the node to record these."""

    def covers(self, operands: Iterable[Array], on_engine: int) -> bool:
        return on_engine == self.on_engine and forms(operands) == self.operands

    @cached_property
    def bytes(self) -> int:
        """About what a replay holds. Operands count too, for the copies that calls make of them."""
        arrays = *self.operands, *self.outputs
        return sum(math.prod(shape) * type.itemsize for shape, type in arrays)


class PlanStep:
    """A node, with all that a run asks of it at hand. Tensors go by their indices."""

    def __init__(self, node: Node, spent: Iterable[int] = (), keep_tensors: bool = False) -> None:
        self.node, first = node, node.outputs[0] if node.outputs else _NO_TENSOR
        self.operator: Any = node.operator
        self.runtime = node.operator if isinstance(node.operator, RuntimeStep) else None
        self.heading = node.index, node.kind, first.index, first.name, ()
        """The first fields of its `Layer`."""
        self.reads = [tensor.index for tensor in node.inputs]
        self.writes = list(enumerate(tensor.index for tensor in node.outputs))
        self.spent = tuple(set(spent))
        """The tensors that nothing reads after it."""
        repeats = isinstance(node.operator, ControlFlow) and node.operator.repeats
        self.bodies = [Routine(body, keep_tensors and not repeats) for body in node.bodies]
        self.inner: list[PlanStep] = [step for body in self.bodies for step in body.rows]
        self.precedent: Precedent | None = None

    def remember(
        self, operands: list[Array], on_engine: int, outputs: Sequence[Array], layers: list[Layer]
    ) -> None:
        if not (self.precedent and self.precedent.covers(operands, on_engine)):
            rows = [layer.unrun() for layer in layers]
            self.precedent = Precedent(forms(operands), on_engine, forms(outputs), rows)

    def foresee(self, operands: list[Array]) -> Precedent:
        """A loop's precedent, made to cover these operands if they only change its length."""
        known = self.precedent
        assert known
        before, now = [shape for shape, _ in known.operands], [x.shape for x in operands]
        if before != now and (longer := self.operator.lengthened(before, now)):
            times, shapes = longer
            layers = [layer.times(times) for layer in known.layers]
            layers[0].shape = shapes[0][1:]
            outputs = [
                (shape, type) for shape, (_, type) in zip(shapes, known.outputs, strict=True)
            ]
            known = self.precedent = Precedent(forms(operands), known.on_engine, outputs, layers)
        return known

    def record(self, tape: Tape, operands: list[Array], known: Precedent) -> Recorded:
        if not all(math.prod(shape) for shape, _ in (*known.operands, *known.outputs)):
            return None
        if isinstance(operator := self.node.operator, RuntimeStep):
            outputs = [np.empty(*form) for form in known.outputs]
            return outputs if operator.record(tape, operands, outputs) else None
        if isinstance(operator, ControlFlow):
            return operator.record_bodies(tape, self.node.bodies, *operands)
        return operator.record(tape, *operands)


class Routine:
    """The steps of a network, or of a body."""

    def __init__(self, body: Body, keep_tensors: bool) -> None:
        self.keeps_tensors = keep_tensors
        self.inputs = [tensor.index for tensor in body.inputs]
        self.outputs = [tensor.index for tensor in body.outputs]
        last_reader = {t.index: node for node in body.nodes for t in node.inputs}
        for index in self.outputs:
            last_reader.pop(index, None)
        self.steps = [
            PlanStep(n, (t.index for t in n.inputs if last_reader.get(t.index) is n), keep_tensors)
            for n in body.nodes
        ]
        self.rows = [row for step in self.steps for row in (step, *step.inner)]
        """With those inside branches and loops, in the order of the report."""
        written = {t.index for node in body.nodes for t in node.outputs} | {*self.inputs}
        read = dict.fromkeys((*(t for node in body.nodes for t in node.inputs), *body.outputs))
        self.constants = {
            t.index: np.broadcast_to(t.data, (1, *t.data.shape))
            for t in read
            if t.data is not None and t.index not in written
        }
        """Those that are an operand or an output, for one inference."""
        self._replays: dict[int, Replay] = {}
        """By the place of their first step."""

    @property
    def bytes(self) -> int:
        """That its replays would hold, by its last run."""
        return sum(known.bytes for step in self.rows if (known := step.precedent))

    def learn_loops_from(self, other: Routine) -> None:
        """So that an LSTM can be recorded for a length that it has not had."""
        for step, twin in zip(self.rows, other.rows, strict=True):
            if step.bodies and (known := twin.precedent):
                step.precedent = replace(known, tried=False)

    def replay_at(
        self, place: int, values: dict[int, Array], on_engine: int, examiner: SumExaminer | None
    ) -> Replay | None:
        """One that starts at this step. It is recorded when the same shapes come again."""
        if replay := self._replays.get(place):
            if replay.suits(values, on_engine):
                return replay
            self._replays.pop(place, None)
            for known in filter(None, (step.precedent for step in replay.steps)):
                known.tried = False
        step = self.steps[place]
        if not (step.precedent and loops()):
            return None
        operands = [values[index] for index in step.reads]
        known = step.foresee(operands) if step.bodies else step.precedent
        if known.tried or not known.covers(operands, on_engine):
            return None
        last = len(self.steps)
        if self.bytes > _MOST_BYTES:  # only a loop still gains, since its iterations are small
            for each in self.steps:
                if each.precedent and not each.bodies:
                    each.precedent.tried = True
            last = place + bool(step.bodies)
        replay = Replay(self, self.steps[place:last], values, on_engine, examiner)
        if not replay.steps:
            return None
        for covered in range(place, place + len(replay.steps)):
            self._replays.pop(covered, None)
        self._replays[place] = replay
        return replay
