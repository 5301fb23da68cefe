"""A plan's nodes in the form in which a run goes through them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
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
# Of all of a routine's tensors. Replays keep them, and larger ones would gain nothing by it.
_MOST_BYTES_KEPT = 1 << 26

Form = tuple[tuple[int, ...], np.dtype[Any]]


def forms(arrays: Iterable[Array]) -> list[Form]:
    return [(x.shape, x.dtype) for x in arrays]


@dataclass(eq=False, slots=True)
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

    @property
    def bytes(self) -> int:
        return sum(math.prod(shape) * type.itemsize for shape, type in self.outputs)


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
        self.replay: Replay | None = None
        """The one that starts here."""

    def remember(
        self, operands: list[Array], on_engine: int, outputs: Sequence[Array], layers: list[Layer]
    ) -> None:
        if not (self.precedent and self.precedent.covers(operands, on_engine)):
            rows = [layer.unrun() for layer in layers]
            self.precedent = Precedent(forms(operands), on_engine, forms(outputs), rows)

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

    def replay_at(
        self, place: int, values: dict[int, Array], on_engine: int, examiner: SumExaminer | None
    ) -> Replay | None:
        """One that starts at this step. It is recorded when the same shapes come twice running."""
        step = self.steps[place]
        if (replay := step.replay) and replay.suits(values, on_engine):
            return replay
        for covered in replay.steps if replay else ():
            covered.replay = covered.precedent = None
        known = step.precedent
        if not known or known.tried or not loops():
            return None
        if not known.covers([values[index] for index in step.reads], on_engine):
            return None
        precedents = list(filter(None, (each.precedent for each in self.steps)))
        if sum(precedent.bytes for precedent in precedents) > _MOST_BYTES_KEPT:
            for precedent in precedents:
                precedent.tried = True
            return None
        replay = Replay(self, place, values, on_engine, examiner)
        for covered in replay.steps:
            covered.replay = replay if covered is step else None
        return replay if replay.steps else None
