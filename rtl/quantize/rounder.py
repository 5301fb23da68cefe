"""Dividing by a power of two with any of the five roundings, and adding the zero point."""

from amaranth.hdl import Module, ShapeLike, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..payloads import RoundingMode
from ..pipeline import Stage, advance, feed, new_stage
from .shifter import Shifter


class Rounder(wiring.Component):
    """value = round(value / 2**shift) + zero_point, exactly.

    Every rounding is the floor, or one more. Which of the two depends on the fraction that the
    floor left behind, and two bits say enough about that:

        half  rest  the fraction is
         0     0    zero
         0     1    less than a half
         1     0    a half: a tie
         1     1    more than a half

    i: the value and its `shift`. Its settings give the `rounding` and the `zero_point`.
    o: the new value, 4 clocks later. It must fit the same width.
    """

    latency = Shifter.latency + 2

    def __init__(self, width: int, settings: ShapeLike) -> None:
        super().__init__(
            {
                "i": In(Stage(settings, value=signed(width), shift=range(width))),
                "o": Out(Stage(settings, value=signed(width))),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        i, o, settings = self.i, self.o, self.i.settings.shape()

        # Counting in halves keeps the fraction's first bit.
        doubled = i.value.shift_left(1)
        shifter = Shifter(doubled.shape(), i.shift.shape(), settings)
        halves = feed(m, "shifter", shifter, i, value=doubled, places=i.shift)
        floor, half, rest = halves.value.shift_right(1), halves.value[0], halves.inexact
        negative, odd = floor[-1], floor[0]

        decided = new_stage("decided", settings, floor=floor.shape(), up=1)
        with advance(m, halves, decided):
            m.d.sync += decided.floor.eq(floor)
            with m.Switch(halves.settings.rounding):
                with m.Case(RoundingMode.TOWARD_ZERO):
                    m.d.sync += decided.up.eq(negative & (half | rest))
                with m.Case(RoundingMode.HALF_UP):
                    m.d.sync += decided.up.eq(half)
                with m.Case(RoundingMode.HALF_AWAY):
                    m.d.sync += decided.up.eq(half & (rest | ~negative))
                with m.Case(RoundingMode.HALF_EVEN):
                    m.d.sync += decided.up.eq(half & (rest | odd))
                with m.Default():  # FLOOR, and the numbers that are no rounding at all
                    m.d.sync += decided.up.eq(0)

        with advance(m, decided, o):
            m.d.sync += o.value.eq(decided.floor + (decided.settings.zero_point + decided.up))
        return m
