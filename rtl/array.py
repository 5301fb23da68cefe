"""The MAC array: output-stationary, so that K is unbounded."""

from amaranth.hdl import Cat, Module, Mux, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..model.formats import Overflow
from .logic import Delay, is_mode, local_copy, register, select, wire
from .mac import OPERAND, MacCell, add_and_fit
from .ports import Build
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

    def _feed(self, m: Module, take: Value) -> tuple[Value, Value]:
        """All of x and all of w, less their zero points, a clock later. They are 0 in a stall."""
        tile, columns = self.settings.header, self.settings["items"]
        xs = (
            _centre(self.x.payload.word_select(row, 8), tile.x_zero_point, tile.x_signed)
            for row in range(self.build.rows)
        )
        ws = (
            _centre(self.w.payload.word_select(col, 8), columns[col].w_zero_point, tile.w_signed)
            for col in range(self.build.cols)
        )
        return (
            register(m, Cat(Mux(take, x, 0) for x in xs), "x_centred"),
            register(m, Cat(Mux(take, w, 0) for w in ws), "w_centred"),
        )

    def _cells(self, m: Module, take: Value, finish: Value) -> list[Value]:
        """Build the cells. Their results are in the order that they drain."""
        tile, rows, cols = self.settings.header, range(self.build.rows), range(self.build.cols)
        # An FPGA's multipliers lie far apart, and each takes half a clock: too long to share.
        x_all, w_all = self._feed(m, take)
        x_of_col = [local_copy(m, x_all, f"x_of_col{col}") for col in cols]
        w_of_row = [local_copy(m, w_all, f"w_of_row{row}") for row in rows]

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
                m.d.comb += [
                    cell.x.eq(x_of_col[col].word_select(row, OPERAND.width)),
                    cell.w.eq(w_of_row[row].word_select(col, OPERAND.width)),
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


def _centre(code: Value, zero_point: Value, is_signed: Value) -> Value:
    """`code - zero_point`, both int8 or both uint8."""
    code, zero_point = (Cat(byte, byte[-1] & is_signed) for byte in (code, zero_point))
    return (code - zero_point)[: OPERAND.width].as_signed()
