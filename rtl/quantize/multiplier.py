"""A wide multiplier, from pieces that each fit an FPGA's 18 x 18 block."""

from amaranth.hdl import Cat, Module, Shape, ShapeLike, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..pipeline import Stage, advance, new_stage, own_copy

_HALF = 16


class Multiplier(wiring.Component):
    """value = a * b, by long multiplication of their 16-bit halves.

    i: a signed or unsigned `a`, and an unsigned `b`, each of 17 to 33 bits.
    o: their exact product, 4 clocks later.
    """

    latency = 4

    def __init__(self, a: Shape, b: Shape, settings: ShapeLike) -> None:
        product = Shape(a.width + b.width, a.signed)
        super().__init__(
            {"i": In(Stage(settings, a=a, b=b)), "o": Out(Stage(settings, value=product))}
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        i, o, settings = self.i, self.o, self.i.settings.shape()

        # Each half meets two blocks, which lie far apart, so each is held twice.
        held = new_stage("held", settings)
        # They load on every clock: a shared enable would pull them away from their blocks.
        a, a_again = (own_copy(m, i.a, name) for name in ("held_a", "held_a_again"))
        b, b_again = (own_copy(m, i.b, name) for name in ("held_b", "held_b_again"))
        with advance(m, i, held):
            pass

        products = {
            "low_low": _low(a) * _low(b),
            "high_high": _high(a) * _high(b),
            "low_high": _low(a_again) * _high(b_again),
            "high_low": _high(a_again) * _low(b_again),
        }
        parts = new_stage("parts", settings, **{name: p.shape() for name, p in products.items()})
        with advance(m, held, parts):
            m.d.sync += [getattr(parts, name).eq(product) for name, product in products.items()]

        # A second register lets the first sit by its block, and this one by the adder. The lowest
        # and the highest part do not overlap, so they need no adder between them.
        crossed = {name: products[name].shape() for name in ("low_high", "high_low")}
        moved = new_stage("moved", settings, ends=o.value.shape(), **crossed)
        with advance(m, parts, moved):
            m.d.sync += moved.ends.eq(Cat(parts.low_low, parts.high_high))
            m.d.sync += [moved.low_high.eq(parts.low_high), moved.high_low.eq(parts.high_low)]

        with advance(m, moved, o):
            upper = moved.ends.shift_right(_HALF) + moved.low_high + moved.high_low
            m.d.sync += o.value.eq(Cat(_low(moved.ends), upper))
        return m


def _low(value: Value) -> Value:
    return value[:_HALF]


def _high(value: Value) -> Value:
    return value.shift_right(_HALF)
