"""The array's control: when a tile may finish, and which of its cells come out on each clock."""

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..payloads import layout_of, pick, tdata_layout
from ..pipeline import Stage
from ..ports import Build, Stream


class Sequencer(wiring.Component):
    """Lets a tile finish only when it can drain without ever stalling, and then drains it.

    cfg, last: the settings of the tile that is filling, and whether its last beat is next.
    room: the output queue has places for a whole tile.
    may_finish: there is room, and the previous tile has at most this clock's beat left to drain.
    finish: the tile's last beat is going in.
    draining: high for each beat of the drain, from the next clock on.
    o: each such `beat`, a clock later. Its settings are the tile's `header`, the item of cfg
        for each lane's column, which lanes are `used` in a ragged tile, and whether it is `last`.
    """

    latency = 1

    def __init__(self, build: Build, cfg: Stream) -> None:
        self.build, self.column = build, layout_of(cfg.item)
        self.beats = build.drain_beats(build.cols)
        settings = {
            "header": layout_of(cfg.header),
            "columns": data.ArrayLayout(self.column, build.lanes),
            "used": build.lanes,
            "last": 1,
        }
        super().__init__(
            {
                "cfg": In(tdata_layout(cfg)),
                "last": In(1),
                "room": In(1),
                "may_finish": Out(1),
                "finish": In(1),
                "draining": Out(1),
                "o": Out(Stage(data.StructLayout(settings), beat=range(max(2, self.beats)))),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        build = self.build
        beat = Signal(self.o.beat.shape(), reset_less=True)
        beats_left = Signal(range(self.beats + 1), reset_less=True)  # after this one

        def start_or_rest() -> None:
            with m.If(~self.finish):
                m.next = "IDLE"
            with m.Elif(self.cfg.header.cols > build.lanes // build.rows):
                m.next = "MORE_BEATS"
            with m.Else():
                m.next = "LAST_BEAT"

        with m.FSM(name="drain") as drain:
            with m.State("IDLE"):
                start_or_rest()
            with m.State("MORE_BEATS"), m.If(beats_left == 1):
                m.next = "LAST_BEAT"
            with m.State("LAST_BEAT"):
                start_or_rest()
        m.d.comb += self.may_finish.eq(self.room & ~drain.ongoing("MORE_BEATS"))
        m.d.comb += self.draining.eq(~drain.ongoing("IDLE"))

        # A finishing tile's settings are held, since cfg moves on to the next tile's.
        header = Signal(self.o.settings.header.shape(), reset_less=True)
        columns = [
            Signal(self.column, name=f"column_{col}", reset_less=True) for col in range(build.cols)
        ]
        rows_used = Signal(build.rows, reset_less=True)
        cols_used = Signal(build.cols, reset_less=True)
        with m.If(drain.ongoing("MORE_BEATS")):
            m.d.sync += [beat.eq(beat + 1), beats_left.eq(beats_left - 1)]
        with m.Elif(self.last):
            tile = self.cfg.header
            m.d.sync += [
                beat.eq(0),
                header.eq(pick(tile, header.shape())),
                rows_used.eq(Cat(tile.rows > row for row in range(build.rows))),
                cols_used.eq(Cat(tile.cols > col for col in range(build.cols))),
            ]
            for column, item in zip(columns, self.cfg["items"], strict=True):
                m.d.sync += column.eq(pick(item, self.column))
            with m.Switch(tile.cols):
                for cols in range(1, build.cols):
                    with m.Case(cols):
                        m.d.sync += beats_left.eq(build.drain_beats(cols) - 1)
                with m.Default():
                    m.d.sync += beats_left.eq(self.beats - 1)

        described = self.o.settings
        m.d.sync += self.o.valid.eq(self.draining)
        with m.If(self.draining):
            m.d.sync += [self.o.beat.eq(beat), described.header.eq(header)]
            m.d.sync += described.last.eq(drain.ongoing("LAST_BEAT"))
            with m.Switch(beat):
                for number in range(self.beats):
                    cells = self._cells_of(number)
                    with m.Case(number):
                        used = Cat(cols_used[col] & rows_used[row] for col, row in cells)
                        m.d.sync += described.columns.eq(Cat(columns[col] for col, _ in cells))
                        m.d.sync += described.used.eq(used)
        return m

    def _cells_of(self, beat: int) -> list[tuple[int, int]]:
        """The column and the row that each lane reads on a beat."""
        rows, cols, lanes = self.build.rows, self.build.cols, self.build.lanes
        elements = range(rows * cols)[beat * lanes : (beat + 1) * lanes]
        return [divmod(element, rows) for element in elements]
