"""The cells in rows and columns, with what feeds them and what drains them."""

from itertools import product
from typing import NamedTuple

from amaranth.hdl import Module, ShapeLike, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..payloads import OverflowMode
from ..pipeline import Stage
from ..ports import Build
from .cell import OPERAND, MacCell
from .drain import Drain

_CONTROL = data.StructLayout({"saturate": 1, "last": 1})


class Grid(wiring.Component):
    """acc[row, col] = sum of (x[row] - Zx) * (w[col] - Zw[col]) over a tile's beats, + bias.

    It is output-stationary: each cell keeps one sum, so a tile may have any number of beats.

    i: a beat of codes, with their zero points and types. `last` ends the tile.
    read: a request for `lanes` sums of the finished tile, from element `beat * lanes` on.
        Elements go down each column in turn. A tile may be read from the clock after its last
        beat until the clock of the next tile's last beat.
    o: those sums with their biases, and the request's settings, `latency` clocks after it.

    With `operands_per_cell`, x, w and w_zero_points each have an element [row][col]. With
    `by_rows`, elements go along each row in turn. With `late`, the clocks on which a tile may be
    read are that much later.
    """

    def __init__(
        self,
        build: Build,
        settings: ShapeLike,
        operands_per_cell: bool = False,
        by_rows: bool = False,
        late: int = 0,
        drain: type[Drain] = Drain,
    ) -> None:
        self.build, self.operands_per_cell, self.by_rows = build, operands_per_cell, by_rows
        self.drain = drain(build, settings, wait=MacCell.latency - late)
        self.latency = self.drain.latency
        x, w = data.ArrayLayout(8, build.rows), data.ArrayLayout(8, build.cols)
        if operands_per_cell:
            x = w = data.ArrayLayout(w, build.rows)
        beat = Stage(
            None,
            last=1,
            x=x,
            w=w,
            x_zero_point=8,
            w_zero_points=w,
            x_signed=1,
            w_signed=1,
            overflow=OverflowMode,
        )
        members = self.drain.signature.members
        super().__init__({"i": In(beat), "read": members["i"], "o": Out(members["o"].signature)})

    def elaborate(self, platform: None) -> Module:
        m = Module()
        rows, cols = range(self.build.rows), range(self.build.cols)
        operands = self._operands(m)
        control = self._control(m)

        m.submodules.drain = drain = self.drain
        wiring.connect(m, wiring.flipped(self.read), drain.i)
        wiring.connect(m, drain.o, wiring.flipped(self.o))
        for col in cols:
            m.submodules[f"column_{col}"] = column = ColumnControl()
            m.d.comb += column.control.eq(control)
            for row in rows:
                m.submodules[f"cell_{row}_{col}"] = cell = MacCell(self.build.acc_bits)
                element = row * len(cols) + col if self.by_rows else col * len(rows) + row
                x, w = operands[row, col]
                m.d.comb += [
                    cell.x.eq(x),
                    cell.w.eq(w),
                    cell.saturate.eq(column.saturate),
                    cell.last.eq(column.last),
                    drain.sums[element].eq(cell.result),
                    drain.sum_overflowed[element].eq(cell.result_overflowed),
                ]
        return m

    def _operands(self, m: Module) -> dict[tuple[int, int], tuple[Signal, Signal]]:
        """Each cell's x and w less their zero points, a clock later. With no beat, x is 0."""
        beat, rows, cols = self.i, range(self.build.rows), range(self.build.cols)
        cells = list(product(rows, cols))
        if self.operands_per_cell:
            xs = [_operand(f"x_{r}_{c}", beat.x[r][c], beat.x_zero_point) for r, c in cells]
            ws = [_operand(f"w_{r}_{c}", beat.w[r][c], beat.w_zero_points[r][c]) for r, c in cells]
            pairs = list(zip(xs, ws, strict=True))
        else:
            xs = [_operand(f"x_{row}", beat.x[row], beat.x_zero_point) for row in rows]
            ws = [_operand(f"w_{col}", beat.w[col], beat.w_zero_points[col]) for col in cols]
            pairs = list(product(xs, ws))

        with m.If(beat.valid):
            _subtract_zero_points(m, xs, beat.x_signed)
            _subtract_zero_points(m, ws, beat.w_signed)
        with m.Else():
            m.d.sync += [x.steps.eq(0) for x in xs]
        return {cell: (x.steps, w.steps) for cell, (x, w) in zip(cells, pairs, strict=True)}

    def _control(self, m: Module) -> data.View:
        """A beat's control, carried along with it until a clock before its products are added."""
        # A reset sends a `last` after the products that are on their way, which clears the cells.
        control = Signal(_CONTROL, name="control_0", init={"last": 1})
        m.d.sync += control.last.eq(self.i.valid & self.i.last)
        with m.If(self.i.valid):
            m.d.sync += control.saturate.eq(self.i.overflow == OverflowMode.SATURATE)
        for clocks in range(1, MacCell.lag):
            later = Signal(_CONTROL, name=f"control_{clocks}", reset_less=True)
            m.d.sync += later.eq(control)
            control = later
        return control


class ColumnControl(wiring.Component):
    """A column's own copy of the cells' control, a clock later, so that no wire is long."""

    def __init__(self) -> None:
        super().__init__({"control": In(_CONTROL), "saturate": Out(1), "last": Out(1)})

    def elaborate(self, platform: None) -> Module:
        m = Module()
        copy = Signal(_CONTROL, reset_less=True, attrs={"keep": 1})
        m.d.sync += copy.eq(self.control)
        m.d.comb += [self.saturate.eq(copy.saturate), self.last.eq(copy.last)]
        return m


class _Operand(NamedTuple):
    steps: Signal
    """How far the code is from its zero point."""
    code: Value
    zero_point: Value


def _operand(name: str, code: Value, zero_point: Value) -> _Operand:
    return _Operand(Signal(OPERAND, name=name, reset_less=True), code, zero_point)


def _subtract_zero_points(m: Module, operands: list[_Operand], is_signed: Value) -> None:
    with m.If(is_signed):
        for steps, code, zero_point in operands:
            m.d.sync += steps.eq(code.as_signed() - zero_point.as_signed())
    with m.Else():
        for steps, code, zero_point in operands:
            m.d.sync += steps.eq(code - zero_point)
