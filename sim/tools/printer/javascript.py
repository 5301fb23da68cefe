"""A description as JavaScript, with its hierarchy flattened and each signal a BigInt of its bits.

The result is an object with
    signals               the width, signedness and first value of each, by its dotted name,
    settle(s)             which brings the wires in the state `s` up to date, and
    clock(s, next, taken) which puts the registers' new values in `next`, on a rising edge.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter

from .description import (
    Assign,
    BitRange,
    Block,
    Branching,
    Constant,
    Expression,
    Location,
    Module,
    Operation,
    Primitive,
    UnprintableError,
    Variable,
    variables_in,
)

# These can leave the width, so their results are cut back to it.
_ARITHMETIC = {
    Primitive.ADD: "{} + {}",
    Primitive.SUBTRACT: "{} - {}",
    Primitive.MULTIPLY: "{} * {}",
    Primitive.QUOTIENT: "{} / ({} || 1n)",
    Primitive.REMAINDER: "{} % ({} || 1n)",
    Primitive.NEGATE: "-{}",
    Primitive.NOT: "~{}",
    Primitive.SHIFT_LEFT: "{} << {}",
    Primitive.SHIFT_RIGHT: "{} >> {}",
    Primitive.WINDOW: "{} >> {}",
    Primitive.EXTEND: "{}",
}
_EXACT = {
    Primitive.AND: "({} & {})",
    Primitive.OR: "({} | {})",
    Primitive.XOR: "({} ^ {})",
    Primitive.MUX: "({} ? {} : {})",
    Primitive.EQUAL: "({} === {} ? 1n : 0n)",
    Primitive.UNEQUAL: "({} !== {} ? 1n : 0n)",
    Primitive.LESS: "({} < {} ? 1n : 0n)",
    Primitive.AT_MOST: "({} <= {} ? 1n : 0n)",
    Primitive.GREATER: "({} > {} ? 1n : 0n)",
    Primitive.AT_LEAST: "({} >= {} ? 1n : 0n)",
    Primitive.ANY: "({} ? 1n : 0n)",
    Primitive.ALL: "(BigInt.asIntN({width}, {}) === -1n ? 1n : 0n)",
    Primitive.PARITY: '(BigInt({}.toString(2).replaceAll("0", "").length) & 1n)',
}


def to_javascript(top: Module, watched: Mapping[Location, str] | None = None) -> str:
    """An expression for the circuit. A branch at a `watched` location adds its name to `taken`."""
    places = list(_Copy(top, "", watched or {}).and_those_under())
    wires = {name: (value, reads) for place in places for name, value, reads in place.wires()}
    order = TopologicalSorter({target: reads for target, (_, reads) in wires.items()})
    settle = [f"{name} = {wires[name][0]};" for name in order.static_order() if name in wires]
    clock = [line for place in places for line in place.clocked()]
    return "\n".join(
        [
            f"{{signals: {json.dumps(signals_of(top))},",
            *("settle(s) {", *settle, "},"),
            *("clock(s, next, taken) {", *clock, "}}"),
        ]
    )


def signals_of(top: Module) -> dict[str, tuple[int, bool, str]]:
    return {
        place.path + variable.name: (variable.width, variable.signed, str(variable.init))
        for place in _Copy(top, "", {}).and_those_under()
        for variable in place.variables()
    }


@dataclass(frozen=True)
class _Copy:
    """One instance of a module."""

    module: Module
    path: str
    watched: Mapping[Location, str]

    def and_those_under(self) -> Iterator[_Copy]:
        if self.module.memories:
            raise UnprintableError("a memory cannot be printed as JavaScript", None)
        yield self
        for instance in self.module.instances:
            yield from self._under(instance.name, instance.module).and_those_under()

    def _under(self, name: str, module: Module) -> _Copy:
        return _Copy(module, f"{self.path}{name}.", self.watched)

    def variables(self) -> list[Variable]:
        module = self.module
        connections = [value for instance in module.instances for value in instance.connections]
        wires = variables_in([*(wire.target for wire in module.wires), *connections])
        return [*module.ports, *wires, *module.temporaries, *module.registers]

    def wires(self) -> Iterator[tuple[str, str, list[str]]]:
        """Each wire, its value, and what that reads. A connection to a port is a wire too."""
        for wire in self.module.wires:
            yield self.value(wire.target), *self._driver(wire.value)
        for instance in self.module.instances:
            inner = self._under(instance.name, instance.module)
            for port, outer in zip(instance.module.ports, instance.connections, strict=True):
                if port in instance.module.outputs:
                    yield self.value(outer), *inner._driver(port)
                else:
                    yield inner.value(port), *self._driver(outer)

    def _driver(self, value: Expression) -> tuple[str, list[str]]:
        return self.value(value), [self.value(variable) for variable in variables_in([value])]

    def clocked(self) -> Iterator[str]:
        return self._block(self.module.clocked + self.module.clocked_kept)

    def _block(self, block: Block) -> Iterator[str]:
        for statement in block:
            if isinstance(statement, Assign):
                yield self._assignment(statement)
            else:
                yield from self._choice(statement)

    def _choice(self, choice: Branching) -> Iterator[str]:
        subject = f"{self.value(choice.subject)} === " if choice.subject else ""
        for number, arm in enumerate(choice.arms):
            condition = " || ".join(subject + self.value(test) for test in arm.tests)
            yield "else " * (number > 0) + (f"if ({condition}) {{" if arm.tests else "{")
            if arm.location and arm.location in self.watched:
                yield f"taken.add({json.dumps(self.watched[arm.location])});"
            yield from self._block(arm.body)
            yield "}"

    def _assignment(self, assign: Assign) -> str:
        written, value = assign.written, self.value(assign.value)
        assert isinstance(written, Variable)
        target = before = self.value(written)
        if written not in self.module.temporaries:
            target = "next" + before.removeprefix("s")
            before = f"({target} ?? {before})"
        match assign.target:
            case BitRange(start=start):
                offset = f"{start}n"
            case Operation(Primitive.WINDOW, (_, amount)):
                offset = self.value(amount)
            case _:
                return f"{target} = {value};"
        kept = f"{before} & ~({(1 << assign.target.width) - 1}n << {offset})"
        return f"{target} = BigInt.asUintN({written.width}, {kept} | {value} << {offset});"

    def value(self, expression: Expression) -> str:
        match expression:
            case Constant(value=value):
                return f"{value}n"
            case Variable(name=name):
                return f"s[{json.dumps(self.path + name)}]"
            case BitRange(whole, start, width):
                return f"BigInt.asUintN({width}, {self.value(whole)} >> {start}n)"
        assert isinstance(expression, Operation)
        return self._operation(expression)

    def _operation(self, operation: Operation) -> str:
        operator, operands = operation.operator, operation.operands
        texts = [self.value(operand) for operand in operands]
        if operator is Primitive.JOIN:
            starts = (sum(part.width for part in operands[:i]) for i in range(len(operands)))
            return f"({' | '.join(f'{t} << {s}n' for t, s in zip(texts, starts, strict=True))})"
        if operation.signed:
            is_shift = operator in (Primitive.SHIFT_LEFT, Primitive.SHIFT_RIGHT)
            for i in range(1 if is_shift else len(operands)):
                texts[i] = f"BigInt.asIntN({operands[i].width}, {texts[i]})"
        if operator in _EXACT:
            return _EXACT[operator].format(*texts, width=operands[0].width)
        return f"BigInt.asUintN({operation.width}, {_ARITHMETIC[operator].format(*texts)})"
