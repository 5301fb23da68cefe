"""Bringing a rounded number into a code's range."""

from amaranth.hdl import Module, Mux, ShapeLike, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..payloads import OverflowMode
from ..pipeline import Stage, advance, new_stage


class Clamp(wiring.Component):
    """code = value if qmin <= value <= qmax. Otherwise it saturates or wraps, and is flagged.

    i: the value. Of its settings, `bits` and `signed` give the range, and `overflow` the mode.
    o: the `code`, whether it `overflowed`, and the value as it came, 3 clocks later.
    """

    latency = 3

    def __init__(
        self, code_bits: int, width: int | None = None, settings: ShapeLike | None = None
    ) -> None:
        self.code = signed(code_bits + 1)  # holds a signed code or an unsigned one
        value = signed(width or code_bits + 4)
        settings = settings or data.StructLayout(
            {"bits": range(code_bits + 1), "signed": 1, "overflow": OverflowMode}
        )
        super().__init__(
            {
                "i": In(Stage(settings, value=value)),
                "o": Out(Stage(settings, value=value, code=self.code, overflowed=1)),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        i, o = self.i, self.o
        shapes = {"value": i.value.shape(), "qmin": self.code, "qmax": self.code}

        ranged = new_stage("ranged", i.settings.shape(), **shapes)
        with advance(m, i, ranged):
            m.d.sync += ranged.value.eq(i.value)
            with m.Switch(i.settings.bits):
                for bits in range(2, self.code.width):
                    with m.Case(bits):
                        half = 2 ** (bits - 1)
                        m.d.sync += ranged.qmin.eq(Mux(i.settings.signed, -half, 0))
                        m.d.sync += ranged.qmax.eq(Mux(i.settings.signed, half - 1, 2 * half - 1))

        compared = new_stage(
            "compared", i.settings.shape(), **shapes, too_low=1, too_high=1, low_bits=self.code
        )
        with advance(m, ranged, compared):
            value, qmin, qmax = ranged.value, ranged.qmin, ranged.qmax
            m.d.sync += [compared.value.eq(value), compared.qmin.eq(qmin), compared.qmax.eq(qmax)]
            m.d.sync += [compared.too_low.eq(value < qmin), compared.too_high.eq(value > qmax)]
            m.d.sync += compared.low_bits.eq(value & (qmax - qmin))

        with advance(m, compared, o):
            low_bits, qmin, qmax = compared.low_bits, compared.qmin, compared.qmax
            # A signed qmin is ones from the sign bit up, so it finds that bit and extends it.
            wrapped = Mux(low_bits & qmin, low_bits | qmin, low_bits)
            wraps = compared.settings.overflow == OverflowMode.WRAP
            overflows = compared.too_low | compared.too_high
            m.d.sync += [o.value.eq(compared.value), o.overflowed.eq(overflows)]
            with m.If(~overflows):
                m.d.sync += o.code.eq(compared.value)
            with m.Elif(wraps):
                m.d.sync += o.code.eq(wrapped)  # wrap: keep the low bits
            with m.Elif(compared.too_high):
                m.d.sync += o.code.eq(qmax)  # saturate at the top
            with m.Else():
                m.d.sync += o.code.eq(qmin)  # saturate at the bottom
        return m
