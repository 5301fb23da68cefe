"""Taking each finished tile out of the array, `lanes` sums at a time."""

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..pipeline import Stage, advance
from .buffer import Buffer
from .build import NpuBuild
from .commands import Opcode
from .counters import Countdown, Cursor
from .layouts import Command, Ends, Parameters, delayed, results_layout, tile_layout
from .reader import read_port


def drain_stage(build: NpuBuild) -> Stage:
    """The cells from `beat * lanes` on, counted along the rows, and their channels' parameters."""
    array = build.array
    return Stage(
        results_layout(build),
        beat=range(array.drain_beats(array.cols)),
        parameters=data.ArrayLayout(Parameters, array.lanes),
    )


class Drainer(wiring.Component):
    """Goes along each row of a tile, and joins each beat of sums to its channels' parameters.

    The cells hold a tile's results from `finish` until its last beat is granted, and are `free`
    otherwise. A beat needs `room` at the output. It comes out `Buffer.latency + 1` clocks later.
    """

    def __init__(self, build: NpuBuild) -> None:
        self.build = build
        super().__init__(
            {
                "command": In(Command),
                "memory": Out(read_port(build)),
                "tiles": In(stream.Signature(tile_layout(build))),
                "finish": In(1),
                "free": Out(1, init=1),
                "room": In(1),
                "outside": Out(1),
                "o": Out(drain_stage(build)),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        build, command, o = self.build, self.command, self.o
        tag = data.StructLayout(
            {"beat": o.beat.shape(), "results": results_layout(build), "last": 1}
        )
        m.submodules.buffer = buffer = Buffer(
            build, build.capacities.parameters, build.record_bytes, tag
        )
        wiring.connect(m, buffer.memory, wiring.flipped(self.memory))
        m.d.comb += [
            buffer.base.eq(command.parameters),
            buffer.size.eq(command.parameters_bytes),
            buffer.ahead.eq(build.ahead.parameters),
            buffer.allowed.eq(self.room & ~self.free),
            self.outside.eq(buffer.outside),
        ]
        with m.If(self.finish):
            m.d.sync += self.free.eq(0)
        with m.Elif(buffer.granted & buffer.head.last):
            m.d.sync += self.free.eq(1)
        self._request(m, buffer)
        with advance(m, buffer, o, buffer.tag.results):
            m.d.sync += [o.beat.eq(buffer.tag.beat), o.parameters.eq(buffer.data)]
        return m

    def _request(self, m: Module, buffer: Buffer) -> None:
        array, requests, cursor = self.build.array, buffer.requests, Cursor("parameters")
        by_channel = self.command.opcode.matches(Opcode.CONVOLUTION, Opcode.DEPTHWISE)
        by_channel = delayed(m, by_channel, "by_channel")
        tile = Signal.like(self.tiles.payload, name="tile", reset_less=True)
        rows = Countdown("rows", bits=len(tile.rows))
        channels = Countdown("channels", array.lanes, len(tile.channels))
        beat, row_beat = Signal.like(self.o.beat), Signal.like(self.o.beat)
        draining, ends = Signal(), Signal(Ends)
        with m.If(~channels.last):
            m.d.comb += ends.eq(Ends.NOTHING)
        with m.Elif(~rows.last):
            m.d.comb += ends.eq(Ends.ROW)
        with m.Else():
            m.d.comb += ends.eq(tile.ends)

        last = channels.last & rows.last
        with m.If(requests.ready | ~requests.valid):
            m.d.sync += requests.valid.eq(draining)
            with m.If(draining):
                request = requests.payload
                m.d.sync += [
                    request.offset.eq(Mux(by_channel, cursor.offset, tile.record)),
                    request.tag.beat.eq(beat),
                    request.tag.results.count.eq(Mux(channels.last, channels.left, array.lanes)),
                    request.tag.results.ends.eq(ends),
                    request.tag.last.eq(last),
                ]
                cursor.move(m, self.build.record_bytes, ends)
            with m.If(~draining | last):
                m.d.comb += self.tiles.ready.eq(1)
                m.d.sync += draining.eq(self.tiles.valid)
                m.d.sync += [tile.eq(self.tiles.payload), beat.eq(0), row_beat.eq(0)]
                rows.start(m, self.tiles.p.rows)
                channels.start(m, self.tiles.p.channels)
            with m.Elif(channels.last):
                next_row = row_beat + array.cols // array.lanes
                m.d.sync += [beat.eq(next_row), row_beat.eq(next_row)]
                rows.follow(m, rows)
                channels.start(m, tile.channels)
            with m.Else():
                m.d.sync += beat.eq(beat + 1)
                channels.follow(m, channels)
