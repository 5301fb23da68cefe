"""The quantizer's front half: a float32 divided or multiplied by another, as fixed point."""

from amaranth.hdl import Cat, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...model.formats import INT32
from ..logic import Delay, limit, register, wire
from .divider import Divider
from .multiplier import Multiplier
from .trimmer import SIGNIFICAND_BITS

# Enough places to round to a float32 at 0.25 and above. Below that, only the sign matters.
FRACTION_BITS = Divider.fraction_bits
MAGNITUDE_BITS = FRACTION_BITS + INT32.bits

_PRODUCT_BITS = 2 * SIGNIFICAND_BITS
_BIAS = 127 + SIGNIFICAND_BITS - 1  # a float32 is its significand times 2**(exponent - _BIAS)
_UNDERFLOW = -150  # up to 2**_UNDERFLOW, the nearest float32 is zero
# Moved this far up, any product or quotient but zero is past the top of the magnitude.
_FARTHEST_UP = MAGNITUDE_BITS - SIGNIFICAND_BITS + 1
_FINE = 3


class Scaler(wiring.Component):
    """`abs(r) / factor` or `abs(r) * factor`, with `FRACTION_BITS` places.

    The result is exact but for its two end bits. The lowest is set if anything below it was not
    zero, and the highest if the result is 2**32 or more, or infinite.
    """

    latency = Divider.latency + 5

    def __init__(self) -> None:
        super().__init__(
            {"r": In(31), "factor": In(31), "divide": In(1), "magnitude": Out(MAGNITUDE_BITS + 1)}
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        r, r_exponent = _decode(m, self.r, "r")
        factor, factor_exponent = _decode(m, self.factor, "factor")
        divide = Delay(m, self.divide, "divide")
        done = 1 + Divider.latency

        m.submodules.divider = divider = Divider()
        m.submodules.multiplier = multiplier = Multiplier(r.shape(), factor.shape())
        m.d.comb += [
            # The unit that is not needed sees zero, so it is still, and gives zero.
            divider.dividend.eq(Mux(divide[1], r, 0)),
            divider.divisor.eq(factor),
            multiplier.a.eq(Mux(divide[1], 0, r)),
            multiplier.b.eq(factor),
        ]
        product = Delay(m, multiplier.product, "product")[done - 1 - Multiplier.latency]
        significand = register(m, product | divider.quotient, "significand")

        # How far up the significand moves to take its place in the fixed-point result.
        exponent = Mux(divide[1], r_exponent - factor_exponent, r_exponent + factor_exponent)
        offset = Mux(divide[2], 0, FRACTION_BITS - 2 * _BIAS)
        places = (register(m, exponent, "exponent") + offset)[:10].as_signed()
        infinite = Delay(m, self.r[SIGNIFICAND_BITS - 1 :].all(), "infinite")[2]
        places = Delay(m, Mux(infinite, _FARTHEST_UP, places), "places")[done - 3]
        shift = limit(places, -_PRODUCT_BITS, _FARTHEST_UP)
        shift = register(m, register(m, shift, "limited") + _PRODUCT_BITS, "shift")[:7]

        # The largest significand that underflows is 2**room.
        room = register(m, FRACTION_BITS + _UNDERFLOW - places, "room")
        one_bit = Mux(room < 0, 0, (1 << room[:6])[:_PRODUCT_BITS])
        tiny = register(m, Cat(one_bit, room >= _PRODUCT_BITS), "tiny")
        underflow = Delay(m, significand <= tiny, "underflow")[2]
        moved = register(m, significand << shift[:_FINE], "moved_finely")
        coarse = register(m, shift[_FINE:], "coarse")
        moved = register(m, moved << Cat([0] * _FINE, coarse), "moved")
        below, kept = moved[: _PRODUCT_BITS + 1], moved[_PRODUCT_BITS + 1 :][: MAGNITUDE_BITS - 1]
        above = moved[_PRODUCT_BITS + MAGNITUDE_BITS :]
        magnitude = Cat(below.any() & ~underflow, kept, above.any())
        m.d.comb += self.magnitude.eq(register(m, magnitude, "result"))
        return m


def _decode(m: Module, bits: Value, name: str) -> tuple[Value, Value]:
    """A float32's significand and biased exponent, a clock later."""
    fraction, exponent = bits[: SIGNIFICAND_BITS - 1], bits[SIGNIFICAND_BITS - 1 :]
    normal = wire(m, exponent.any(), f"{name}_normal")
    return (
        register(m, Cat(fraction, normal), f"{name}_significand"),
        register(m, exponent | ~normal, f"{name}_exponent"),
    )
