"""The array's control: when a tile may finish, and which of its cells come out on each clock."""

from amaranth.hdl import Cat, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..payloads import layout_of, pick, tdata_layout
from ..pipeline import Stage
from ..ports import Build, Stream


class Sequencer(wiring.Component):
    """Lets a tile finish only when it can drain without ever stalling, and then drains it.

    cfg: the settings of the tile that is filling.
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
            m.next = "IDLE"
            with m.If(self.finish), m.Switch(self.cfg.header.cols):
                for cols in range(1, build.cols + 1):
                    with m.Case(cols):
                        m.d.sync += beats_left.eq(build.drain_beats(cols) - 1)
                        m.next = "MORE_BEATS" if build.drain_beats(cols) > 1 else "LAST_BEAT"

        with m.FSM(name="drain") as drain:
            with m.State("IDLE"):
                start_or_rest()
            with m.State("MORE_BEATS"):
                m.d.sync += [beat.eq(beat + 1), beats_left.eq(beats_left - 1)]
                with m.If(beats_left == 1):
                    m.next = "LAST_BEAT"
            with m.State("LAST_BEAT"):
                start_or_rest()
        m.d.comb += self.may_finish.eq(self.room & ~drain.ongoing("MORE_BEATS"))
        m.d.comb += self.draining.eq(~drain.ongoing("IDLE"))

        # The finished tile's settings are held, since cfg moves on to the next tile's.
        header = Signal(self.o.settings.header.shape(), reset_less=True)
        columns = [
            Signal(self.column, name=f"column_{col}", reset_less=True) for col in range(build.cols)
        ]
        with m.If(self.finish):
            m.d.sync += [beat.eq(0), header.eq(pick(self.cfg.header, header.shape()))]
            for column, item in zip(columns, self.cfg["items"], strict=True):
                m.d.sync += column.eq(pick(item, self.column))

        m.d.sync += self.o.valid.eq(self.draining)
        with m.If(self.draining):
            m.d.sync += [
                self.o.beat.eq(beat),
                self.o.settings.header.eq(header),
                self.o.settings.last.eq(drain.ongoing("LAST_BEAT")),
            ]
            self._describe_lanes(m, beat, header, columns)
        return m

    def _describe_lanes(
        self, m: Module, beat: Value, tile: data.View, columns: list[data.View]
    ) -> None:
        """Element `beat * lanes + lane` is in column `element // rows`, row `element % rows`."""
        rows, lanes, settings = self.build.rows, self.build.lanes, self.o.settings
        with m.Switch(beat):
            for number in range(self.beats):
                cells = [divmod(number * lanes + lane, rows) for lane in range(lanes)]
                cells = [(col, row) for col, row in cells if col < len(columns)]
                used = ((tile.cols > col) & (tile.rows > row) for col, row in cells)
                with m.Case(number):
                    m.d.sync += settings.columns.eq(Cat(columns[col] for col, _ in cells))
                    m.d.sync += settings.used.eq(Cat(used))
