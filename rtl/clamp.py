"""Bringing a rounded number into a code's range."""

from amaranth.hdl import Cat, Const, Module, Mux, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from .logic import ones_below, register, wire
from .rounder import rounded_shape


class Clamp(wiring.Component):
    """Saturates or wraps `value` to a code of `bits` bits, and flags it if it did not fit.

    The settings come a clock before their value, to leave time for working out the range.
    """

    latency = 1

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

        value, negative = self.value, self.value[-1]
        beyond_qmax = wire(m, ~Cat(qmax, Const(0, len(value) - len(qmax))), "beyond_qmax")
        qmin = wire(m, Mux(is_signed, beyond_qmax, 0), "qmin")
        size = Mux(negative & is_signed, ~value, value).as_unsigned()
        outside = wire(m, (size & beyond_qmax).any(), "outside")

        sign_bit = Cat(1, qmax) & qmin
        wrapped = (value[: len(qmax)] & qmax) | Mux((value.as_unsigned() & sign_bit).any(), qmin, 0)
        code = Mux(outside & ~wrap, Mux(negative, qmin, qmax), wrapped)
        m.d.comb += [
            self.code.eq(register(m, code[: len(self.code)], "fitted")),
            self.overflowed.eq(register(m, outside, "flag")),
        ]
        return m
