"""The MAC array: output-stationary, so that K is unbounded."""

from amaranth.hdl import Cat, Module, Mux, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...model.formats import Overflow
from ..logic import Delay, is_mode, local_copy, register, select, wire
from ..ports import Build
from .cell import OPERAND, MacCell, add_and_fit
from .sequencer import Sequencer

_FEED = 2  # clocks from taking a beat until the cells have its operands
_READ = _FEED + MacCell.latency - 1  # and from a drain beat until the cells hold its sums


class Array(wiring.Component):
    """`rows x cols` cells. A beat of x and of w goes in each clock, and K beats make a tile.

    A finished tile drains column by column, `lanes` cells a clock, while the next one fills. Each
    sum gets its bias on the way out, `latency` clocks after `issue`. The drain cannot stall.
    The tile's `header` and each lane's `column` of the cfg payload come out a clock before it.
    """

    latency = _READ + 2

    def __init__(self, build: Build, cfg: data.StructLayout) -> None:
        self.build = build
        super().__init__(
            {
                "x": In(stream.Signature(8 * build.rows + 1)),  # the top bit marks the last beat
                "w": In(stream.Signature(8 * build.cols)),
                "cfg": In(stream.Signature(cfg.size)),
                "room": In(1),
                "issue": Out(1),
                "valid": Out(1),
                "last": Out(1),
                "used": Out(build.lanes),
                "acc": Out(signed(build.acc_bits)).array(build.lanes),
                "overflow": Out(build.lanes),
                "header": Out(cfg["header"].shape),
                "column": Out(cfg["items"].shape.elem_shape).array(build.lanes),
            }
        )
        self.settings = cfg(self.cfg.payload)

    def elaborate(self, platform: None) -> Module:
        m = Module()
        m.submodules.sequencer = sequencer = Sequencer(self.build)
        m.d.comb += [
            sequencer.offered.eq(self.x.valid & self.w.valid & self.cfg.valid),
            sequencer.last.eq(self.x.payload[-1]),
            sequencer.rows.eq(self.settings.header.rows),
            sequencer.cols.eq(self.settings.header.cols),
            sequencer.room.eq(self.room),
            self.x.ready.eq(sequencer.take),
            self.w.ready.eq(sequencer.take),
            self.cfg.ready.eq(sequencer.finish),
            self.issue.eq(sequencer.draining),
        ]
        self._drain(m, sequencer, self._cells(m, sequencer.take, sequencer.finish))
        return m

    def _feed(self, m: Module, take: Value) -> tuple[list[Value], list[Value]]:
        """Each x and each w, less its zero point, a clock later. They are 0 in a stall."""
        tile, columns = self.settings.header, self.settings["items"]

        def operand(code: Value, zero_point: Value, is_signed: Value, name: str) -> Value:
            code, zero_point = (Cat(byte, byte[-1] & is_signed) for byte in (code, zero_point))
            return register(m, Mux(take, code - zero_point, 0)[: OPERAND.width].as_signed(), name)

        x, w = self.x.payload, self.w.payload
        return (
            [
                operand(x.word_select(row, 8), tile.x_zero_point, tile.x_signed, f"x{row}")
                for row in range(self.build.rows)
            ],
            [
                operand(w.word_select(col, 8), columns[col].w_zero_point, tile.w_signed, f"w{col}")
                for col in range(self.build.cols)
            ],
        )

    def _cells(self, m: Module, take: Value, finish: Value) -> list[Value]:
        """Build the cells. Their results are in the order that they drain."""
        tile, rows, cols = self.settings.header, range(self.build.rows), range(self.build.cols)
        xs, ws = self._feed(m, take)
        adding = _FEED + MacCell.lag
        saturate = Delay(m, is_mode(tile.acc_overflow, Overflow.SATURATE), "saturate")[adding - 1]
        # A reset starts a sum on each of the next clocks, which drops the products on their way.
        ended = Delay(m, finish, "ended", reset_to=1)[adding]
        saturate_of_col = [local_copy(m, saturate, f"saturate_of_col{col}") for col in cols]
        first_of_col = [local_copy(m, ended, f"first_of_col{col}") for col in cols]
        results = []
        for col in cols:
            for row in rows:
                m.submodules[f"cell_{row}_{col}"] = cell = MacCell(self.build.acc_bits)
                # An FPGA's multipliers lie far apart, and each takes half a clock: too long to
                # share the registers that feed them.
                m.d.comb += [
                    cell.x.eq(local_copy(m, xs[row])),
                    cell.w.eq(local_copy(m, ws[col])),
                    cell.saturate.eq(saturate_of_col[col]),
                    cell.first.eq(first_of_col[col]),
                ]
                results.append(cell.result)
        return results

    def _drain(self, m: Module, sequencer: Sequencer, results: list[Value]) -> None:
        build = self.build
        draining = register(m, self.settings, "draining", enable=sequencer.free)
        beat = Delay(m, sequencer.beat, "beat")
        header = Delay(m, draining.header, "header")[_READ + 1]
        saturate = wire(m, is_mode(header.acc_overflow, Overflow.SATURATE), "saturate_bias")
        used = Delay(m, sequencer.used, "used")

        columns: dict[tuple[int, ...], data.View] = {}  # lanes in the same columns share them
        overflows = []
        for lane in range(build.lanes):
            cells = range(min(lane, len(results) - 1), len(results), build.lanes)
            visits = tuple(cell // build.rows for cell in cells)
            if visits not in columns:
                items = [draining["items"][col].as_value() for col in visits]
                chosen = self.column[lane].shape()(select(beat[0], items))
                columns[visits] = Delay(m, chosen, f"column{lane}")[_READ + 1]
            result = register(m, select(beat[_READ], [results[i] for i in cells]), f"sum{lane}")
            total, overflow = add_and_fit(
                m, result[:-1].as_signed(), columns[visits].bias, saturate
            )
            overflows.append(result[-1] | overflow)
            m.d.comb += [
                self.acc[lane].eq(register(m, total, f"biased{lane}")),
                self.column[lane].eq(columns[visits]),
            ]
        m.d.comb += [
            self.header.eq(header),
            self.valid.eq(Delay(m, sequencer.draining, "valid", reset_to=0)[_READ + 2]),
            self.last.eq(Delay(m, sequencer.free, "ending")[_READ + 2]),
            self.used.eq(used[_READ + 2]),
            self.overflow.eq(register(m, Cat(overflows) & used[_READ + 1], "overflowed")),
        ]
