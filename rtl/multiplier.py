"""A wide multiplier, from pieces that each fit an FPGA's 18 x 18 block."""

from amaranth.hdl import Cat, Module, Shape
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from .logic import Delay, register

_HALF = 16


class Multiplier(wiring.Component):
    """`a * b`, for a signed or unsigned `a` and an unsigned `b`, each of 17 to 33 bits."""

    latency = 3

    def __init__(self, a: Shape, b: Shape) -> None:
        product = Shape(a.width + b.width, a.signed)
        super().__init__({"a": In(a), "b": In(b), "product": Out(product)})

    def elaborate(self, platform: None) -> Module:
        m = Module()
        a_low, a_high, b_low, b_high = (
            self.a[:_HALF],
            self.a[_HALF:],
            self.b[:_HALF],
            self.b[_HALF:],
        )
        if self.a.shape().signed:
            a_high = a_high.as_signed()
        # The low and the high product do not overlap, so they need no adder between them.
        ends = Delay(m, Cat(a_low * b_low, a_high * b_high), "ends")[2]
        crossed = register(m, a_low * b_high, "low_high") + register(m, a_high * b_low, "high_low")
        total = ends[_HALF:].as_signed() + register(m, crossed, "crossed")
        m.d.comb += self.product.eq(register(m, Cat(ends[:_HALF], total), "total"))
        return m
