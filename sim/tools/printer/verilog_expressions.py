"""Expressions as Verilog.

Verilog sizes and signs a whole tree of arithmetic at once, from its leaves and its target. Here
every leaf is as wide as its tree, so that neither rule has anything left to do. The exception is
an extension that lint accepts unwritten, in a tree that is assigned.
"""

from itertools import groupby
from typing import NamedTuple

from .description import BitRange, Constant, Expression, Operation, Primitive, Variable, Word
from .expressions import BITWISE, MODULAR, cut

# How tightly each binds, from loosest to tightest.
_MUX, _OR, _AND, _BITWISE, _COMPARISON, _SHIFT, _SUM, _PRODUCT, _UNARY, _ATOM = range(10)
_BINARY = {
    Primitive.ADD: ("+", _SUM),
    Primitive.SUBTRACT: ("-", _SUM),
    Primitive.MULTIPLY: ("*", _PRODUCT),
    Primitive.AND: ("&", _BITWISE),
    Primitive.OR: ("|", _BITWISE),
    Primitive.XOR: ("^", _BITWISE),
}
_LOGICAL = {Primitive.AND: ("&&", _AND), Primitive.OR: ("||", _OR)}
_COMPARISONS = {
    Primitive.EQUAL: "==",
    Primitive.UNEQUAL: "!=",
    Primitive.LESS: "<",
    Primitive.AT_MOST: "<=",
    Primitive.GREATER: ">",
    Primitive.AT_LEAST: ">=",
}
_DIVISIONS = {Primitive.QUOTIENT: "/", Primitive.REMAINDER: "%"}
_REDUCTIONS = {Primitive.ANY: "|", Primitive.ALL: "&", Primitive.PARITY: "^"}
_SHIFTS = {Primitive.SHIFT_LEFT, Primitive.SHIFT_RIGHT}
_LARGEST_DECIMAL = 4096


class _Text(NamedTuple):
    code: str
    binding: int = _ATOM
    signed: bool = False
    """Whether Verilog takes it for signed."""

    def within(self, binding: int) -> str:
        return self.code if self.binding >= binding else f"({self.code})"


def expression(value: Expression) -> str:
    return _tree(value).code


def assigned(value: Expression, target: Expression) -> str:
    """`value`, on the right of an assignment."""
    signed = isinstance(target, Variable) and target.signed
    return _write(value, _reads_signed([value], signed), sized=True).code


def unsigned(value: Expression) -> str:
    return _unsigned(value).code


def overflow_test(condition: Expression) -> str | None:
    """If `condition` says that a signed variable needs its top bit, a quicker way to say so.

    Its top two bits then differ. Icarus tests that in a third of the time of the two comparisons.
    """
    match condition:
        case Operation(
            Primitive.OR,
            (
                Operation(Primitive.AT_LEAST, (Variable() as total, Constant(high)), _, True),
                Operation(Primitive.LESS, (same, Constant(low)), _, True),
            ),
        ) if same == total and (4 * high, 4 * low) == (1 << total.width, 3 << total.width):
            return f"^{expression(cut(total, total.width - 2, 2))}"
    return None


def literal(value: Constant, signed: bool = False) -> str:
    negative = signed and value.value >> value.width - 1
    size = (1 << value.width) - value.value if negative else value.value
    base = "b" if value.width == 1 else "d" if size <= _LARGEST_DECIMAL else "h"
    return f"{'-' * negative}{value.width}'{'s' * signed}{base}{size:{base.replace('h', 'x')}}"


def _tree(value: Expression) -> _Text:
    """`value`, where Verilog sizes it on its own."""
    return _write(value, _reads_signed([value]))


def _unsigned(value: Expression) -> _Text:
    text = _tree(value)
    return _Text(f"$unsigned({text.code})") if text.signed else text


def _branches(value: Expression) -> tuple[Expression, ...]:
    """The operands that Verilog sizes and signs together with the result."""
    if isinstance(value, Operation) and not _is_logical(value):
        if value.operator in BITWISE | MODULAR:
            return value.operands
        if value.operator is Primitive.MUX:
            return value.operands[1:]
        if value.operator in _SHIFTS:
            return value.operands[:1]
    return ()


def _is_logical(value: Operation) -> bool:
    return value.width == 1 and value.operator in (Primitive.AND, Primitive.OR, Primitive.NOT)


def _reads_signed(values: list[Expression], otherwise: bool = False) -> bool:
    """Whether to write a tree as signed: if it has to be, or if all its variables are."""
    leaves = []
    for value in values:  # grows as branches are found
        branches = _branches(value)
        values += branches
        if isinstance(value, Operation) and branches:
            arithmetic = value.operator in MODULAR and any(map(_is_sign_extension, branches))
            if value.signed or arithmetic:
                return True
        elif not isinstance(value, Constant):
            leaves.append(_is_sign_extension(value) or getattr(value, "signed", False))
    return otherwise if not leaves else all(leaves) and any(_is_name(v) for v in values)


def _is_name(value: Expression) -> bool:
    return isinstance(value, Variable) and value.signed


def _is_sign_extension(value: Expression) -> bool:
    return isinstance(value, Operation) and value.operator is Primitive.EXTEND and value.signed


def _write(value: Expression, signed: bool, sized: bool = False) -> _Text:
    """Part of a tree. If `signed`, so is the text. If `sized`, a target gives the tree's width."""
    match value:
        case Operation(
            Primitive.EXTEND, (BitRange(Variable() as whole, start, bits),), width, copies
        ):
            if start + bits == width == whole.width and copies <= signed:
                shifted = f"{_write(whole, signed).code} {'>>>' if copies else '>>'} {start}"
                return _Text(shifted, _SHIFT, signed or whole.signed)
    if isinstance(value, Constant) and not value.name:
        code = literal(value, signed)
        return _Text(code, _UNARY if code.startswith("-") else _ATOM, signed)
    if not (isinstance(value, Operation) and _branches(value)):
        text = _leaf(value)
        return _Text(f"$signed({text.code})", _ATOM, True) if signed and not text.signed else text

    def branch(operand: Expression) -> _Text:
        narrow = _unextended(operand, value, signed) if sized else None
        return _write(narrow or operand, signed, sized and not narrow)

    texts = [branch(operand) for operand in _branches(value)]
    first, last, signed = texts[0], texts[-1], all(text.signed for text in texts)
    match value.operator:
        case Primitive.NOT | Primitive.NEGATE:
            symbol = "~" if value.operator is Primitive.NOT else "-"
            return _Text(symbol + first.within(_ATOM), _UNARY, signed)
        case Primitive.MUX:
            condition = _tree(value.operands[0]).within(_OR)
            return _Text(f"{condition} ? {first.within(_OR)} : {last.code}", _MUX, signed)
        case Primitive.SHIFT_LEFT | Primitive.SHIFT_RIGHT:
            symbol = "<<" if value.operator is Primitive.SHIFT_LEFT else ">>" + ">" * value.signed
            amount = _tree(value.operands[1]).within(_ATOM)
            return _Text(f"{first.within(_UNARY)} {symbol} {amount}", _SHIFT, signed)
    symbol, binding = _BINARY[value.operator]
    left, right = first.within(binding), last.within(binding + 1)
    if binding == _BITWISE:  # few readers know how these rank, so the brackets say
        chained = getattr(value.operands[0], "operator", None) is value.operator
        left, right = first.within(binding if chained else _UNARY), last.within(_UNARY)
    return _Text(f"{left} {symbol} {right}", binding, signed)


def _unextended(operand: Expression, parent: Operation, signed: bool) -> Expression | None:
    """What `operand` extends, if that can be left to Verilog: a factor, or a term for its carry."""
    match operand:
        case Operation(Primitive.EXTEND, (Variable() | BitRange() as narrow,)):
            carry = parent.operator in MODULAR and narrow.width == parent.width - 1
            natural = signed if operand.signed else not signed and not _is_name(narrow)
            if natural and (carry or parent.operator is Primitive.MULTIPLY):
                return narrow
    return None


def _leaf(value: Expression) -> _Text:
    match value:
        case Constant(name=name):
            return _Text(name)
        case Variable():
            return _Text(value.name, _ATOM, value.signed)
        case Word(memory, address):
            return _Text(f"{memory.name}[{unsigned(address)}]")
        case BitRange(whole, start, width):
            bits = f"{start + width - 1}:{start}" if width > 1 else start
            return _Text(f"{_leaf(whole).code}[{bits}]")
        case Operation(Primitive.WINDOW, (whole, offset), width):
            size = f" +: {width}" if width > 1 else ""
            return _Text(f"{_leaf(whole).code}[{unsigned(offset)}{size}]")
        case Operation(Primitive.JOIN | Primitive.EXTEND):
            parts = _parts(value)
            alone = len(parts) == 1 and parts[0].startswith("{")
            return _Text(parts[0] if alone else "{" + ", ".join(parts) + "}")
        case Operation(Primitive.NOT, (operand,)):
            return _Text("!" + _tree(operand).within(_ATOM), _UNARY)
        case Operation(operator, (operand,)):
            return _Text(_REDUCTIONS[operator] + _tree(operand).within(_ATOM), _UNARY)
        case Operation(operator, operands) if operator in _LOGICAL:
            symbol, binding = _LOGICAL[operator]
            texts = map(_tree, operands)
            sides = (t.code if t.binding == binding else t.within(_COMPARISON) for t in texts)
            return _Text(f" {symbol} ".join(sides), binding)
        case Operation(operator, operands) if operator in _DIVISIONS:
            dividend, divisor = (_unsigned(operand).within(_UNARY) for operand in operands)
            return _Text(f"{dividend} {_DIVISIONS[operator]} {divisor}", _PRODUCT)
    return _comparison(value)


def _comparison(value: Operation) -> _Text:
    if value.signed or value.operator in (Primitive.EQUAL, Primitive.UNEQUAL):
        signed = value.signed or _reads_signed(list(value.operands))
        left, right = (_write(operand, signed) for operand in value.operands)
    else:
        left, right = map(_unsigned, value.operands)
    symbol = _COMPARISONS[value.operator]
    return _Text(f"{left.within(_SHIFT)} {symbol} {right.within(_SHIFT)}", _COMPARISON)


def _parts(value: Expression) -> list[str]:
    """What goes between the braces, the most significant first."""
    match value:
        case Operation(Primitive.EXTEND, (narrow,), width, False):
            return [literal(Constant(0, width - narrow.width)), *_parts(narrow)]
        case Operation(Primitive.EXTEND, (narrow,), width) if narrow.width == 1:
            return _repeated(narrow, width)
        case Operation(Primitive.EXTEND, (narrow,), width):
            sign = cut(narrow, narrow.width - 1, 1)
            return [*_repeated(sign, width - narrow.width), *_parts(narrow)]
        case Operation(Primitive.JOIN, parts):
            runs = groupby(reversed(parts))
            return [text for part, run in runs for text in _repeated(part, len(list(run)))]
    return [_tree(value).within(_OR)]


def _repeated(value: Expression, count: int) -> list[str]:
    return _parts(value) if count == 1 else [f"{{{count}{{{', '.join(_parts(value))}}}}}"]
