"""The quantize/clamp unit: divide, round, add Z, clamp."""

from amaranth.hdl import Cat, Module, Mux, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...model.formats import INT32, Overflow, QuantizeMethod
from ..logic import Delay, is_mode, register
from ..payloads import layout_of
from ..ports import Build, quantizer_settings
from .clamp import Clamp
from .rounder import Rounder
from .scaler import FRACTION_BITS, MAGNITUDE_BITS, Scaler
from .trimmer import Trimmer, trim_latency

_WIDTH = MAGNITUDE_BITS + 3  # room for the top bit, for Z and for the sign

# The clock at which each step starts.
SIGN = Scaler.latency
TRIM = SIGN + 2
LIMIT = TRIM + trim_latency(_WIDTH)
ROUND = LIMIT + 1
CLAMP = ROUND + Rounder.latency

_INFINITY = 0x7F800000


class Quantizer(wiring.Component):
    """One float32 in and one code out on every clock.

    The exact quotient or product becomes fixed point, takes its sign, and Z for `multiply-add`,
    and is only then rounded to a float32. The requantizer's rounder and clamp do the rest.
    """

    latency = CLAMP + Clamp.latency

    def __init__(self, build: Build) -> None:
        self.code_bits = build.code_bits
        super().__init__(
            {
                "settings": In(layout_of(quantizer_settings(build))),
                "r": In(32),
                "factor": In(31),
                "y": Out(signed(INT32.bits)),
                "overflow": Out(1),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        m.submodules.scaler = scaler = Scaler()
        m.submodules.trimmer = trimmer = Trimmer(_WIDTH)
        m.submodules.rounder = rounder = Rounder(FRACTION_BITS + INT32.bits, self.code_bits)
        m.submodules.clamp = clamp = Clamp(self.code_bits)
        beside = data.StructLayout({**self.settings.shape().members, "negative": 1, "nan": 1})
        settings = Delay(
            m, beside(Cat(self.settings, self.r[-1], self.r[:-1] > _INFINITY)), "settings"
        )

        def fused(clock: int) -> Value:
            return is_mode(settings[clock].method, QuantizeMethod.MULTIPLY_ADD)

        value = register(
            m, Mux(settings[SIGN].negative, -scaler.magnitude, scaler.magnitude), "value"
        )
        early_zero_point = Mux(fused(SIGN + 1), settings[SIGN + 1].zero_point, 0)
        whole = value[FRACTION_BITS:].as_signed() + early_zero_point
        value = register(m, Cat(value[:FRACTION_BITS], whole).as_signed(), "shifted")

        # A float-to-integer instruction saturates to int32. NaN joins the end that it maps to.
        real, is_nan = trimmer.trimmed, settings[LIMIT].nan
        top = real[len(rounder.value) - 1 :]
        to_min = Mux(is_nan, ~settings[LIMIT].nan_to_qmax, real[-1])
        end = Mux(to_min, INT32.qmin << FRACTION_BITS, INT32.qmax << FRACTION_BITS)
        limited = Mux(is_nan | (top.any() & ~top.all()), end, real)[: len(rounder.value)]

        m.d.comb += [
            scaler.r.eq(self.r[:-1]),
            scaler.factor.eq(self.factor),
            scaler.divide.eq(is_mode(self.settings.method, QuantizeMethod.DIVIDE)),
            trimmer.value.eq(value),
            trimmer.to_float32.eq(1),
            rounder.value.eq(register(m, limited, "limited")),
            rounder.shift.eq(FRACTION_BITS),
            rounder.rounding.eq(settings[ROUND].rounding),
            rounder.offset.eq(Mux(fused(ROUND), 0, settings[ROUND].zero_point)),
            clamp.value.eq(rounder.rounded),
            clamp.bits.eq(settings[CLAMP - 1].bits),
            clamp.signed.eq(settings[CLAMP - 1].signed),
            clamp.wrap.eq(
                is_mode(settings[CLAMP - 1].overflow, Overflow.WRAP) & ~settings[CLAMP - 1].nan
            ),
            self.y.eq(clamp.code),
            self.overflow.eq(clamp.overflowed),
        ]
        return m
