"""Rounding away an integer's low bits, in place: the `f32(v)` of the formulas."""

from amaranth.hdl import Cat, Module, Mux, ShapeLike, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..pipeline import Stage, advance, new_stage
from .shifter import low_ones

SIGNIFICAND_BITS = 24


class Trimmer(wiring.Component):
    """value = f32(value), or else half-up(value / 2**places) * 2**places.

    Both round the value so that some low bits become zero, and neither shifts it. A float32 has
    24 significant bits, and its ties go to the even neighbour.

    i: the value, and either `to_float32` or its `places`. With neither, it passes unchanged.
    o: the new value, 4 clocks later. It must fit the same width.
    """

    latency = 4

    def __init__(self, width: int, settings: ShapeLike) -> None:
        self.most_dropped = width - 1 - SIGNIFICAND_BITS
        places = range(self.most_dropped + 1)
        super().__init__(
            {
                "i": In(Stage(settings, value=signed(width), to_float32=1, places=places)),
                "o": Out(Stage(settings, value=signed(width))),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        i, o, settings = self.i, self.o, self.i.settings.shape()
        value, mask = i.value.shape(), self.most_dropped

        # First find the bits to drop. For a float32, one goes for each bit of magnitude above the
        # 24th: they are a mask that reaches down from the highest 1 there. It takes two clocks.
        measured = new_stage("measured", settings, value=value, dropped=mask, to_even=1)
        with advance(m, i, measured):
            m.d.sync += [measured.value.eq(i.value), measured.to_even.eq(i.to_float32)]
            with m.If(i.to_float32):
                high = i.value[SIGNIFICAND_BITS:-1]
                excess = Signal(mask)
                m.d.comb += excess.eq(Mux(i.value[-1], ~high, high))
                m.d.sync += measured.dropped.eq(_copy_down(m, excess, (1, 2)))
            with m.Else():
                m.d.sync += measured.dropped.eq(low_ones(i.places))

        masked = new_stage("masked", settings, value=value, dropped=mask, to_even=1)
        with advance(m, measured, masked):
            m.d.sync += [masked.value.eq(measured.value), masked.to_even.eq(measured.to_even)]
            with m.If(measured.to_even):
                m.d.sync += masked.dropped.eq(_copy_down(m, measured.dropped, (4, 8, 16, 32)))
            with m.Else():
                m.d.sync += masked.dropped.eq(measured.dropped)

        decided = new_stage("decided", settings, value=value, dropped=mask, tie_goes_up=1)
        with advance(m, masked, decided):
            m.d.sync += [decided.value.eq(masked.value), decided.dropped.eq(masked.dropped)]
            with m.If(masked.to_even):
                highest_dropped = masked.dropped ^ masked.dropped[1:]
                odd = (masked.value[1 : mask + 1] & highest_dropped) != 0  # the next bit up
                m.d.sync += decided.tie_goes_up.eq(odd)
            with m.Else():
                m.d.sync += decided.tie_goes_up.eq(masked.dropped[0])

        # Adding just under half a step carries anything past a tie up to the next step.
        with advance(m, decided, o):
            nudged = decided.value + decided.dropped[1:] + decided.tie_goes_up
            kept = ~Cat(decided.dropped, 0).as_signed()
            m.d.sync += o.value.eq(nudged & kept)
        return m


def _copy_down(m: Module, bits: Value, distances: tuple[int, ...]) -> Value:
    """`bits`, with each 1 copied down by each of these distances in turn."""
    for distance in distances:
        if distance < len(bits):
            copied = Signal(len(bits), name=f"copied_down_{distance}")
            m.d.comb += copied.eq(bits | bits.shift_right(distance))
            bits = copied
    return bits
