"""One cell of the array: a multiplier, and an accumulator that saturates or wraps."""

from amaranth.hdl import Module, Shape, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

OPERAND = signed(9)  # an 8-bit code less an 8-bit zero point


def fit(m: Module, total: Value, bits: int, saturate: Value, acc: Value, overflowed: Value) -> None:
    """Load `acc` with the exact `total`, brought into `bits` bits. Flag it if it did not fit."""
    qmin, qmax = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
    # Against a power of two, a comparison needs only the top bits.
    too_high, too_low = total >= qmax + 1, total < qmin
    low_bits = total[:bits].as_signed()

    with m.If(too_high | too_low):
        m.d.sync += overflowed.eq(1)
        with m.If(~saturate):
            m.d.sync += acc.eq(low_bits)  # wrap: keep the low bits
        with m.Elif(too_high):
            m.d.sync += acc.eq(qmax)  # saturate at the top
        with m.Else():
            m.d.sync += acc.eq(qmin)  # saturate at the bottom
    with m.Else():
        m.d.sync += acc.eq(low_bits)  # it fits, so they are all of it


class MacCell(wiring.Component):
    """acc = acc + x * w on every clock, saturated or wrapped to the accumulator's width.

    x, w: the operands. An idle clock multiplies by zero.
    saturate, last: these come 3 clocks after their operands, beside the product.
    result, result_overflowed: a clock after `last`, the finished sum, and whether any of its
        additions overflowed. They stay while the next sum builds up.
    """

    lag = 3
    latency = lag + 1

    def __init__(self, acc_bits: int, operand: Shape = OPERAND) -> None:
        super().__init__(
            {
                "x": In(operand),
                "w": In(operand),
                "saturate": In(1),
                "last": In(1),
                "result": Out(signed(acc_bits)),
                "result_overflowed": Out(1),
            }
        )
        # `last` clears a cell, so that none of its registers needs a reset.
        self.result = Signal(signed(acc_bits), reset_less=True)
        self.result_overflowed = Signal(reset_less=True)

    def elaborate(self, platform: None) -> Module:
        m = Module()
        # An FPGA's multipliers lie far apart, so each has registers of its own on both sides.
        # `keep` stops synthesis from sharing them between cells.
        x_held = Signal(self.x.shape(), reset_less=True, attrs={"keep": 1})
        w_held = Signal(self.w.shape(), reset_less=True, attrs={"keep": 1})
        # A simulator adds fastest when both sides are as wide. Synthesis drops the spare bits.
        bits = len(self.result)
        multiplied = Signal(signed(max(bits, len(x_held * w_held))), reset_less=True)
        product = Signal(multiplied.shape(), reset_less=True)
        m.d.sync += [
            x_held.eq(self.x),
            w_held.eq(self.w),
            multiplied.eq(x_held * w_held),
            product.eq(multiplied),
        ]

        acc = Signal(signed(bits), reset_less=True)
        overflowed = Signal(reset_less=True)
        total = Signal((acc + product).shape())  # wide enough to be exact
        m.d.comb += total.eq(acc + product)
        with m.If(self.last):
            m.d.sync += [acc.eq(0), overflowed.eq(0), self.result_overflowed.eq(overflowed)]
            fit(m, total, bits, self.saturate, self.result, self.result_overflowed)
        with m.Else():
            fit(m, total, bits, self.saturate, acc, overflowed)
        return m
