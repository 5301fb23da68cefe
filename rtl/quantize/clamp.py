"""Bringing a rounded number into a code's range."""

from amaranth.hdl import Cat, Const, Module, Mux, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..logic import Delay, ones_below, register, wire
from .rounder import rounded_shape


class Clamp(wiring.Component):
    """Saturates or wraps `value` to a code of `bits` bits, and flags it if it did not fit.

    The settings come a clock before their value, to leave time for working out the range.
    """

    latency = 2

    def __init__(self, code_bits: int) -> None:
        self.code_bits = code_bits
        super().__init__(
            {
                "bits": In(range(code_bits + 1)),
                "signed": In(1),
                "wrap": In(1),
                "value": In(rounded_shape(code_bits)),
                "code": Out(signed(code_bits + 1)),
                "overflowed": Out(1),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        ones = wire(m, ones_below(self.bits, self.code_bits), "ones")
        qmax = register(m, Mux(self.signed, ones[1:], ones), "qmax")
        is_signed = register(m, self.signed, "is_signed")
        wrap = register(m, self.wrap, "wraps")

        beyond_qmax = wire(m, ~Cat(qmax, Const(0, len(self.value) - len(qmax))), "beyond_qmax")
        size = Mux(self.value[-1] & is_signed, ~self.value, self.value).as_unsigned()
        outside = Delay(m, (size & beyond_qmax).any(), "outside")
        qmin = wire(m, Mux(is_signed, beyond_qmax[: len(self.code)], 0), "qmin")
        sign = (self.value[: len(qmin)] & Cat(1, qmax) & qmin).any()

        # Either way the code is some low bits under some copies of a sign.
        negative = register(m, self.value[-1], "negative")
        saturate = wire(m, outside[1] & register(m, ~wrap, "saturates"), "saturate")
        low = Mux(saturate, Mux(negative, 0, -1), register(m, self.value[: len(qmax)], "low"))
        fill = Mux(saturate, negative, register(m, sign, "sign"))
        mask, top = register(m, qmax, "mask"), register(m, qmin, "top")
        code = (low[: len(mask)] & mask) | Mux(fill, top, 0)
        m.d.comb += [self.code.eq(register(m, code, "fitted")), self.overflowed.eq(outside[2])]
        return m
