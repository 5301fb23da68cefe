"""Reading finished sums out of the cells, and adding their biases."""

from typing import Any

from amaranth.hdl import Cat, Module, ShapeLike, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...model.formats import INT32
from ..payloads import OverflowMode
from ..pipeline import Stage, advance, new_stage
from ..ports import Build
from .cell import fit


def int32_lanes(build: Build) -> data.ArrayLayout:
    return data.ArrayLayout(signed(INT32.bits), build.lanes)


class Drain(wiring.Component):
    """acc = sum + bias, saturated or wrapped, for `lanes` of the cells on each clock.

    sums, sum_overflowed: each cell's result, in the order that they drain.
    i: a request for the cells from `beat * lanes` on. It waits `wait` clocks for them to finish.
    o: their accumulators, and whether each has overflowed, 2 clocks after that.
    """

    def __init__(self, build: Build, settings: ShapeLike, wait: int) -> None:
        self.build, self.wait, self.latency = build, wait, wait + 2
        self.beats, cells = build.drain_beats(build.cols), build.rows * build.cols
        lanes = int32_lanes(build)
        self.request = {
            "beat": self._beat_shape(),
            "biases": lanes,
            "overflow": OverflowMode,
        }
        super().__init__(
            {
                "sums": In(signed(build.acc_bits)).array(cells),
                "sum_overflowed": In(1).array(cells),
                "i": In(Stage(settings, **self.request)),
                "o": Out(Stage(settings, accs=lanes, overflowed=build.lanes)),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        lanes, acc = self.build.lanes, signed(self.build.acc_bits)
        settings = self.i.settings.shape()

        request = self.i
        for clocks in range(1, self.wait + 1):
            waited = new_stage(f"waited_{clocks}", settings, **self.request)
            with advance(m, request, waited):
                m.d.sync += [getattr(waited, n).eq(getattr(request, n)) for n in self.request]
            request = waited

        chosen = new_stage(
            "chosen",
            settings,
            sums=data.ArrayLayout(acc, lanes),
            overflowed=lanes,
            biases=request.biases.shape(),
            saturate=1,
        )
        with advance(m, request, chosen):
            m.d.sync += chosen.biases.eq(request.biases)
            m.d.sync += chosen.saturate.eq(request.overflow == OverflowMode.SATURATE)
            self._choose(m, request.beat, chosen)

        with advance(m, chosen, self.o):
            m.d.sync += self.o.overflowed.eq(chosen.overflowed)
            for lane in range(lanes):
                total = Signal(signed(INT32.bits + 1), name=f"lane{lane}_total")
                m.d.comb += total.eq(chosen.sums[lane] + chosen.biases[lane])
                fit(
                    m, total, acc.width, chosen.saturate, self.o.accs[lane], self.o.overflowed[lane]
                )
        return m

    def _beat_shape(self) -> ShapeLike:
        return range(max(2, self.beats))

    def _choose(self, m: Module, wanted: Value, chosen: Any) -> None:
        lanes = self.build.lanes
        with m.Switch(wanted):
            for beat in range(self.beats):
                cells = slice(beat * lanes, (beat + 1) * lanes)
                with m.Case(beat):
                    m.d.sync += chosen.sums.eq(Cat(self.sums[cells]))
                    m.d.sync += chosen.overflowed.eq(Cat(self.sum_overflowed[cells]))
