"""Expressions built in their simplest form."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from .description import BitRange, Constant, Expression, Operation, Primitive, Word

FALSE, TRUE = Constant(0, 1), Constant(1, 1)
BITWISE = {Primitive.AND, Primitive.OR, Primitive.XOR, Primitive.NOT}
# The low bits of their results depend only on the low bits of their operands.
MODULAR = {Primitive.ADD, Primitive.SUBTRACT, Primitive.MULTIPLY, Primitive.NEGATE}
_OPPOSITE = {
    Primitive.EQUAL: Primitive.UNEQUAL,
    Primitive.LESS: Primitive.AT_LEAST,
    Primitive.GREATER: Primitive.AT_MOST,
}
_OPPOSITE |= {opposite: operator for operator, opposite in _OPPOSITE.items()}


def constant(value: int, width: int) -> Constant:
    return Constant(value % (1 << width), width)


def cut(value: Expression, start: int, width: int) -> Expression:
    """`width` bits of `value`, from `start` up."""
    if width == value.width:
        return value
    if width == 0:
        return Constant(0, 0)
    match value:
        case Constant():
            return constant(value.value >> start, width)
        case BitRange():
            return cut(value.value, value.start + start, width)
        case Operation(Primitive.JOIN, parts):
            return join(cut(part, at, bits) for part, at, bits in overlaps(parts, start, width))
        case Operation(Primitive.EXTEND, (narrow,), _, signed):
            if start >= narrow.width and not signed:
                return Constant(0, width)
            start = min(start, narrow.width - 1)
            return extend(cut(narrow, start, min(width, narrow.width - start)), width, signed)
        case Operation(Primitive.MUX, (condition, yes, no)):
            return mux(condition, cut(yes, start, width), cut(no, start, width))
        case Operation(Primitive.SHIFT_LEFT, (shifted, amount)) if start == 0:
            return Operation(Primitive.SHIFT_LEFT, (cut(shifted, 0, width), amount), width)
        case Operation(operator, operands) if operator in BITWISE or (
            operator in MODULAR and start == 0
        ):
            return operate(operator, *(cut(operand, start, width) for operand in operands))
    return BitRange(value, start, width)


def overlaps(
    parts: Iterable[Expression], start: int, width: int
) -> Iterable[tuple[Expression, int, int]]:
    """Each of the joined `parts` that has some of these bits, with their start and width in it."""
    for part in parts:
        low, high = max(start, 0), min(start + width, part.width)
        if low < high:
            yield part, low, high - low
        start -= part.width


def extend(value: Expression, width: int, signed: bool) -> Expression:
    if width == value.width:
        return value
    match value:
        case Constant(bits, narrow):
            negative = signed and narrow and bits >> narrow - 1
            return constant(bits - (1 << narrow) if negative else bits, width)
        case Operation(Primitive.EXTEND, (inner,)) if signed or not value.signed:
            return extend(inner, width, value.signed)
        case Operation(Primitive.JOIN, (*low, top)) if signed:
            return join([*low, extend(top, top.width + width - value.width, signed)])
    return Operation(Primitive.EXTEND, (value,), width, signed)


def join(parts: Iterable[Expression]) -> Expression:
    """`parts` side by side, the least significant first."""
    joined: list[Expression] = []
    for part in parts:
        nested = isinstance(part, Operation) and part.operator is Primitive.JOIN
        for high in part.operands if isinstance(part, Operation) and nested else [part]:
            if joined and (both := _adjoined(joined[-1], high)):
                joined[-1] = both
            elif high.width:
                joined.append(high)
    if len(joined) > 1:
        return Operation(Primitive.JOIN, tuple(joined), sum(part.width for part in joined))
    return joined[0] if joined else Constant(0, 0)


def _adjoined(low: Expression, high: Expression) -> Expression | None:
    match low, high:
        case Constant(), Constant():
            return Constant(low.value | high.value << low.width, low.width + high.width)
        case BitRange(), BitRange() if (
            high.start == low.start + low.width and low.value == high.value
        ):
            return cut(low.value, low.start, low.width + high.width)
    return None


def operate(operator: Primitive, *operands: Expression) -> Expression:
    """A bitwise or modular operation."""
    width = operands[0].width
    zero, ones = Constant(0, width), constant(-1, width)
    match operator, *operands:
        case Primitive.NOT, Constant(value):
            return constant(~value, width)
        case Primitive.NOT, Operation(Primitive.NOT, (inner,)):
            return inner
        case Primitive.NOT, Operation(comparison) as inner if comparison in _OPPOSITE:
            return replace(inner, operator=_OPPOSITE[comparison])
        case Primitive.AND | Primitive.MULTIPLY, *_ if zero in operands:
            return zero
        case Primitive.OR, *_ if ones in operands:
            return ones
        case Primitive.AND, *_ if ones in operands:
            return operands[1] if operands[0] == ones else operands[0]
        case Primitive.ADD | Primitive.OR | Primitive.XOR, *_ if zero in operands:
            return operands[1] if operands[0] == zero else operands[0]
    return Operation(operator, operands, width)


def negation(condition: Expression) -> Expression:
    return operate(Primitive.NOT, condition)


def any_of(conditions: Iterable[Expression]) -> Expression:
    result: Expression = FALSE
    for condition in conditions:
        result = operate(Primitive.OR, result, condition)
    return result


def equal(left: Expression, right: Expression) -> Expression:
    if isinstance(left, Constant) and isinstance(right, Constant):
        return Constant(int(left.value == right.value), 1)
    return Operation(Primitive.EQUAL, (left, right), 1)


def mux(condition: Expression, yes: Expression, no: Expression) -> Expression:
    if isinstance(condition, Constant) or yes == no:
        return no if condition == FALSE else yes
    if no in (FALSE, TRUE):
        return _gate(condition, yes, no)
    if yes in (FALSE, TRUE):
        return _gate(negation(condition), no, yes)
    return Operation(Primitive.MUX, (condition, yes, no), yes.width)


def _gate(condition: Expression, value: Expression, otherwise: Expression) -> Expression:
    if otherwise == FALSE:
        return operate(Primitive.AND, condition, value)
    return operate(Primitive.OR, negation(condition), value)


def with_operands(value: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """`value`, with `change` made to each of its operands."""
    match value:
        case Operation(Primitive.NOT, (operand,)):
            return negation(change(operand))
        case Operation():
            operands = tuple(map(change, value.operands))
            return Operation(value.operator, operands, value.width, value.signed)
        case BitRange():
            return cut(change(value.value), value.start, value.width)
        case Word():
            return Word(value.memory, change(value.address))
    return value
