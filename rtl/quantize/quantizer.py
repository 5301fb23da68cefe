"""The quantize/clamp unit: divide, round, add Z, clamp."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Value, signed, unsigned
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...model.formats import INT32
from ..payloads import OverflowMode, QuantizeMode, layout_of, pick
from ..pipeline import Stage, advance, feed, new_stage
from ..ports import Build, quantizer_settings
from .aligner import EXPONENT, MAGNITUDE, Aligner
from .clamp import Clamp
from .divider import FRACTION_BITS, Divider
from .multiplier import Multiplier
from .rounder import Rounder
from .trimmer import SIGNIFICAND_BITS, Trimmer

_POINT = SIGNIFICAND_BITS - 1  # a significand has this many places after its point
FLOAT32 = data.StructLayout({"fraction": _POINT, "exponent": 8, "negative": 1})
_BIAS = 127  # the exponent field of 1.0
_ONE = 1 << _POINT  # and its significand
_NOT_FINITE = 255  # the exponent field of the infinities and of NaN

_REAL = signed(MAGNITUDE.width + 2)  # fixed point, with room for the sign and for Z
_LIMITED = signed(INT32.bits + FRACTION_BITS)


class Quantizer(wiring.Component):
    """y = clamp(round(f32(r / S)) + Z), or the same with r * R, or clamp(round(f32(r * R + Z))).

    All three are r / divisor * multiplier, where one of the two is 1. The exact result becomes
    fixed point, and is only then rounded to a float32.

    i: the float32 `r`, and its `factor`, which is S or R without a sign bit.
    o: the code `y`, and whether it `overflowed` or came from NaN, 54 clocks later.
    """

    _STEPS = (Divider, Multiplier, Aligner, Trimmer, Rounder, Clamp)
    latency = 5 + sum(step.latency for step in _STEPS)

    def __init__(self, build: Build) -> None:
        self.code_bits, fields = build.code_bits, quantizer_settings(build)
        self.settings = layout_of(fields, negative=1, nan=1)
        super().__init__(
            {
                "i": In(Stage(layout_of(fields), r=FLOAT32, factor=FLOAT32.size - 1)),
                "o": Out(Stage(None, y=signed(INT32.bits), overflowed=1)),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        settings = self.settings
        scaled = self._scale(m, self._operands(m))
        exact = self._add_sign_and_early_zero_point(m, scaled)
        trimmer = Trimmer(_REAL.width, settings)
        real = feed(m, "trimmer", trimmer, exact, to_float32=1, places=0)
        limited = self._limit_to_int32(m, real)
        rounded = feed(
            m, "rounder", Rounder(_LIMITED.width, settings), limited, shift=FRACTION_BITS
        )
        clamp = Clamp(self.code_bits, INT32.bits + 1, settings)
        clamped = feed(m, "clamp", clamp, rounded)
        m.d.comb += [
            self.o.valid.eq(clamped.valid),
            self.o.y.eq(clamped.code),
            self.o.overflowed.eq(clamped.overflowed),
        ]
        return m

    def _operands(self, m: Module) -> Any:
        """The stage with the significands of r, the divisor and the multiplier, and an exponent."""
        i, r, factor = self.i, self.i.r, FLOAT32(Cat(self.i.factor, 0))
        decoded = new_stage(
            "decoded",
            self.settings,
            r=SIGNIFICAND_BITS,
            r_exponent=8,
            factor=SIGNIFICAND_BITS,
            factor_exponent=8,
        )
        nan = (r.exponent == _NOT_FINITE) & (r.fraction != 0)
        with advance(m, i, decoded, Cat(i.settings, r.negative, nan)):
            _decode(m, r, decoded.r, decoded.r_exponent)
            _decode(m, factor, decoded.factor, decoded.factor_exponent)

        operands = new_stage(
            "operands",
            self.settings,
            dividend=SIGNIFICAND_BITS,
            divisor=SIGNIFICAND_BITS,
            multiplier=SIGNIFICAND_BITS,
            exponent=EXPONENT,
        )
        with advance(m, decoded, operands):
            m.d.sync += operands.dividend.eq(decoded.r)
            with m.If(decoded.settings.method == QuantizeMode.DIVIDE):
                exponent = decoded.r_exponent - decoded.factor_exponent
                m.d.sync += [operands.divisor.eq(decoded.factor), operands.multiplier.eq(_ONE)]
                m.d.sync += operands.exponent.eq(exponent - _POINT)
            with m.Else():
                exponent = decoded.r_exponent + decoded.factor_exponent
                m.d.sync += [operands.divisor.eq(_ONE), operands.multiplier.eq(decoded.factor)]
                m.d.sync += operands.exponent.eq(exponent - (2 * _BIAS + _POINT))
            with m.If(decoded.r_exponent == _NOT_FINITE):
                m.d.sync += operands.exponent.eq(_NOT_FINITE)  # past int32, whatever the factor
        return operands

    def _scale(self, m: Module, operands: Any) -> Any:
        """The stage with dividend / divisor * multiplier * 2**exponent, in fixed point."""
        # The exponent and the multiplier join the settings until they are used.
        with_exponent = data.StructLayout({**self.settings.members, "exponent": EXPONENT})
        with_both = data.StructLayout({**with_exponent.members, "multiplier": SIGNIFICAND_BITS})
        carried = Cat(operands.settings, operands.exponent, operands.multiplier)
        divided = feed(m, "divider", Divider(with_both), operands, settings=carried)
        product = feed(
            m,
            "multiplier",
            Multiplier(divided.quotient.shape(), unsigned(SIGNIFICAND_BITS), with_exponent),
            divided,
            settings=pick(divided.settings, with_exponent),
            a=divided.quotient,
            b=divided.settings.multiplier,
        )
        return feed(
            m,
            "aligner",
            Aligner(product.value.shape(), self.settings),
            product,
            settings=pick(product.settings, self.settings),
            significand=product.value,
            exponent=product.settings.exponent,
        )

    def _add_sign_and_early_zero_point(self, m: Module, scaled: Any) -> Any:
        """The stage with the exact value that is to become a float32."""
        with_sign = new_stage("with_sign", self.settings, value=_REAL)
        with advance(m, scaled, with_sign):
            magnitude = scaled.magnitude
            m.d.sync += with_sign.value.eq(Mux(scaled.settings.negative, -magnitude, magnitude))

        exact = new_stage("exact", self.settings, value=_REAL)
        with advance(m, with_sign, exact):
            with m.If(with_sign.settings.method == QuantizeMode.MULTIPLY_ADD):
                zero_point = with_sign.settings.zero_point.shift_left(FRACTION_BITS)
                m.d.sync += exact.value.eq(with_sign.value + zero_point)
                m.d.sync += exact.settings.zero_point.eq(0)  # so that it is not added again
            with m.Else():
                m.d.sync += exact.value.eq(with_sign.value)
        return exact

    def _limit_to_int32(self, m: Module, real: Any) -> Any:
        """The stage with `real` saturated, as a float-to-integer instruction would."""
        lowest, highest = INT32.qmin << FRACTION_BITS, INT32.qmax << FRACTION_BITS
        limited = new_stage("limited", self.settings, value=_LIMITED)
        with advance(m, real, limited):
            with m.If(real.settings.nan):  # it saturates to its end of the range, even under wrap
                m.d.sync += limited.value.eq(Mux(real.settings.nan_to_qmax, highest, lowest))
                m.d.sync += limited.settings.overflow.eq(OverflowMode.SATURATE)
            with m.Elif(real.value >= -lowest):
                m.d.sync += limited.value.eq(highest)
            with m.Elif(real.value < lowest):
                m.d.sync += limited.value.eq(lowest)
            with m.Else():
                m.d.sync += limited.value.eq(real.value)
        return limited


def _decode(m: Module, number: data.View, significand: Value, exponent: Value) -> None:
    """Put back a float32's hidden leading 1. A subnormal has none, and the smallest exponent."""
    with m.If(number.exponent == 0):
        m.d.sync += [significand.eq(number.fraction), exponent.eq(1)]
    with m.Else():
        m.d.sync += [significand.eq(Cat(number.fraction, 1)), exponent.eq(number.exponent)]
