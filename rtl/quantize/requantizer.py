"""The requantizer: accumulators to codes."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value, signed, unsigned
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...model.formats import INT32, MULTIPLIER_BITS, Overflow, RequantizeMethod
from ..logic import Delay, is_mode, ones_below, register, sign_extend, wire
from ..payloads import layout_of
from ..ports import SCALING, Build, encoding, requantizer_settings
from .clamp import Clamp
from .multiplier import Multiplier
from .rounder import Rounder
from .trimmer import Trimmer, trim_latency

# As a float32, the largest accumulator rounds up to 2**31, which takes one more bit.
_FACTOR_BITS = INT32.bits + 1
_PRODUCT_BITS = _FACTOR_BITS + MULTIPLIER_BITS

# The clock at which each step starts.
MULTIPLY = trim_latency(_FACTOR_BITS)
TRIM = MULTIPLY + Multiplier.latency
ROUND = TRIM + trim_latency(_PRODUCT_BITS)
CLAMP = ROUND + Rounder.latency
ACTIVATE = CLAMP + Clamp.latency


class Requantizer(wiring.Component):
    """Scales, rounds and clamps `lanes` accumulators on every clock.

    The three methods are one path: trim, multiply, trim, round. `single` trims nothing, `double`
    trims the product's low 31 bits, and `float32` trims both times, to 24 significant bits.
    `settings` and `scaling` come a clock before their accumulators. Each run of `sharing` lanes
    has one scaling.
    """

    latency = ACTIVATE + 1

    def __init__(self, build: Build, sharing: int = 1) -> None:
        self.build, self.sharing = build, sharing
        super().__init__(
            {
                "settings": In(layout_of(requantizer_settings(build))),
                "scaling": In(layout_of(SCALING)).array(build.lanes // sharing),
                "acc": In(signed(INT32.bits)).array(build.lanes),
                "y": Out(INT32.bits * build.lanes),
                "overflow": Out(build.lanes),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        # A raw accumulator takes the same path, times one and untrimmed, and leaves it early.
        raw, first = self.settings.raw, Signal.like(self.settings, name="first")
        m.d.comb += first.eq(self.settings)
        m.d.comb += first.method.eq(
            Mux(raw, encoding(RequantizeMethod.SINGLE), self.settings.method)
        )
        settings = Delay(m, register(m, first, "settings_0"), "settings")

        ys, overflows = [], []
        for group, early in enumerate(self.scaling):
            multiplier = Delay(m, Mux(raw, 1, early.multiplier), f"multiplier{group}")[MULTIPLY + 1]
            shift = Delay(m, register(m, early.shift, f"shift{group}_0"), f"shift{group}")
            double = is_mode(settings[TRIM - 1].method, RequantizeMethod.DOUBLE)
            first_shift = ones_below(shift[TRIM - 1], MULTIPLIER_BITS)
            drop = register(m, Mux(double, first_shift, 0), f"drop{group}")
            for lane in range(group * self.sharing, (group + 1) * self.sharing):
                product, clamp = self._lane(m, lane, settings, multiplier, drop, shift[ROUND])
                acc = Delay(m, product[: INT32.bits], f"raw{lane}")[self.latency - ROUND]
                code = _activate(m, clamp.code, settings, f"lane{lane}")
                ys.append(Mux(settings[self.latency].raw, acc, sign_extend(code, INT32.bits)))
                overflows.append(clamp.overflowed)

        overflow = Mux(settings[ACTIVATE].raw, 0, Cat(overflows))
        m.d.comb += [self.y.eq(Cat(ys)), self.overflow.eq(register(m, overflow, "overflowed"))]
        return m

    def _lane(
        self, m: Module, lane: int, settings: Delay, multiplier: Value, drop: Value, shift: Value
    ) -> tuple[Value, Clamp]:
        """Build a lane. Give its trimmed product, and its clamp."""
        before = Trimmer(_FACTOR_BITS)
        multiply = Multiplier(before.trimmed.shape(), unsigned(MULTIPLIER_BITS))
        after = Trimmer(len(multiply.product))
        rounder = Rounder(len(after.trimmed), self.build.code_bits)
        clamp = Clamp(self.build.code_bits)
        steps = {"acc_trimmer": before, "multiplier": multiply, "product_trimmer": after}
        for name, step in (steps | {"rounder": rounder, "clamp": clamp}).items():
            m.submodules[f"lane{lane}_{name}"] = step
        m.d.comb += [
            before.value.eq(self.acc[lane]),
            before.to_float32.eq(is_mode(settings[0].method, RequantizeMethod.FLOAT32)),
            multiply.a.eq(before.trimmed),
            multiply.b.eq(multiplier),
            after.value.eq(multiply.product),
            after.to_float32.eq(is_mode(settings[TRIM].method, RequantizeMethod.FLOAT32)),
            after.drop.eq(drop),
            rounder.value.eq(after.trimmed),
            rounder.shift.eq(shift),
            rounder.rounding.eq(settings[ROUND].rounding),
            rounder.offset.eq(settings[ROUND].zero_point),
            clamp.value.eq(rounder.rounded),
            clamp.bits.eq(settings[CLAMP - 1].bits),
            clamp.signed.eq(settings[CLAMP - 1].signed),
            clamp.wrap.eq(is_mode(settings[CLAMP - 1].overflow, Overflow.WRAP)),
        ]
        return after.trimmed, clamp


def _activate(m: Module, code: Value, settings: Delay, name: str) -> Value:
    """The code within the activation's limits, a clock later."""
    now, then = settings[ACTIVATE], settings[ACTIVATE + 1]
    below = register(m, code < now.activation_min, f"{name}_below")
    above = register(m, code > now.activation_max, f"{name}_above")
    inside = register(m, code, f"{name}_fitted")
    limited = Mux(below, then.activation_min, Mux(above, then.activation_max, inside))
    return wire(m, limited, f"{name}_code")
