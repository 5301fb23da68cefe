"""The array's control: when a beat goes in, and which cells come out."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..logic import ones_below, register, select, wire
from ..ports import SIDE, Build


class Sequencer(wiring.Component):
    """Lets a tile's last beat in only when the tile can drain without ever stalling.

    That is when the previous drain is ending and the output queue has `room` for a whole tile.
    Drain beat 0 is on the clock after that last beat.
    """

    def __init__(self, build: Build) -> None:
        self.build = build
        self.tile_beats = build.drain_beats(build.cols)
        super().__init__(
            {
                "offered": In(1),  # x, w and the tile's settings are all waiting
                "last": In(1),
                "rows": In(range(SIDE.stop)),
                "cols": In(range(SIDE.stop)),
                "room": In(1),
                "take": Out(1),
                "finish": Out(1),  # the beat being taken is a tile's last
                "free": Out(1, init=1),  # there is no drain, or this is its last beat
                "draining": Out(1),
                "beat": Out(range(max(2, self.tile_beats))),
                "used": Out(build.lanes),  # the lanes of this beat that are inside a ragged tile
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        build = self.build
        may_finish = Signal(init=1)
        m.d.comb += self.take.eq(self.offered & (~self.last | may_finish))
        m.d.comb += self.finish.eq(self.offered & self.last & may_finish)

        beats = [build.drain_beats(cols) for cols in range(1, build.cols + 1)]
        table = [beats[0], *beats]
        later = Signal(range(self.tile_beats + 1), reset_less=True)  # beats after this one
        single = select(self.cols, [count == 1 for count in table])
        free = wire(m, Mux(self.free, ~self.finish | single, later == 1), "free_next")
        m.d.sync += [
            later.eq(Mux(self.free, select(self.cols, [count - 1 for count in table]), later - 1)),
            self.free.eq(free),
            may_finish.eq(free & self.room),
            self.draining.eq(self.finish | ~self.free),
            self.beat.eq(Mux(self.free, 0, self.beat + 1)),
        ]

        rows = register(m, ones_below(self.rows, build.rows), "rows_used", enable=self.free)
        cols = register(m, ones_below(self.cols, build.cols), "cols_used", enable=self.free)
        cells = [row & col for col in cols for row in rows]
        by_beat = [Cat(cells[i : i + build.lanes]) for i in range(0, len(cells), build.lanes)]
        m.d.comb += self.used.eq(select(self.beat, by_beat))
        return m
