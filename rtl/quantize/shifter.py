"""Dividing by a power of two, and remembering whether that was exact."""

from amaranth.hdl import Module, Shape, ShapeLike, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..pipeline import Stage, advance, new_stage


def low_ones(count: Value) -> Value:
    """A mask whose lowest `count` bits are set: 2**count - 1, with no subtractor."""
    return ~(-1 << count)


class Shifter(wiring.Component):
    """value = floor(value / 2**places): whole bytes on one clock, and the rest on the next.

    i: the value, and how many `places` to move it down.
    o: the new value, and whether it is `inexact` because a 1 was lost, 2 clocks later.
    """

    latency = 2

    def __init__(self, value: Shape, places: ShapeLike, settings: ShapeLike) -> None:
        super().__init__(
            {
                "i": In(Stage(settings, value=value, places=places)),
                "o": Out(Stage(settings, value=value, inexact=1)),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        i, o = self.i, self.o

        coarse = new_stage(
            "coarse", i.settings.shape(), value=i.value.shape(), places=range(8), inexact=1
        )
        with advance(m, i, coarse):
            whole_bytes = i.places[3:].shift_left(3)
            m.d.sync += [
                coarse.value.eq(i.value >> whole_bytes),
                coarse.inexact.eq((i.value & low_ones(whole_bytes)) != 0),
                coarse.places.eq(i.places[:3]),
            ]

        with advance(m, coarse, o):
            m.d.sync += [
                o.value.eq(coarse.value >> coarse.places),
                o.inexact.eq(coarse.inexact | ((coarse.value[:8] & low_ones(coarse.places)) != 0)),
            ]
        return m
