"""From floating point to fixed point."""

from amaranth.hdl import Module, Mux, Shape, ShapeLike, signed, unsigned
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...model.formats import INT32
from ..pipeline import Stage, advance, feed, new_stage
from .divider import FRACTION_BITS
from .shifter import Shifter

EXPONENT = signed(10)
# The magnitude that stands for 2**32 and for everything above it.
HUGE = 1 << FRACTION_BITS + INT32.bits
MAGNITUDE = unsigned(HUGE.bit_length())

_UNDERFLOW = -150  # up to 2**_UNDERFLOW, the nearest float32 is zero
_FARTHEST_UP = INT32.bits  # moved this far up, a significand of 1 or more is HUGE


class Aligner(wiring.Component):
    """magnitude = significand * 2**exponent, where both have 27 places after the point.

    The magnitude is exact but for its two ends. Its lowest bit is set if any 1 fell below it,
    and it stops at 2**32. What would underflow as a float32 becomes zero.

    i: a `significand` and its `exponent`. Above an exponent of 32, it must be 0 or at least 1.
    o: the magnitude, 6 clocks later.
    """

    latency = Shifter.latency + 4

    def __init__(self, significand: Shape, settings: ShapeLike) -> None:
        super().__init__(
            {
                "i": In(Stage(settings, significand=significand, exponent=EXPONENT)),
                "o": Out(Stage(settings, magnitude=MAGNITUDE)),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        i, o, settings = self.i, self.o, self.i.settings.shape()
        significand, width = i.significand.shape(), len(i.significand)
        places = range(width + _FARTHEST_UP + 1)

        # The significand starts as far up as it can go, and moves `down`.
        # It underflows if it is at most 2**`tiny_bit`.
        measured = new_stage(
            "measured", settings, significand=significand, down=EXPONENT, tiny_bit=EXPONENT
        )
        with advance(m, i, measured):
            m.d.sync += [
                measured.significand.eq(i.significand),
                measured.down.eq(_FARTHEST_UP - i.exponent),
                measured.tiny_bit.eq(FRACTION_BITS + _UNDERFLOW - i.exponent),
            ]

        limited = new_stage(
            "limited", settings, significand=significand, down=places, tiny=width + 1
        )
        with advance(m, measured, limited):
            m.d.sync += limited.significand.eq(measured.significand)
            with m.If(measured.down < 0):
                m.d.sync += limited.down.eq(0)
            with m.Elif(measured.down > places[-1]):
                m.d.sync += limited.down.eq(places[-1])
            with m.Else():
                m.d.sync += limited.down.eq(measured.down)
            with m.If(measured.tiny_bit < 0):
                m.d.sync += limited.tiny.eq(0)
            with m.Elif(measured.tiny_bit > width):
                m.d.sync += limited.tiny.eq(1 << width)
            with m.Else():
                m.d.sync += limited.tiny.eq(1 << measured.tiny_bit[: width.bit_length()])

        checked = new_stage("checked", settings, significand=significand, down=places, underflows=1)
        with advance(m, limited, checked):
            m.d.sync += [
                checked.significand.eq(limited.significand),
                checked.down.eq(limited.down),
                checked.underflows.eq(limited.significand <= limited.tiny),
            ]

        raised = Mux(checked.underflows, 0, checked.significand).shift_left(_FARTHEST_UP)
        shifter = Shifter(raised.shape(), places, settings)
        moved = feed(m, "shifter", shifter, checked, value=raised, places=checked.down)

        with advance(m, moved, o):
            with m.If(moved.value >= HUGE):
                m.d.sync += o.magnitude.eq(HUGE)
            with m.Else():
                m.d.sync += o.magnitude.eq(moved.value | moved.inexact)
        return m
