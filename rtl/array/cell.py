"""One cell of the array: a multiplier, and an accumulator that saturates or wraps."""

from amaranth.hdl import Module, Shape, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

OPERAND = signed(9)  # an 8-bit code less an 8-bit zero point


def fit(m: Module, total: Value, fitted: Signal, saturate: Value, overflowed: Value) -> Value:
    """Bring the exact `total` into the narrower `fitted`.

    Whether it did not fit is returned, and sets the register `overflowed`.
    """
    bits = len(fitted)
    qmin, qmax = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
    # Against a power of two, a comparison needs only the top bits.
    too_high, too_low = total >= qmax + 1, total < qmin

    with m.If(too_high | too_low):
        m.d.sync += overflowed.eq(1)
        with m.If(~saturate):
            m.d.comb += fitted.eq(total[:bits])  # wrap: keep the low bits
        with m.Elif(too_high):
            m.d.comb += fitted.eq(qmax)  # saturate at the top
        with m.Else():
            m.d.comb += fitted.eq(qmin)  # saturate at the bottom
    with m.Else():
        m.d.comb += fitted.eq(total)
    return too_high | too_low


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
        multiplied = Signal((x_held * w_held).shape(), reset_less=True)
        product = Signal(multiplied.shape(), reset_less=True)
        m.d.sync += [
            x_held.eq(self.x),
            w_held.eq(self.w),
            multiplied.eq(x_held * w_held),
            product.eq(multiplied),
        ]

        acc = Signal(self.result.shape(), reset_less=True)
        overflowed = Signal(reset_less=True)
        total = Signal((acc + product).shape())  # wide enough to be exact
        fitted = Signal(acc.shape())
        m.d.comb += total.eq(acc + product)
        overflows = fit(m, total, fitted, self.saturate, overflowed)

        with m.If(self.last):
            m.d.sync += [self.result.eq(fitted), self.result_overflowed.eq(overflowed | overflows)]
            m.d.sync += [acc.eq(0), overflowed.eq(0)]
        with m.Else():
            m.d.sync += acc.eq(fitted)
        return m
