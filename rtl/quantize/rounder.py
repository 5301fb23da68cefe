"""Dividing by a power of two with any of the five roundings."""

from amaranth.hdl import Cat, Const, Module, Mux, Shape, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...model.formats import Rounding
from ..logic import Delay, ones_below, register, select, wire

_GROUP = 24  # as many bits as there is time to OR in the first stage
_FINE = 3  # the low bits of the shift, which are left for the second stage


def rounded_shape(code_bits: int) -> Shape:
    return signed(code_bits + 4)


class Rounder(wiring.Component):
    """`round(value / 2**shift) + offset`, as narrow as a `Clamp` can use it.

    The result is exact unless it is beyond every code of `code_bits` bits. Then it is another
    number that is beyond them on the same side, with the same low `code_bits` bits.
    """

    latency = 3

    def __init__(self, width: int, code_bits: int) -> None:
        self.kept = code_bits + 1
        super().__init__(
            {
                "value": In(signed(width)),
                "shift": In(range(width)),
                "rounding": In(range(len(Rounding))),
                "offset": In(signed(code_bits + 1)),
                "rounded": Out(rounded_shape(code_bits)),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        # Shift coarsely, then finely, down to the bit worth one half and the bits to keep.
        halves, start = Cat(0, self.value).as_signed(), Cat(Const(0, _FINE), self.shift[_FINE:])
        window, below, above = _window(m, halves, start, self.kept + (1 << _FINE))
        coarse = register(m, Cat(window, halves[-1]).as_signed(), "coarse")
        below, above = (
            register(m, _any_of_each(m, below), "below"),
            register(m, _any_of_each(m, above), "above"),
        )
        start = register(m, self.shift[:_FINE], "fine")

        window, fine_below, fine_above = _window(m, coarse, start, self.kept + 1)
        negative, far = coarse[-1], above.any() | fine_above.any()
        floor = register(m, Cat(window[1:], far ^ negative, negative), "floor")
        half, rest = (
            register(m, window[0], "half"),
            register(m, below.any() | fine_below.any(), "rest"),
        )

        goes_up = {
            Rounding.FLOOR: Const(0),
            Rounding.TOWARD_ZERO: floor[-1] & (half | rest),
            Rounding.HALF_UP: half,
            Rounding.HALF_AWAY: half & (rest | ~floor[-1]),
            Rounding.HALF_EVEN: half & (rest | floor[0]),
        }
        up = select(Delay(m, self.rounding, "rounding")[2], [goes_up[mode] for mode in Rounding])
        offset = Delay(m, self.offset, "offset")[2]
        total = Cat(1, floor).as_signed() + Cat(up, offset).as_signed()
        m.d.comb += self.rounded.eq(register(m, total[1:], "total"))
        return m


def _window(m: Module, value: Value, start: Value, width: int) -> tuple[Value, Value, Value]:
    """`width` bits of `value` from bit `start` up, and two masks of the others.

    They are the bits below the window that are set, and those above it that are not the sign.
    """
    before = wire(m, ones_below(start, min(len(value), 1 << len(start))), "before")
    below = value[: len(before)] & before
    high = value[width:-1]
    above = Mux(value[-1], ~high, high) & ~Cat(before, Const(0, len(high)))[: len(high)]
    return wire(m, (value >> start)[:width], "window"), below, above


def _any_of_each(m: Module, bits: Value) -> Value:
    bits = wire(m, bits, "outside")
    return Cat(bits[start : start + _GROUP].any() for start in range(0, len(bits), _GROUP))
