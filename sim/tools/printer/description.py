"""A design as modules, statements and expressions, in no particular language.

A value is a pattern of `width` bits. Nothing is implicit: both sides of an assignment have one
width, and so have the operands of an operation, unless its operator says otherwise.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

Location = tuple[str, int]
"""A file and a line of the Amaranth source."""
Attributes = tuple[tuple[str, str | int], ...]


class UnprintableError(Exception):
    """The design is wrong, or uses something that the printer does not know."""

    def __init__(self, message: str, location: Location | None) -> None:
        super().__init__(message)
        self.location = location


class Primitive(Enum):
    # Modulo 2 ** width. QUOTIENT and REMAINDER are unsigned, and unused if the divisor is 0.
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    QUOTIENT = auto()
    REMAINDER = auto()
    NEGATE = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    NOT = auto()
    # (value, amount). The amount is unsigned, of any width. A `signed` shift copies the sign.
    SHIFT_LEFT = auto()
    SHIFT_RIGHT = auto()
    # These give one bit. A `signed` comparison reads its operands as two's complement.
    EQUAL = auto()
    UNEQUAL = auto()
    LESS = auto()
    AT_MOST = auto()
    GREATER = auto()
    AT_LEAST = auto()
    ANY = auto()
    ALL = auto()
    PARITY = auto()
    MUX = auto()  # (one bit, value if 1, value if 0)
    JOIN = auto()  # parts of any widths, the least significant first
    EXTEND = auto()  # a narrower value, under zeros or, if `signed`, copies of its sign
    WINDOW = auto()  # (variable, offset): `width` of its bits from there; unused if out of range


@dataclass(frozen=True)
class Constant:
    value: int
    """Never negative."""
    width: int
    name: str = ""
    """That of a state, or of a member of an enumeration."""


@dataclass(frozen=True)
class Variable:
    name: str
    width: int
    signed: bool = False
    """How a person reads it. No operation depends on this."""
    init: int = 0
    attributes: Attributes = ()

    @property
    def kept(self) -> bool:
        """Synthesis may neither remove it nor merge it with a twin."""
        return any(name == "keep" for name, _ in self.attributes)


@dataclass(frozen=True)
class Memory:
    name: str
    width: int
    init: tuple[int, ...] = field(hash=False)
    """A value for each word."""
    attributes: Attributes = ()


@dataclass(frozen=True)
class Word:
    memory: Memory
    address: Expression

    @property
    def width(self) -> int:
        return self.memory.width


@dataclass(frozen=True)
class BitRange:
    value: Expression
    """In a finished module, a `Variable` or a `Word`."""
    start: int
    width: int


@dataclass(frozen=True)
class Operation:
    operator: Primitive
    operands: tuple[Expression, ...]
    width: int
    signed: bool = False


Expression = Constant | Variable | Word | BitRange | Operation


@dataclass(frozen=True)
class Assign:
    target: Expression
    """A `Variable`, a `Word`, a `BitRange` of either, or a WINDOW."""
    value: Expression
    location: Location | None = field(default=None, compare=False)

    @cached_property
    def reads(self) -> dict[Variable, None]:
        indices = list(variables_in([self.target]))
        if isinstance(written := self.written, Variable):
            indices.remove(written)
        return dict.fromkeys([*indices, *variables_in([self.value])])

    @property
    def written(self) -> Variable | Memory:
        target = self.target
        while not isinstance(target, Variable | Word):
            target = operands_of(target)[0]
        return target.memory if isinstance(target, Word) else target


@dataclass(frozen=True)
class Arm:
    tests: tuple[Expression, ...]
    """A condition of one bit, or the constants of a case. `else` and `default` have none."""
    body: Block
    location: Location | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Branching:
    """Runs the first arm that applies, if any: a `case` on `subject`, or else an `if` chain."""

    subject: Expression | None
    arms: tuple[Arm, ...]

    @cached_property
    def tested(self) -> dict[Variable, None]:
        tests = [test for arm in self.arms for test in arm.tests]
        return dict.fromkeys(variables_in([self.subject] if self.subject else tests))

    @cached_property
    def reads(self) -> dict[Variable, None]:
        return self.tested | {v: None for arm in self.arms for v in reads_of(arm.body)}


Statement = Assign | Branching
Block = tuple[Statement, ...]


@dataclass(frozen=True)
class Instance:
    name: str
    module: Module
    connections: tuple[Expression, ...]
    """One for each of the module's ports. That of an output is a `Variable`."""


@dataclass(frozen=True, eq=False)
class Module:
    """Identical components share one of these."""

    name: str
    doc: str
    ports: tuple[Variable, ...]
    """`clk` and `rst` come first, if it needs them. A reset is an `if` like any other."""
    outputs: frozenset[Variable]
    constants: tuple[Constant, ...]
    """Those that have names."""
    registers: tuple[Variable, ...]
    """They and the memories take what was last assigned to them once every block has run."""
    memories: tuple[Memory, ...]
    temporaries: tuple[Variable, ...]
    """Logic that only one block reads. The block assigns it first, with immediate effect."""
    wires: tuple[Assign, ...]
    """Logic that always holds, a whole variable each, after those of them that it reads."""
    instances: tuple[Instance, ...]
    clocked: Block
    """Runs on each rising edge of `clk`."""
    clocked_kept: Block
    """Likewise, for the registers that are `kept`."""

    def hierarchy(self) -> list[Module]:
        """This module, and then each one under it, once."""
        children = dict.fromkeys(instance.module for instance in self.instances)
        return list(dict.fromkeys([self, *(m for child in children for m in child.hierarchy())]))


def operands_of(expression: Expression) -> tuple[Expression, ...]:
    match expression:
        case Operation():
            return expression.operands
        case BitRange():
            return (expression.value,)
        case Word():
            return (expression.address,)
    return ()


def variables_in(expressions: Iterable[Expression]) -> Iterator[Variable]:
    for expression in expressions:
        if isinstance(expression, Variable):
            yield expression
        else:
            yield from variables_in(operands_of(expression))


def reads_of(block: Block) -> dict[Variable, None]:
    """The variables that `block` reads: a set, in the order of reading."""
    return {variable: None for statement in block for variable in statement.reads}


def assignments_in(block: Block) -> Iterator[Assign]:
    for statement in block:
        if isinstance(statement, Assign):
            yield statement
        else:
            for arm in statement.arms:
                yield from assignments_in(arm.body)
