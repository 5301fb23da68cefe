"""Small pieces of logic that every unit uses: registers, delays and selection."""

from collections.abc import Sequence

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data

from ..model.formats import Choice
from .ports import encoding


def wire(m: Module, value: Value, name: str) -> Value:
    """`value`, computed once. Amaranth builds an expression again for each use of it."""
    named = Signal(value.shape(), name=name)
    m.d.comb += named.eq(value)
    return named


def boundary(m: Module, value: Value, name: str) -> Value:
    """A wire that synthesis must keep, so that it cannot trade a short path for fewer LUTs."""
    kept = Signal(value.shape(), name=name, attrs={"keep": 1})
    m.d.comb += kept.eq(value)
    return kept


def register(m: Module, value: Value, name: str, enable: Value | None = None) -> Value:
    """`value` one clock later. Data needs no reset: a valid bit beside it has one."""
    bits = Value.cast(value)
    held = Signal(bits.shape(), name=name, reset_less=True)
    m.d.sync += held.eq(bits if enable is None else Mux(enable, bits, held))
    return _shaped_like(value, held)


def local_copy(m: Module, value: Value, name: str = "") -> Value:
    """A register that synthesis may not merge with its twins, so it can sit by its one reader.

    With no name it takes that of the port that it drives, which saves a simulator a wire.
    """
    copy = Signal(value.shape(), name=name, reset_less=True, attrs={"keep": 1})
    m.d.sync += copy.eq(value)
    return copy


class Delay:
    """A signal's past: `delay[n]` is its value `n` clocks ago. Taps share their registers.

    With `reset_to`, 0 or 1, a reset rewrites that past, as control signals need.
    """

    def __init__(self, m: Module, value: Value, name: str, reset_to: int | None = None) -> None:
        self._m, self._name, self._reset_to = m, name, reset_to
        self._value, self._taps = value, [Value.cast(value)]

    def __getitem__(self, clocks: int) -> Value:
        if (missing := clocks + 1 - len(self._taps)) > 0:
            # One long shift register costs Icarus much less than a register for each clock.
            shape, name = self._taps[0].shape(), f"{self._name}_{clocks}"
            init = -1 if self._reset_to else 0
            line = Signal(
                signed(missing * shape.width),
                name=name,
                init=init,
                reset_less=self._reset_to is None,
            )
            self._m.d.sync += line.eq(Cat(self._taps[-1], line))
            stages = (line.word_select(i, shape.width) for i in range(missing))
            self._taps += [stage.as_signed() if shape.signed else stage for stage in stages]
        return _shaped_like(self._value, self._taps[clocks])


def _shaped_like(original: Value, bits: Value) -> Value:
    # Registers are plain bits, since a simulator would update a wire for each field of a struct.
    return original.shape()(bits) if isinstance(original, data.View) else bits


def select(index: Value, options: Sequence[Value | int]) -> Value:
    """`options[index]`, as a tree of two-way multiplexers, which simulators run fastest."""
    if len(options) == 1:
        return Value.cast(options[0])
    bit = (len(options) - 1).bit_length() - 1
    return Mux(index[bit], select(index, options[1 << bit :]), select(index, options[: 1 << bit]))


def is_mode(field: Value, mode: Choice) -> Value:
    return field == encoding(mode)


def ones_below(count: Value, width: int) -> Value:
    """A mask of `width` bits, of which the lowest `count` are set."""
    most = (1 << len(count)) - 1  # shifting down keeps the numbers narrow, for simulators
    return Cat(Const((1 << most) - 1, most) >> ~count, Const(0, max(0, width - most)))[:width]


def limit(value: Value, low: Value | int, high: Value | int) -> Value:
    return Mux(value < low, low, Mux(value > high, high, value))


def sign_extend(value: Value, width: int) -> Value:
    # Icarus is far quicker to choose between two constants than to copy a bit many times.
    return Cat(value, Mux(value[-1], (1 << width - len(value)) - 1, 0))[:width]
