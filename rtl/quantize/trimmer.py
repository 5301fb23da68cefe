"""Rounding away an integer's low bits, in place."""

from amaranth.hdl import Cat, Module, Mux, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..logic import Delay, boundary, register, wire

SIGNIFICAND_BITS = 24
_STEPS_IN_A_CLOCK = 3


def trim_latency(width: int) -> int:
    return 3 if width - 1 - SIGNIFICAND_BITS <= 1 << _STEPS_IN_A_CLOCK else 4


class Trimmer(wiring.Component):
    """Rounds `value` so that its low bits become zero, without shifting it.

    With `to_float32`, to 24 significant bits, ties to even: the nearest float32. Otherwise, to
    clear the low bits set in `drop`, ties up. `value` must have room to round up.
    """

    def __init__(self, width: int) -> None:
        self.latency = trim_latency(width)
        super().__init__(
            {
                "value": In(signed(width)),
                "to_float32": In(1),
                "drop": In(width - 1 - SIGNIFICAND_BITS),
                "trimmed": Out(signed(width)),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        span, early = len(self.drop), self.latency - 3
        value = Delay(m, Delay(m, self.value, "early")[early], "value")

        # There is one bit to drop for each bit of magnitude above the 24th.
        high = wire(m, Mux(self.to_float32, self.value[SIGNIFICAND_BITS:], 0), "high")
        excess = Mux(high[-1], ~high[:-1], high[:-1])
        # Smear its top one downward, over two clocks if it is wide.
        for step in range((span - 1).bit_length()):
            hold = {0: boundary, _STEPS_IN_A_CLOCK: register}.get(step, wire)
            excess = hold(m, excess, f"excess_{step}")
            excess |= excess[1 << step :]
        mask = Delay(m, excess | Delay(m, self.drop, "drop")[early], "mask")

        to_even = Delay(m, self.to_float32, "to_even")[early + 1]
        lowest_kept = Cat(0, mask[1]) & ~Cat(mask[1], 0)
        odd = (Mux(to_even, value[1][: span + 1], 0) & lowest_kept).any()
        tie_goes_up = register(m, mask[1][0] & (odd | ~to_even), "tie_goes_up")

        # Just under half a step, and a carry in through an extra low bit that may complete it.
        nudged = wire(m, Cat(1, value[2]) + Cat(tie_goes_up, mask[2][1:]), "nudged")[1:-1]
        trimmed = Cat(nudged[:span] & ~mask[2], nudged[span:])
        m.d.comb += self.trimmed.eq(register(m, trimmed, "result"))
        return m
