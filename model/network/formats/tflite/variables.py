"""Resource variables, in which a streaming network keeps what it saw before."""

from dataclasses import dataclass, field

from ....arrays import Array
from ....errors import InputError
from ...operators import RuntimeStep
from .schema import StoredOperator, Subgraph

KINDS = ("CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE")


@dataclass(eq=False)
class Variables:
    """A network's variables, by container and name."""

    initial: dict[object, Array] = field(default_factory=dict)
    values: dict[object, Array] = field(default_factory=dict)
    handles: dict[int, object] = field(default_factory=dict)
    """The variable that each tensor of type resource stands for."""

    def declare(self, op: StoredOperator) -> None:
        if len(op.outputs) != 1:
            raise InputError("it must give one handle")
        self.handles[op.outputs[0].index] = (
            op.options.get("Container"),
            op.options.get("SharedName"),
        )

    def named_by(self, op: StoredOperator) -> object:
        if not (op.inputs and op.inputs[0] and op.inputs[0].index in self.handles):
            raise InputError("its first input is no variable's handle")
        return self.handles[op.inputs[0].index]

    def initialize(self, graph: Subgraph) -> None:
        """From the subgraph that CALL_ONCE runs."""
        inner = Variables()
        for op in graph.operators:
            value = op.inputs[1] if op.kind == "ASSIGN_VARIABLE" and len(op.inputs) > 1 else None
            if op.kind == "VAR_HANDLE":
                inner.declare(op)
            elif value and value.data is not None:
                self.initial[inner.named_by(op)] = value.data
            else:
                raise InputError(f"resource variables must start as constants, not from {op.kind}")


@dataclass(eq=False)
class VariableAccess(RuntimeStep):
    """Writes its operand to a variable, or with none reads it. Without a name it does nothing."""

    variables: Variables
    name: object = None
    resets: bool = False
    """Whether it is the first of these steps, which clears all variables for a new run."""
    runtime = "model"
    stateful = True

    def run(self, *operands: Array) -> list[Array]:
        values = self.variables.values
        if operands:
            values[self.name] = operands[0].copy()
        elif self.name:
            return [values[self.name] if self.name in values else self.variables.initial[self.name]]
        return []

    def reset(self) -> None:
        if self.resets:
            self.variables.values.clear()
