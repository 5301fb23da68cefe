"""Taking each finished tile out of the array, `lanes` sums at a time."""

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..pipeline import Stage, advance
from .buffer import Buffer
from .build import NpuBuild
from .commands import Opcode
from .counters import Countdown, Cursor
from .layouts import Command, Ends, Parameters, delayed, results_layout
from .loader import loaded_tile_layout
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
                "tiles": In(stream.Signature(loaded_tile_layout(build))),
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
        m.submodules.parameters = buffer = Buffer(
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
        array, requests, offered = self.build.array, buffer.requests, self.tiles.payload
        loaded = Signal.like(offered, name="loaded", reset_less=True)
        rows = Countdown("rows", bits=len(offered.tile.rows))
        channels = Countdown("channels", array.lanes, len(offered.tile.channels))
        beat = Signal.like(self.o.beat, name="beat")
        row_beat = Signal.like(self.o.beat, name="row_beat")
        draining = Signal()

        # The beat that is on offer.
        tag = Signal.like(requests.payload.tag, name="tag", reset_less=True)
        record = Signal.like(offered.record, name="record", reset_less=True)
        with m.If(requests.ready):
            last = channels.last & rows.last
            m.d.sync += [requests.valid.eq(draining), record.eq(loaded.record)]
            m.d.sync += [tag.beat.eq(beat), tag.results.count.eq(channels.taken), tag.last.eq(last)]
            with m.If(last | ~draining):
                m.d.comb += self.tiles.ready.eq(1)
                m.d.sync += [tag.results.ends.eq(loaded.tile.ends), draining.eq(self.tiles.valid)]
                m.d.sync += [loaded.eq(offered), beat.eq(0), row_beat.eq(0)]
                rows.start(m, offered.tile.rows)
                channels.start(m, offered.tile.channels)
            with m.Elif(channels.last):
                next_row = row_beat + array.cols // array.lanes
                m.d.sync += [
                    tag.results.ends.eq(Ends.ROW),
                    beat.eq(next_row),
                    row_beat.eq(next_row),
                ]
                rows.follow(m, rows)
                channels.start(m, loaded.tile.channels)
            with m.Else():
                m.d.sync += [tag.results.ends.eq(Ends.NOTHING), beat.eq(beat + 1)]
                channels.follow(m, channels)

        by_channel = self.command.opcode.matches(Opcode.CONVOLUTION, Opcode.DEPTHWISE)
        cursor, by_channel = Cursor("parameters"), delayed(m, by_channel, "by_channel")
        m.d.comb += [
            requests.p.offset.eq(Mux(by_channel, cursor.offset, record)),
            requests.p.tag.eq(tag),
        ]
        with m.If(requests.valid & requests.ready):
            cursor.move(m, self.build.record_bytes, tag.results.ends)
