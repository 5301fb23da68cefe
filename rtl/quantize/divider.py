"""Long division of two significands, one quotient bit a clock."""

from amaranth.hdl import Cat, Const, Module, Mux
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..logic import Delay, register, wire
from .trimmer import SIGNIFICAND_BITS


class Divider(wiring.Component):
    """`dividend / divisor` to `fraction_bits` places, where the divisor's top bit is set.

    The last place only says whether anything remained, which is all that rounding needs of it.
    """

    fraction_bits = SIGNIFICAND_BITS + 3
    latency = fraction_bits + 1

    def __init__(self) -> None:
        operand = In(SIGNIFICAND_BITS)
        super().__init__(
            {"dividend": operand, "divisor": operand, "quotient": Out(self.fraction_bits + 1)}
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        divisor = Delay(m, self.divisor, "divisor")
        remainder, quotient = Cat(self.dividend, 0), Const(0, 0)
        for step in range(self.fraction_bits):
            difference = wire(m, remainder - divisor[step], f"difference_{step}")
            too_small = difference[-1]
            left = Mux(too_small, remainder[:SIGNIFICAND_BITS], difference[:SIGNIFICAND_BITS])
            remainder = Cat(0, register(m, left, f"remainder_{step}"))
            quotient = register(m, Cat(~too_small, quotient), f"quotient_{step}")
        m.d.comb += self.quotient.eq(register(m, Cat(remainder.any(), quotient), "result"))
        return m
