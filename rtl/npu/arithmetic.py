"""The array, the vector lanes beside it, and the requantizer after both."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..array.grid import Grid
from ..payloads import layout_of, pick
from ..pipeline import Stage, own_copy
from ..ports import SCALE
from ..quantize.requantizer import Requantizer
from .build import NpuBuild
from .commands import Opcode
from .drainer import drain_stage
from .layouts import Command, delayed, results_layout
from .one_hot_drain import OneHotDrain
from .stepper import terms_stage
from .vector import VectorLane


class Arithmetic(wiring.Component):
    """Sums the `terms`, and gives each beat of the `drain` as codes, `latency` clocks later.

    In a convolution a row of cells is a pixel, and a column a channel. In a depthwise one, each
    cell of the first rows is a channel of one pixel. `overflows` and `acc_overflows` count the
    flags of the results as they come out.
    """

    def __init__(self, build: NpuBuild) -> None:
        self.build, array = build, build.array
        scales = data.ArrayLayout(layout_of(SCALE), array.lanes)
        carried = data.StructLayout({"scales": scales, "results": results_layout(build)})
        self.grid = Grid(array, carried, operands_per_cell=True, by_rows=True, drain=OneHotDrain)
        self.latency = self.grid.latency + Requantizer.latency
        # A tile is read from the clock after its last term, in the array and in the lanes alike.
        assert VectorLane.latency == 1 + self.grid.latency, "both results must come together"
        super().__init__(
            {
                "command": In(Command),
                "terms": In(terms_stage(build)),
                "drain": In(drain_stage(build)),
                "o": Out(Stage(results_layout(build), ys=data.ArrayLayout(32, array.lanes))),
                "overflows": Out(range(array.lanes + 1)),
                "acc_overflows": Out(range(array.lanes + 1)),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        command, lanes = self.command, self.build.array.lanes
        on_array = command.opcode.matches(Opcode.CONVOLUTION, Opcode.DEPTHWISE)
        on_array = delayed(m, on_array, "on_array")
        sums, combined = self._array(m, on_array), self._vector(m, on_array)

        tag = data.StructLayout({"results": results_layout(self.build), "acc_overflowed": lanes})
        m.submodules.requantizer = unit = Requantizer(self.build.array, tag)
        m.d.comb += [
            unit.i.valid.eq(sums.valid),
            unit.i.settings.eq(pick(command, unit.i.settings.shape())),
            unit.i.accs.eq(Mux(on_array, sums.accs.as_value(), combined)),
            unit.i.scales.eq(sums.settings.scales),
            unit.i.tag.eq(Cat(sums.settings.results, Mux(on_array, sums.overflowed, 0))),
            self.o.valid.eq(unit.o.valid),
            self.o.settings.eq(unit.o.tag.results),
            self.o.ys.eq(unit.o.ys),
        ]
        used = Cat(unit.o.tag.results.count > lane for lane in range(lanes))
        m.d.sync += [self.overflows.eq(0), self.acc_overflows.eq(0)]
        with m.If(unit.o.valid):
            m.d.sync += [
                self.overflows.eq(sum(unit.o.overflowed & used)),
                self.acc_overflows.eq(sum(unit.o.tag.acc_overflowed & used)),
            ]
        return m

    def _array(self, m: Module, on_array: Value) -> Any:
        m.submodules.grid = grid = self.grid
        command, terms, drain, array = self.command, self.terms, self.drain, self.build.array
        xs, ws, zero_points = [], [], []
        for row in range(array.rows):
            own = slice(8 * array.cols * row, 8 * array.cols * (row + 1))
            first = slice(0, 8 * array.cols)
            x = terms.x_of_row[row].replicate(array.cols)
            w, zw = terms.w.as_value(), terms.w_zero_points.as_value()
            if own.stop <= len(w):
                depthwise = own_copy(m, command.opcode == Opcode.DEPTHWISE, f"depthwise{row}")
                xs.append(Mux(depthwise, terms.x_of_channel.as_value()[own], x))
                ws.append(Mux(depthwise, w[own], w[first]))
                zero_points.append(Mux(depthwise, zw[own], zw[first]))
            else:
                xs.append(x)
                ws.append(w[first])
                zero_points.append(zw[first])
        m.d.comb += [
            grid.i.valid.eq(terms.valid & on_array),
            grid.i.last.eq(terms.last),
            grid.i.x.eq(Cat(xs)),
            grid.i.w.eq(Cat(ws)),
            grid.i.w_zero_points.eq(Cat(zero_points)),
            grid.i.x_zero_point.eq(command.x_zero_point),
            grid.i.x_signed.eq(command.x_signed),
            grid.i.w_signed.eq(command.w_signed),
            grid.i.overflow.as_value().eq(command.acc_overflow),
            grid.read.valid.eq(drain.valid),
            grid.read.beat.eq(1 << drain.beat),
            grid.read.biases.eq(Cat(channel.bias for channel in drain.parameters)),
            grid.read.overflow.as_value().eq(command.acc_overflow),
            grid.read.settings.eq(
                Cat(*(pick(each, layout_of(SCALE)) for each in drain.parameters), drain.settings)
            ),
        ]
        return grid.o

    def _vector(self, m: Module, on_array: Value) -> Value:
        command, terms = self.command, self.terms
        adds = delayed(m, command.opcode == Opcode.ADD, "adds")
        second = adds & terms.last  # ADD's second operand comes as weights
        results = []
        for index in range(self.build.array.lanes):
            m.submodules[f"vector_lane{index}"] = lane = VectorLane()
            x = _centred(terms.x_of_channel[index], command.x_zero_point, command.x_signed)
            w = _centred(terms.w[index], command.w_zero_point, command.w_signed)
            m.d.comb += [
                lane.i.valid.eq(terms.valid & ~on_array),
                lane.i.x.eq(Mux(second, w, x)),
                lane.i.multiplier.eq(Mux(second, command.w_multiplier, command.x_multiplier)),
                lane.i.settings.shift.eq(Mux(second, command.w_shift, command.x_shift)),
                lane.i.settings.subtract.eq(second & command.subtract),
                lane.i.settings.maximum.eq(command.opcode == Opcode.MAX_POOL),
                lane.i.settings.last.eq(terms.last),
            ]
            results.append(lane.result)
        return Cat(results)


def _centred(code: Value, zero_point: Value, is_signed: Value) -> Value:
    return Cat(code, code[-1] & is_signed) - Cat(zero_point, zero_point[-1] & is_signed)
