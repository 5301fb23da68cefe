"""The MAC array behind its three input streams."""

from amaranth.hdl import Cat, Module, ResetSignal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..payloads import tdata_layout
from ..ports import Build, Stream
from .grid import Grid
from .sequencer import Sequencer


class TiledArray(wiring.Component):
    """(x - Zx) @ (w - Zw) + bias, a tile at a time. One tile drains while the next one fills.

    x, w: a column of x and a row of w, taken together. `x.payload.last` ends the tile.
    cfg: the tile's settings, read throughout it and taken with its last beat.
    room: the output queue has places for a whole tile.
    issue: a beat of the drain begins.
    o: that beat, `latency` clocks later, with the sequencer's settings. It cannot stall.
    """

    def __init__(self, build: Build, cfg: Stream) -> None:
        self.sequencer = Sequencer(build, cfg)
        self.grid = Grid(build, self.sequencer.o.settings.shape(), late=Sequencer.latency)
        self.latency = Sequencer.latency + self.grid.latency
        x = data.StructLayout({"codes": self.grid.i.x.shape(), "last": 1})
        super().__init__(
            {
                "x": In(stream.Signature(x)),
                "w": In(stream.Signature(self.grid.i.w.shape())),
                "cfg": In(stream.Signature(tdata_layout(cfg))),
                "room": In(1),
                "issue": Out(1),
                "o": Out(self.grid.o.signature),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        m.submodules.sequencer = sequencer = self.sequencer
        m.submodules.grid = grid = self.grid
        beat, last = grid.i, self.x.payload.last
        tile, columns = self.cfg.payload.header, self.cfg.payload["items"]

        offered = self.x.valid & self.w.valid & self.cfg.valid & ~ResetSignal()
        m.d.comb += [
            self.x.ready.eq(offered & (~last | sequencer.may_finish)),
            self.w.ready.eq(self.x.ready),
            self.cfg.ready.eq(self.x.ready & last),
        ]
        m.d.comb += [
            beat.valid.eq(self.x.ready),
            beat.last.eq(last),
            beat.x.eq(self.x.payload.codes),
            beat.w.eq(self.w.payload),
            beat.x_zero_point.eq(tile.x_zero_point),
            beat.w_zero_points.eq(Cat(column.w_zero_point for column in columns)),
            beat.x_signed.eq(tile.x_signed),
            beat.w_signed.eq(tile.w_signed),
            beat.overflow.eq(tile.acc_overflow),
        ]
        m.d.comb += [
            sequencer.cfg.eq(self.cfg.payload),
            sequencer.last.eq(last),
            sequencer.room.eq(self.room),
            sequencer.finish.eq(self.cfg.ready),
            self.issue.eq(sequencer.draining),
        ]
        request = sequencer.o
        m.d.comb += [
            grid.read.valid.eq(request.valid),
            grid.read.settings.eq(request.settings),
            grid.read.beat.eq(request.beat),
            grid.read.biases.eq(Cat(column.bias for column in request.settings.columns)),
            grid.read.overflow.eq(request.settings.header.acc_overflow),
        ]
        wiring.connect(m, grid.o, wiring.flipped(self.o))
        return m
