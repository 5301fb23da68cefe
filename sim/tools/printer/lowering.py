"""Amaranth's values and statements, as those of the description.

Amaranth makes each result wide enough to be exact. Here, operands are made as wide as the result.
"""

import linecache
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from amaranth.hdl import Cat, Const, ResetSignal, Shape, Signal, Value
from amaranth.hdl import _ast as ast

from . import expressions as make
from .description import (
    Arm,
    Assign,
    Block,
    Constant,
    Expression,
    Location,
    Operation,
    Primitive,
    Statement,
    UnprintableError,
    Variable,
    operands_of,
)
from .expressions import constant, cut, extend
from .scope import Scope
from .statements import choice
from .survey import Part, Survey

_WIDENING = {
    "+": Primitive.ADD,
    "-": Primitive.SUBTRACT,
    "&": Primitive.AND,
    "|": Primitive.OR,
    "^": Primitive.XOR,
}
_REDUCTIONS = {"b": Primitive.ANY, "r|": Primitive.ANY, "r&": Primitive.ALL, "r^": Primitive.PARITY}
_COMPARISONS: dict[str, tuple[Primitive, Callable[[int, int], bool]]] = {
    "==": (Primitive.EQUAL, int.__eq__),
    "!=": (Primitive.UNEQUAL, int.__ne__),
    "<": (Primitive.LESS, int.__lt__),
    "<=": (Primitive.AT_MOST, int.__le__),
    ">": (Primitive.GREATER, int.__gt__),
    ">=": (Primitive.AT_LEAST, int.__ge__),
}
# An expression of this many operations that is used twice gets a name.
_WORTH_SHARING = 4

Patterns = tuple[str, ...] | None
Cases = Iterable[tuple[Patterns, Block, Location | None]]


class Lowering:
    def __init__(self, survey: Survey, part: Part, scope: Scope) -> None:
        self._survey, self._uses, self._scope = survey, part.uses, scope
        self._shared: dict[int, Expression] = {}
        self._subject = ""  # what is being assigned, after which to name a temporary

    def block(self, statements: Iterable[ast.Statement]) -> Block:
        return tuple(lowered for statement in statements for lowered in self._statement(statement))

    def _statement(self, statement: ast.Statement) -> Block:
        if isinstance(statement, ast.Switch):
            cases = [(patterns, self.block(body), at) for patterns, body, at in statement.cases]
            return self._switch(statement.test, cases)
        target, source, at = statement.lhs, statement.rhs, statement.src_loc
        self._subject = getattr(next(iter(target._lhs_signals()), None), "name", "")
        if _is_lookup(source) and self._uses.get(id(source)) == 1:
            return self._look_up(source, len(target), lambda v: self.assign(target, v, at))
        return self.assign(target, self.value(source, len(target)), at)

    def assign(
        self, target: Value, value: Expression, at: Location | None, start: int = 0
    ) -> Block:
        """Put `value` in the bits of `target` from `start` up, as far as there are any."""
        value = cut(value, 0, max(0, min(value.width, len(target) - start)))
        if not value.width:
            return ()
        match target:
            case Signal():
                nets = self._survey.usage(target).nets
                parts = [(self._scope.value(net), net.field.start - start) for net in nets]
                return tuple(
                    Assign(cut(part, low, bits), cut(value, offset + low, bits), at)
                    for part, offset in parts
                    for _, low, bits in make.overlaps([part], -offset, value.width)
                )
            case ast.Slice():
                return self.assign(target.value, value, at, start + target.start)
            case ast.Concat():
                return tuple(self._assign_parts(target.parts, value, at, start))
            case ast.Part():
                offsets = range(0, len(target.value), target.stride)[: 1 << len(target.offset)]
                bodies = [self.assign(target.value, value, at, start + n) for n in offsets]
                arms = [
                    Arm((Constant(n, len(target.offset)),), b, at) for n, b in enumerate(bodies)
                ]
                return choice(self.value(target.offset), arms)
            case ast.SwitchValue():
                cases = [
                    (p, self.assign(option, value, at, start), at) for p, option in target.cases
                ]
                return self._switch(target.test, cases)
        return self.assign(target.operands[0], value, at, start)  # as_signed or as_unsigned

    def _assign_parts(
        self, parts: Sequence[Value], value: Expression, at: Location | None, start: int
    ) -> Iterator[Statement]:
        for part in parts:
            if (skipped := max(0, -start)) < value.width:
                rest = cut(value, skipped, value.width - skipped)
                yield from self.assign(part, rest, at, max(0, start))
            start -= len(part)

    def _switch(self, test: Value, cases: Cases) -> Block:
        """Amaranth's `If` is a switch on all its conditions, with patterns that look at one."""
        cases = list(cases)
        inserted_control = len(test) == len(cases) == 1  # as `ResetInserter` makes
        ignores_bits = any("-" in "".join(patterns or ()) for patterns, _, _ in cases)
        if isinstance(test, ast.Concat) or inserted_control or ignores_bits:
            subject, conditions = self.value(test), list[Arm]()
            for patterns, body, at in cases:
                matches = [_matches(subject, pattern) for pattern in patterns or ()]
                conditions.append(
                    Arm(() if patterns is None else (make.any_of(matches),), body, at)
                )
            return choice(None, conditions)
        arms = [
            Arm(tuple(Constant(int(f"0{p}", 2), len(test)) for p in patterns or ()), body, at)
            for patterns, body, at in cases
            if patterns != ()
        ]
        return choice(self.value(test), arms)

    def _look_up(self, table: Value, width: int, use: Callable[[Expression], Block]) -> Block:
        cases = [*table.cases, (None, Const(0))]
        return self._switch(
            table.test, [(p, use(self.value(option, width)), table.src_loc) for p, option in cases]
        )

    def value(self, value: Value, width: int | None = None) -> Expression:
        """`value`, extended or cut to `width`."""
        shape = value.shape()
        width = shape.width if width is None else width
        if not shape.width:
            return Constant(0, width)
        if self._uses.get(id(value), 0) > 1:
            if id(value) not in self._shared:
                self._shared[id(value)] = self._share(value, self._exact(value, shape.width))
            if isinstance(shared := self._shared[id(value)], Variable):
                return cut(extend(shared, max(width, shape.width), shape.signed), 0, width)
        return cut(self._exact(value, max(width, shape.width)), 0, width)

    def _share(self, value: Value, lowered: Expression) -> Expression:
        if isinstance(value, ast.Concat) or _cost(lowered) < _WORTH_SHARING:
            return lowered
        variable = self._temporary(value, "term")
        self._scope.logic[variable] = (Assign(variable, lowered, value.src_loc),)
        return variable

    def _temporary(self, value: Value, role: str) -> Variable:
        """It takes the name of the Python variable that its line of source sets, if any."""
        python = re.match(r"\s*(\w+) = ", linecache.getline(*value.src_loc))
        words = python.groups() if python else (self._subject, role)
        return self._scope.temporary(words, len(value), value.shape().signed)

    def _exact(self, value: Value, width: int) -> Expression:
        """`value` in `width` bits, which are enough."""
        bits: Expression
        match value:
            case Const():
                return constant(value.value, width)
            case ast.Operator():
                return self._operation(value, width)
            case ast.SwitchValue() if not _is_lookup(value):
                (_, no), (_, yes) = value.cases
                condition = _reduce(Primitive.ANY, self.value(value.test))
                return make.mux(condition, self.value(yes, width), self.value(no, width))
            case ast.SwitchValue():
                bits = chosen = self._temporary(value, "chosen")
                self._scope.logic[chosen] = self._look_up(
                    value, len(value), lambda option: (Assign(chosen, option, value.src_loc),)
                )
            case Signal():
                bits = self._scope.read(self._survey.usage(value))
            case ResetSignal():
                bits = self._scope.read(self._survey.reset)
            case ast.Slice():
                bits = cut(self.value(value.value), value.start, len(value))
            case ast.Concat():
                bits = make.join(map(self.value, value.parts))
            case _:
                bits = self._window(value)
        return extend(bits, width, value.shape().signed)

    def _window(self, part: ast.Part) -> Expression:
        """`bit_select` or `word_select`."""
        whole, offset, width = part.value, part.offset, part.width
        start = offset * part.stride
        if part.stride.bit_count() == 1:
            start = Cat(Const(0, part.stride.bit_length() - 1), offset)
        inside = max(0, (len(whole) - width) // part.stride + 1)  # how many offsets are in range
        words = inside * part.stride >= len(whole) and not whole.shape().signed
        if inside > 1 and len(offset) and (words or inside >= 1 << len(offset)):
            index = self.value(start, (len(whole) - 1).bit_length())
            window = Operation(Primitive.WINDOW, (self.value(whole), index), width)
            return make.mux(self.value(offset < inside), window, Constant(0, width))
        return self.value(whole >> start, width)

    def _operation(self, value: ast.Operator, width: int) -> Expression:
        symbol, operands, signed = value.operator, value.operands, value.shape().signed
        first, last = operands[0], operands[-1]
        if symbol in _COMPARISONS:
            return extend(self._comparison(symbol, first, last), width, False)
        if symbol in _REDUCTIONS:
            return extend(_reduce(_REDUCTIONS[symbol], self.value(first)), width, False)
        if symbol in _WIDENING and len(operands) == 2:
            return make.operate(_WIDENING[symbol], *(self.value(v, width) for v in operands))
        match symbol:
            case "u" | "s":
                return extend(self.value(first), width, signed)
            case "-":
                return make.operate(Primitive.NEGATE, self.value(first, width))
            case "~":
                return extend(
                    make.negation(self.value(first, width if signed else None)), width, False
                )
            case "*":  # each factor at its own width, where synthesis can see how narrow it is
                factors = (extend(self.value(v), width, v.shape().signed) for v in operands)
                return make.operate(Primitive.MULTIPLY, *factors)
            case "<<" | ">>":
                return _shift(symbol, self.value(first, width), self.value(last), signed)
            case "//" | "%" if not (first.shape().signed or last.shape().signed):
                wide = max(width, len(first), len(last))
                operator = Primitive.QUOTIENT if symbol == "//" else Primitive.REMAINDER
                result = Operation(
                    operator, (self.value(first, wide), self.value(last, wide)), wide
                )
                defined = _reduce(Primitive.ANY, self.value(last))
                return cut(make.mux(defined, result, Constant(0, wide)), 0, width)
        raise UnprintableError(f"cannot print {symbol} of signed values", value.src_loc)

    def _comparison(self, symbol: str, left: Value, right: Value) -> Expression:
        operator, holds = _COMPARISONS[symbol]
        shape = Shape._unify(_least_shape(side) for side in (left, right))
        sides = self.value(left, shape.width), self.value(right, shape.width)
        (a, b), (c, d) = (_bounds(side, shape.signed) for side in sides)
        ordered = symbol not in ("==", "!=")
        # Lint objects to a comparison whose result is fixed.
        if (ordered and holds(a, d) == holds(b, c)) or (a == b and c == d):
            return Constant(int(holds(a, d)), 1)
        return Operation(operator, sides, 1, shape.signed and ordered)


def _is_lookup(value: Value) -> bool:
    """An element of an `Array`, as opposed to a `Mux`."""
    if not isinstance(value, ast.SwitchValue):
        return False
    return [patterns for patterns, _ in value.cases] != [("0" * len(value.test),), None]


def _matches(subject: Expression, pattern: str) -> Expression:
    condition: Expression = make.TRUE
    for run in re.finditer("[01]+", pattern):
        bits = cut(subject, len(pattern) - run.end(), len(run[0]))
        wanted = Constant(int(run[0], 2), bits.width)
        match = (
            make.equal(bits, wanted)
            if bits.width > 1
            else make.mux(wanted, bits, make.negation(bits))
        )
        condition = make.operate(Primitive.AND, condition, match)
    return condition


def _reduce(operator: Primitive, value: Expression) -> Expression:
    if isinstance(value, Constant):
        ones = value.value.bit_count()
        results = {Primitive.ANY: ones > 0, Primitive.ALL: ones == value.width}
        return Constant(int(results.get(operator, ones % 2)), 1)
    return value if value.width == 1 else Operation(operator, (value,), 1)


def _shift(symbol: str, value: Expression, amount: Expression, signed: bool) -> Expression:
    if amount == Constant(0, amount.width):
        return value
    if symbol == "<<":
        return Operation(Primitive.SHIFT_LEFT, (value, amount), value.width)
    return Operation(Primitive.SHIFT_RIGHT, (value, amount), value.width, signed)


def _least_shape(value: Value) -> Shape:
    return Const(value.value).shape() if isinstance(value, Const) else value.shape()


def _bounds(value: Expression, signed: bool) -> tuple[int, int]:
    """The least and the greatest that `value` could be."""
    match value:
        case Constant(bits, width):
            number = bits - (1 << width) if signed and bits >> width - 1 else bits
            return number, number
        case Operation(Primitive.EXTEND, (narrow,)) if signed or not value.signed:
            return _bounds(narrow, value.signed)
    size = 1 << value.width
    return (-size // 2, size // 2 - 1) if signed else (0, size - 1)


def _cost(value: Expression) -> int:
    own = 0
    if isinstance(value, Operation) and value.operator not in (Primitive.JOIN, Primitive.EXTEND):
        variable = not any(isinstance(operand, Constant) for operand in value.operands)
        own = _WORTH_SHARING if value.operator in make.MODULAR and variable else 1
    return own + sum(map(_cost, operands_of(value)))
