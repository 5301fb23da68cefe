"""The requantizer: accumulators to codes."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, ShapeLike, signed, unsigned
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...model.formats import INT32, MULTIPLIER_BITS
from ..payloads import RequantizeMode, layout_of, pick
from ..pipeline import Stage, advance, feed, new_stage
from ..ports import SCALE, Build, requantizer_settings
from .clamp import Clamp
from .multiplier import Multiplier
from .rounder import Rounder
from .trimmer import Trimmer

_INT32 = signed(INT32.bits)
# As a float32, the largest accumulator rounds up to 2**31, which takes one more bit.
_FACTOR = signed(INT32.bits + 1)
PRODUCT = signed(_FACTOR.width + MULTIPLIER_BITS)


class RequantizerLane(wiring.Component):
    """y = clamp(round(acc * m / 2**n) + Z), held to the activation's limits.

    The three methods are one path, and differ in what is trimmed before that rounding:

        single   nothing
        double   the product, half-up, to a multiple of 2**min(n, 31)
        float32  the accumulator and the product, each to a float32

    i: an `acc`, its `scale` (m and n), and a `tag` that is only carried along.
    o: `y` and whether it `overflowed`, with that tag, 22 clocks later. If `raw`, y is acc.
    """

    latency = 3 + 2 * Trimmer.latency + Multiplier.latency + Rounder.latency + Clamp.latency

    def __init__(self, code_bits: int, tag: ShapeLike) -> None:
        self.code_bits, self.fields = code_bits, requantizer_settings(Build(code_bits=code_bits))
        super().__init__(
            {
                "i": In(Stage(layout_of(self.fields), acc=_INT32, scale=layout_of(SCALE), tag=tag)),
                "o": Out(Stage(None, y=_INT32, overflowed=1, tag=tag)),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        i = self.i
        # The shift and the tag join the settings, and so does the multiplier until it is used.
        carried = {"shift": i.scale.shift.shape(), "tag": i.tag.shape()}
        settings = layout_of(self.fields, **carried)
        with_multiplier = layout_of(self.fields, **carried, multiplier=MULTIPLIER_BITS)

        taken = new_stage("taken", with_multiplier, acc=_INT32)
        with advance(m, i, taken, Cat(i.settings, i.scale.shift, i.tag, i.scale.multiplier)):
            m.d.sync += taken.acc.eq(i.acc)
            with m.If(i.settings.raw):  # the same path, as acc * 1 / 2**0 + 0
                m.d.sync += [
                    taken.settings.multiplier.eq(1),
                    taken.settings.shift.eq(0),
                    taken.settings.zero_point.eq(0),
                    taken.settings.method.eq(RequantizeMode.SINGLE),
                ]

        acc = feed(
            m,
            "acc_trimmer",
            Trimmer(_FACTOR.width, with_multiplier),
            taken,
            value=taken.acc,
            to_float32=taken.settings.method == RequantizeMode.FLOAT32,
            places=0,
        )
        product = feed(
            m,
            "multiplier",
            Multiplier(_FACTOR, unsigned(MULTIPLIER_BITS), settings),
            acc,
            settings=pick(acc.settings, settings),
            a=acc.value,
            b=acc.settings.multiplier,
        )
        method, n = product.settings.method, product.settings.shift
        t = Mux(n >= 32, 31, n)
        trimmed = feed(
            m,
            "product_trimmer",
            Trimmer(PRODUCT.width, settings),
            product,
            to_float32=method == RequantizeMode.FLOAT32,
            places=Mux(method == RequantizeMode.DOUBLE, t, 0),
        )
        rounder = Rounder(PRODUCT.width, settings)
        rounded = feed(m, "rounder", rounder, trimmed, shift=trimmed.settings.shift)
        clamped = feed(m, "clamp", Clamp(self.code_bits, PRODUCT.width, settings), rounded)
        self._activate(m, clamped)
        return m

    def _activate(self, m: Module, clamped: Any) -> None:
        """Hold the code to the activation's limits, and give it or, if `raw`, the accumulator."""
        o, settings = self.o, clamped.settings.shape()
        activated = new_stage("activated", settings, code=clamped.code.shape(), acc=_INT32, flag=1)
        with advance(m, clamped, activated):
            low, high = clamped.settings.activation_min, clamped.settings.activation_max
            m.d.sync += [activated.acc.eq(clamped.value), activated.flag.eq(clamped.overflowed)]
            with m.If(clamped.code < low):
                m.d.sync += activated.code.eq(low)
            with m.Elif(clamped.code > high):
                m.d.sync += activated.code.eq(high)
            with m.Else():
                m.d.sync += activated.code.eq(clamped.code)

        with advance(m, activated, o):
            m.d.sync += o.tag.eq(activated.settings.tag)
            with m.If(activated.settings.raw):
                m.d.sync += [o.y.eq(activated.acc), o.overflowed.eq(0)]
            with m.Else():
                m.d.sync += [o.y.eq(activated.code), o.overflowed.eq(activated.flag)]


class Requantizer(wiring.Component):
    """Requantizer lanes side by side, which share their settings and a tag.

    i: an accumulator and a scale for each lane.
    o: a y and an `overflowed` bit for each lane, with the tag, 22 clocks later.
    """

    latency = RequantizerLane.latency

    def __init__(self, build: Build, tag: ShapeLike = 1) -> None:
        self.build, settings = build, layout_of(requantizer_settings(build))
        int32s, scales = (data.ArrayLayout(s, build.lanes) for s in (_INT32, layout_of(SCALE)))
        super().__init__(
            {
                "i": In(Stage(settings, accs=int32s, scales=scales, tag=tag)),
                "o": Out(Stage(None, ys=int32s, overflowed=build.lanes, tag=tag)),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        i, o = self.i, self.o
        results = []
        for index in range(self.build.lanes):
            lane = RequantizerLane(self.build.code_bits, i.tag.shape())
            results += [feed(m, f"lane{index}", lane, i, acc=i.accs[index], scale=i.scales[index])]
        m.d.comb += [
            o.valid.eq(results[0].valid),
            o.tag.eq(results[0].tag),
            o.ys.eq(Cat(result.y for result in results)),
            o.overflowed.eq(Cat(result.overflowed for result in results)),
        ]
        return m
