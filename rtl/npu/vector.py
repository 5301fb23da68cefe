"""The sums that need no array: those of ADD and of the pools."""

from amaranth.hdl import Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...model.formats import INT32, MULTIPLIER_BITS
from ..array.cell import OPERAND
from ..pipeline import Stage, advance, new_stage, own_copy
from .commands import ADD_SPARE_BITS

_INT32 = signed(INT32.bits)
_DROPPED = MULTIPLIER_BITS - ADD_SPARE_BITS
_HALF = 16  # each part of the product fits an FPGA's multiplier
_SCALED = signed(OPERAND.width + ADD_SPARE_BITS + 1)

Combining = data.StructLayout({"shift": 5, "subtract": 1, "maximum": 1, "last": 1})


class VectorLane(wiring.Component):
    """result = the sum, or the largest, of round(round(x * m / 2**11) / 2**shift).

    That is the `double` method on `x << 20`: it rounds half-up, and then half-away. A pool has
    m = 2**11 and no shift, which leave x as it is.

    i: a code less its zero point. The largest is of terms that are not negative.
    result: that of the tile which ended with `last`, from `latency` clocks after it.
    """

    latency = 7

    def __init__(self) -> None:
        term = Stage(Combining, x=OPERAND, multiplier=MULTIPLIER_BITS)
        super().__init__({"i": In(term), "result": Out(_INT32)})

    def elaborate(self, platform: None) -> Module:
        m = Module()
        i = self.i
        # As in the array, each multiplier has a register of its own before it, and two after.
        held = new_stage("held", Combining)
        x, x_again = own_copy(m, i.x, "held_x"), own_copy(m, i.x, "held_x_again")
        multiplier = own_copy(m, i.multiplier, "held_multiplier")
        with advance(m, i, held):
            pass

        part = signed(OPERAND.width + _HALF)
        parts = new_stage("parts", Combining, low=part, high=part)
        with advance(m, held, parts):
            m.d.sync += parts.low.eq(x * multiplier[:_HALF])
            m.d.sync += parts.high.eq(x_again * multiplier[_HALF:])

        moved = new_stage("moved", Combining, low=part, high=part)
        with advance(m, parts, moved):
            m.d.sync += [moved.low.eq(parts.low), moved.high.eq(parts.high)]

        # x * m = high * 2**16 + low, so all the bits that are rounded away are in `low`.
        scaled = new_stage("scaled", Combining, value=_SCALED, under_half=MULTIPLIER_BITS)
        with advance(m, moved, scaled):
            floor = (moved.high << _HALF - _DROPPED) + (moved.low >> _DROPPED)
            m.d.sync += scaled.value.eq(floor + moved.low[_DROPPED - 1])
            m.d.sync += scaled.under_half.eq(~(-1 << moved.settings.shift) >> 1)

        nudged = new_stage("nudged", Combining, value=_INT32)
        with advance(m, scaled, nudged):
            tie_goes_up = (scaled.value >= 0) & (scaled.settings.shift != 0)
            m.d.sync += nudged.value.eq(scaled.value + scaled.under_half + tie_goes_up)

        term = new_stage("term", Combining, value=_SCALED)
        with advance(m, nudged, term):
            m.d.sync += term.value.eq(nudged.value >> nudged.settings.shift)

        so_far = Signal(_INT32)
        combined = Signal(_INT32)
        with m.If(term.valid):
            with m.If(term.settings.maximum):
                code, best = term.value[:8], so_far[:8]
                m.d.comb += combined.eq(Mux(code > best, code, best))
            with m.Elif(term.settings.subtract):
                m.d.comb += combined.eq(so_far - term.value)
            with m.Else():
                m.d.comb += combined.eq(so_far + term.value)
            with m.If(term.settings.last):
                m.d.sync += [self.result.eq(combined), so_far.eq(0)]
            with m.Else():
                m.d.sync += so_far.eq(combined)
        return m
