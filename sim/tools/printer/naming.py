"""Gives names to what needs or deserves one: fields, states, and results that are sliced."""

from collections import Counter
from dataclasses import replace

from .description import (
    Arm,
    Assign,
    BitRange,
    Block,
    Branching,
    Constant,
    Expression,
    Operation,
    Primitive,
    Statement,
    Variable,
    Word,
)
from .expressions import cut, with_operands
from .schedule import looped
from .scope import Scope

_RESULTS = {
    Primitive.ADD: "sum",
    Primitive.SUBTRACT: "difference",
    Primitive.MULTIPLY: "product",
    Primitive.SHIFT_LEFT: "shifted",
    Primitive.SHIFT_RIGHT: "shifted",
}


class Naming:
    """Adds the variables that it makes to the scope's logic. A second pass changes nothing."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._made: dict[Expression, Variable] = {}
        self._subject = ""
        self.aliases: set[Variable] = set()
        """The variables that stand for a field of another."""
        self._replaced: dict[Variable, Expression] = {}

    def drop_plumbing(self, reads: Counter[Variable], outputs: list[Variable]) -> None:
        """Put expressions in place of the plumbing that is read once, or is cheap to repeat."""
        logic = self._scope.logic
        plumbing = self._scope.plumbing - looped(logic)
        for variable, block in list(logic.items()):
            match block:
                case (Assign(target, value),) if target in plumbing and not variable.attributes:
                    cheap = _is_named(value) or getattr(value, "operator", None) is Primitive.EQUAL
                    if cheap or reads[variable] == 1:
                        self._replaced[variable] = value
                        del logic[variable]
                # An instance can drive an output itself. Its pin is one read, and this the other.
                case (Assign(Variable(), Variable() as pin),) if pin in self._scope.driven_pins:
                    if variable in outputs and reads[pin] == 2:
                        self._replaced[pin] = variable
                        del logic[variable]

    def block(self, block: Block) -> Block:
        return tuple(map(self._statement, block))

    def _statement(self, statement: Statement) -> Statement:
        if isinstance(statement, Assign):
            self._subject, target = statement.written.name, statement.target
            value = self._value_of(target, self.expression(statement.value))
            return Assign(self._target(target), value, statement.location)
        self._subject = "condition"
        subject = statement.subject and self.expression(statement.subject)
        tests = [
            tuple(self._value_of(subject, t) if subject else self.expression(t) for t in arm.tests)
            for arm in statement.arms
        ]
        arms = zip(tests, statement.arms, strict=True)
        return Branching(subject, tuple(Arm(t, self.block(a.body), a.location) for t, a in arms))

    def _target(self, target: Expression) -> Expression:
        if isinstance(target, BitRange):
            return replace(target, value=self._target(target.value))
        return with_operands(target, self.expression)

    def expression(self, value: Expression) -> Expression:
        return self._named(self._expanded(value))

    def _expanded(self, value: Expression) -> Expression:
        if isinstance(value, Variable) and value in self._replaced:
            return self._expanded(self._replaced[value])
        return with_operands(value, self._expanded)

    def _named(self, value: Expression) -> Expression:
        match value:
            case BitRange(Variable()):
                return self._field(value)
            case BitRange(Word() as word):
                return replace(value, value=self._named(word))
            case BitRange(inner):
                return replace(value, value=self._variable(self._named(inner)))
            case Operation(Primitive.WINDOW, (whole, offset)):
                whole = self._variable(self._named(whole))
                return replace(value, operands=(whole, self._named(offset)))
            case Operation(Primitive.EXTEND, (narrow,), _, True) if narrow.width > 1:
                narrow = self._named(narrow)  # its sign will be sliced off
                if not _is_named(narrow):
                    narrow = self._variable(narrow, signed=True)
                return replace(value, operands=(narrow,))
            case Operation(Primitive.EQUAL | Primitive.UNEQUAL, operands):
                left, right = map(self._named, operands)
                return replace(value, operands=(left, self._value_of(left, right)))
        return with_operands(value, self._named)

    def _value_of(self, holder: Expression, value: Expression) -> Expression:
        match value:
            case Constant():
                return self._scope.named(value, holder)
            case Operation(Primitive.MUX, (condition, *options)):
                named = (self._value_of(holder, option) for option in options)
                return replace(value, operands=(condition, *named))
        return value

    def _field(self, value: BitRange) -> Expression:
        if not (found := self._scope.field_of(value)):
            return value
        whole, field = found
        outer = self._scope.fields[whole]
        path = field.path[len(outer.path) :]
        plain_element = all(word.isdigit() for word in path) and not field.values
        if plain_element or (field.members and field.width != value.width):
            return value
        bits = self._scope.field_value(whole, field)
        alias = self._variable(bits, whole.name, *path, signed=field.signed)
        self._scope.fields[alias] = field
        self.aliases.add(alias)
        return cut(alias, outer.start + value.start - field.start, value.width)

    def _variable(self, value: Expression, *words: str, signed: bool = False) -> Variable:
        if isinstance(value, Variable):
            return value
        if value not in self._made:
            result = _RESULTS.get(value.operator) if isinstance(value, Operation) else None
            words = words or (self._subject, result or "bits")
            self._made[value] = variable = self._scope.temporary(words, value.width, signed)
            self._scope.logic[variable] = (Assign(variable, value),)
        return self._made[value]


def _is_named(value: Expression) -> bool:
    return isinstance(value.value if isinstance(value, BitRange) else value, Variable | Constant)
