"""Small pieces of logic that every unit uses: registers, delays and selection."""

from collections.abc import Sequence

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data

from ..model.formats import Choice
from .ports import encoding


def wire(m: Module, value: Value, name: str) -> Value:
    """`value`, computed once. Amaranth builds an expression again for each use of it."""
    named = Signal(value.shape(), name=name)
    m.d.comb += named.eq(value)
    return named


def register(m: Module, value: Value, name: str, enable: Value | None = None) -> Value:
    """`value` one clock later. Data needs no reset: a valid bit beside it has one."""
    bits = Value.cast(value)
    held = Signal(bits.shape(), name=name, reset_less=True)
    m.d.sync += held.eq(bits if enable is None else Mux(enable, bits, held))
    return _shaped_like(value, held)


class Delay:
    """A signal's past: `delay[n]` is its value `n` clocks ago. Taps share their registers.

    With `reset_to`, a reset rewrites that past, as control signals need.
    """

    def __init__(self, m: Module, value: Value, name: str, reset_to: int | None = None) -> None:
        self._m, self._name, self._reset_to = m, name, reset_to
        self._value, self._taps = value, [Value.cast(value)]

    def __getitem__(self, clocks: int) -> Value:
        while len(self._taps) <= clocks:
            tap = Signal(
                self._taps[0].shape(),
                name=f"{self._name}_{len(self._taps)}",
                init=self._reset_to or 0,
                reset_less=self._reset_to is None,
            )
            self._m.d.sync += tap.eq(self._taps[-1])
            self._taps.append(tap)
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


def limit(value: Value, low: Value | int, high: Value | int) -> Value:
    return Mux(value < low, low, Mux(value > high, high, value))


def sign_extend(value: Value, width: int) -> Value:
    return Cat(value, value[-1].replicate(width - len(value)))
