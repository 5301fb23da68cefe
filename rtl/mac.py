"""One cell of the array: a multiplier, and an accumulator that saturates or wraps."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..model.formats import Format
from .logic import register, wire

# An 8-bit code less an 8-bit zero point, and the product of two.
OPERAND = signed(9)
PRODUCT = signed(17)


def add_and_fit(m: Module, acc: Value, term: Value, saturate: Value) -> tuple[Value, Value]:
    """`acc + term` in the width of `acc`, and whether the exact sum did not fit."""
    format, exact = Format(len(acc)), wire(m, acc + term, "exact")
    negative, top = exact[-1], exact[format.bits - 1 : -1]
    overflow = top ^ negative if len(top) == 1 else Mux(negative, ~top.all(), top.any())
    overflow = wire(m, overflow, "overflow")
    limit = Mux(negative, -format.qmin, format.qmax)
    return wire(m, Mux(overflow & saturate, limit, exact[: format.bits]), "total"), overflow


class MacCell(wiring.Component):
    """Adds `x * w` to its accumulator on every clock. An idle clock multiplies by zero.

    `saturate` and `last` follow their operands by a clock, as the product does. On `last` the
    sum moves to `result`, to be read while the next one builds up from zero.
    """

    latency = 2

    def __init__(self, acc_bits: int) -> None:
        super().__init__(
            {
                "x": In(OPERAND),
                "w": In(OPERAND),
                "saturate": In(1),
                "last": In(1),
                "result": Out(acc_bits + 1),  # the sum, under a flag: did any addition overflow?
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        product = register(m, (self.x * self.w)[: PRODUCT.width].as_signed(), "product")
        acc = Signal(signed(len(self.result) - 1), reset_less=True)
        overflowed = Signal(reset_less=True)

        total, overflow = add_and_fit(m, acc, product, self.saturate)
        flag = wire(m, overflowed | overflow, "flag")
        m.d.sync += [acc.eq(Mux(self.last, 0, total)), overflowed.eq(Mux(self.last, 0, flag))]
        m.d.comb += self.result.eq(register(m, Cat(total, flag), "held", enable=self.last))
        return m
