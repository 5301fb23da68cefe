"""The variables of one module."""

from collections.abc import Iterable

from .description import BitRange, Block, Constant, Expression, Variable
from .expressions import constant, cut, join
from .layouts import StructField
from .names import Names, snake_case
from .survey import Net, Usage


class Scope:
    def __init__(self) -> None:
        self.names = Names()
        self.variables: dict[Net, Variable] = {}
        self.fields: dict[Variable, StructField] = {}
        self.logic: dict[Variable, Block] = {}
        """The statements that give each combinational variable its value."""
        self.plumbing: set[Variable] = set()
        """Variables with no name from the designer, which are better left out than declared."""
        self.driven_pins: set[Variable] = set()
        """The wires from the outputs of instances."""
        self._constants: dict[tuple[tuple[tuple[int, str], ...], int, int], Constant] = {}

    def declare(self, net: Net, *words: str, attributes: bool = True) -> Variable:
        """The variable for `net`. The first words that it is given are its name."""
        if net not in self.variables:
            signal, field = net.usage.signal, net.field
            name = self.names.claim(*words, *field.path)
            marks = signal.attrs if attributes else {}
            variable = Variable(
                name, field.width, field.signed, _init(net).value, (*marks.items(),)
            )
            self.variables[net], self.fields[variable] = variable, field
        return self.variables[net]

    def temporary(self, words: Iterable[str], width: int, signed: bool) -> Variable:
        return Variable(self.names.claim(*words), width, signed)

    def value(self, net: Net) -> Expression:
        """A net that nothing drives stays at its initial value."""
        return self.variables.get(net) or _init(net)

    def read(self, usage: Usage) -> Expression:
        return join(map(self.value, usage.nets))

    def field_of(self, value: Expression) -> tuple[Variable, StructField] | None:
        """The variable that `value` is some bits of, and the smallest field that has them."""
        whole, start = (value.value, value.start) if isinstance(value, BitRange) else (value, 0)
        if not isinstance(whole, Variable) or whole not in self.fields:
            return None
        return whole, self.fields[whole].around(self.fields[whole].start + start, value.width)

    def field_value(self, variable: Variable, field: StructField) -> Expression:
        return cut(variable, field.start - self.fields[variable].start, field.width)

    def named(self, value: Constant, holder: Expression) -> Constant:
        """`value`, with the name that it has as a value of `holder`, if any."""
        _, field = self.field_of(holder) or (None, None)
        if not (field and field.width == value.width and value.value in dict(field.values)):
            return value
        if (key := (field.values, value.value, value.width)) not in self._constants:
            name = self.names.claim(snake_case(dict(field.values)[value.value]).upper())
            self._constants[key] = Constant(value.value, value.width, name)
        return self._constants[key]

    def constants(self) -> tuple[Constant, ...]:
        """Those that `named` has given, with each enumeration's together."""
        return tuple(self._constants[key] for key in sorted(self._constants))


def _init(net: Net) -> Constant:
    return constant(net.usage.signal.init >> net.field.start, net.field.width)
