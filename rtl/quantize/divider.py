"""Long division of two significands, one quotient bit a clock."""

from amaranth.hdl import Cat, Module, ShapeLike, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..pipeline import Stage, advance, feed
from .trimmer import SIGNIFICAND_BITS

# Enough places to round to a float32 at 0.25 and above. Below that, only the sign matters.
FRACTION_BITS = SIGNIFICAND_BITS + 3


class DivisionStep(wiring.Component):
    """One line of a long division: subtract the divisor if it goes, and bring down a zero.

    i: the `remainder`, which is less than twice the `divisor`, and the `quotient` so far.
    o: the same a clock later, with one more bit in the quotient.
    """

    def __init__(self, settings: ShapeLike) -> None:
        division = Stage(
            settings,
            remainder=SIGNIFICAND_BITS + 1,
            divisor=SIGNIFICAND_BITS,
            quotient=FRACTION_BITS,
        )
        super().__init__({"i": In(division), "o": Out(division)})

    def elaborate(self, platform: None) -> Module:
        m = Module()
        i, o = self.i, self.o
        difference = Signal(signed(len(i.remainder) + 1))
        with advance(m, i, o):
            m.d.comb += difference.eq(i.remainder - i.divisor)
            m.d.sync += o.divisor.eq(i.divisor)
            with m.If(difference < 0):
                m.d.sync += [o.remainder.eq(Cat(0, i.remainder)), o.quotient.eq(Cat(0, i.quotient))]
            with m.Else():
                m.d.sync += [o.remainder.eq(Cat(0, difference)), o.quotient.eq(Cat(1, i.quotient))]
        return m


class Divider(wiring.Component):
    """quotient = dividend / divisor, in fixed point with 27 places.

    The last place only says whether anything remained, which is all that rounding needs of it.

    i: two 24-bit significands. The divisor's top bit must be set.
    o: their quotient, 28 clocks later.
    """

    latency = FRACTION_BITS + 1

    def __init__(self, settings: ShapeLike) -> None:
        super().__init__(
            {
                "i": In(Stage(settings, dividend=SIGNIFICAND_BITS, divisor=SIGNIFICAND_BITS)),
                "o": Out(Stage(settings, quotient=FRACTION_BITS + 1)),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        i, o, settings = self.i, self.o, self.i.settings.shape()
        division = feed(m, "step_0", DivisionStep(settings), i, remainder=i.dividend, quotient=0)
        for place in range(1, FRACTION_BITS):
            division = feed(m, f"step_{place}", DivisionStep(settings), division)
        with advance(m, division, o):
            m.d.sync += o.quotient.eq(Cat(division.remainder != 0, division.quotient))
        return m
