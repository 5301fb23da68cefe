"""A wide multiplier, from pieces that each fit an FPGA's 18 x 18 block."""

from amaranth.hdl import Cat, Module, Shape, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..logic import Delay, local_copy, register

_HALF = 16


class Multiplier(wiring.Component):
    """`a * b`, for a signed or unsigned `a` and an unsigned `b`, each of 17 to 33 bits."""

    latency = 4

    def __init__(self, a: Shape, b: Shape) -> None:
        product = Shape(a.width + b.width, a.signed)
        super().__init__({"a": In(a), "b": In(b), "product": Out(product)})

    def elaborate(self, platform: None) -> Module:
        m = Module()
        # Each block gets its own copy of the halves that it multiplies.
        a, a_again = (local_copy(m, self.a, name) for name in ("a_for_ends", "a_for_crossed"))
        b, b_again = (local_copy(m, self.b, name) for name in ("b_for_ends", "b_for_crossed"))
        low_high = register(m, a_again[:_HALF] * _high(b_again), "low_high")
        crossed = low_high + register(m, _high(a_again) * b_again[:_HALF], "high_low")
        # The low and the high product do not overlap, so they need no adder between them.
        ends = Delay(m, Cat(a[:_HALF] * b[:_HALF], _high(a) * _high(b)), "ends")[2]
        total = ends[_HALF:].as_signed() + register(m, crossed, "crossed")
        m.d.comb += self.product.eq(register(m, Cat(ends[:_HALF], total), "total"))
        return m


def _high(value: Value) -> Value:
    return value[_HALF:].as_signed() if value.shape().signed else value[_HALF:]
