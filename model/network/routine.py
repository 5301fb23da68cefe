"""A plan's nodes in the form in which a run goes through them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from .graph import Body, Node, Tensor
from .operators import RuntimeStep, Shortcut
from .results import NOT_RUN, Layer
from .workloads import Work

_NO_TENSOR = Tensor(-1, "", "")


@dataclass(eq=False, slots=True)
class Precedent:
    """What a node's last operands showed, which holds for all of their shapes."""

    case: object
    """Their shapes, and what else the rest depends on."""
    macs: int
    work: Work
    shortcut: Shortcut | None = None
    repeated: bool = False
    """Only a case that comes twice running is worth looking for a shortcut."""


class PlanStep:
    """A node, with all that a run asks of it at hand. Tensors go by their indices."""

    def __init__(self, node: Node, spent: Iterable[int] = ()) -> None:
        self.node, first = node, node.outputs[0] if node.outputs else _NO_TENSOR
        self.operator: Any = node.operator
        self.runtime = node.operator if isinstance(node.operator, RuntimeStep) else None
        self.heading = node.index, node.kind, first.index, first.name, ()
        """The first fields of its `Layer`."""
        self.reads = [tensor.index for tensor in node.inputs]
        self.writes = list(enumerate(tensor.index for tensor in node.outputs))
        self.spent = tuple(set(spent))
        """The tensors that nothing reads after it."""
        self.bodies = [Routine(body) for body in node.bodies]
        self.precedent: Precedent | None = None


class Routine:
    """The steps of a network, or of a body."""

    def __init__(self, body: Body) -> None:
        self.inputs = [tensor.index for tensor in body.inputs]
        self.outputs = [tensor.index for tensor in body.outputs]
        last_reader = {t.index: node for node in body.nodes for t in node.inputs}
        for index in self.outputs:
            last_reader.pop(index, None)
        self.steps = [
            PlanStep(node, (t.index for t in node.inputs if last_reader.get(t.index) is node))
            for node in body.nodes
        ]
        written = {t.index for node in body.nodes for t in node.outputs} | {*self.inputs}
        read = dict.fromkeys((*(t for node in body.nodes for t in node.inputs), *body.outputs))
        self.constants = {
            t.index: t.data for t in read if t.data is not None and t.index not in written
        }
        """Those that are an operand or an output."""

    def idle_layers(self) -> list[Layer]:
        """Its rows of the report, for an inference in which it does not run."""
        layers = []
        for step in self.steps:
            layers.append(Layer(*step.heading, on=NOT_RUN))
            layers += [layer for body in step.bodies for layer in body.idle_layers()]
        return layers
