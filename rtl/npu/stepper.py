"""Feeding the array: a term of every sum on each clock."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..pipeline import Stage
from .buffer import Buffer
from .build import NpuBuild
from .commands import Opcode
from .counters import Cursor
from .layouts import Command, Ends, block_channels, delayed
from .loader import SLOTS, slot_rows
from .reader import read_port
from .walker import chunk_layout


def terms_stage(build: NpuBuild) -> Stage:
    """A convolution has `x_of_row`, and the other layers `x_of_channel`. `last` ends a tile."""
    by_channel = data.ArrayLayout(8, build.depthwise_channels)
    return Stage(
        None,
        last=1,
        x_of_row=data.ArrayLayout(8, build.array.rows),
        x_of_channel=by_channel,
        w=by_channel,
        w_zero_points=by_channel,
    )


class Stepper(wiring.Component):
    """Steps through each chunk, and joins each step's x to its weights.

    The weights are packed in the order of the steps, so a cursor finds them. A tile's last step
    waits for `may_finish`, since it overwrites the cells' results. It then raises `finish`, and
    its terms come out `Buffer.latency + 1` clocks later.
    """

    def __init__(self, build: NpuBuild) -> None:
        self.build = build
        super().__init__(
            {
                "command": In(Command),
                "memory": Out(read_port(build)),
                "chunks": In(stream.Signature(chunk_layout(build))),
                "slot": Out(range(SLOTS)),
                "rows": In(slot_rows(build)),
                "release": Out(1),
                "may_finish": In(1),
                "finish": Out(1),
                "outside": Out(1),
                "o": Out(terms_stage(build)),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        build, command = self.build, self.command
        step = data.StructLayout(
            {"index": range(build.chunk_bytes), "zero_points": 1, "ends_chunk": 1, "ends_tile": 1}
        )
        capacity = build.capacities.weights
        m.submodules.weights = buffer = Buffer(build, capacity, build.depthwise_channels, step)
        wiring.connect(m, buffer.memory, wiring.flipped(self.memory))
        m.d.comb += [
            buffer.base.eq(command.weights),
            buffer.size.eq(command.weights_bytes),
            buffer.ahead.eq(build.ahead.weights),
            buffer.allowed.eq(self.may_finish | ~buffer.head.ends_tile),
            self.finish.eq(buffer.granted & buffer.head.ends_tile),
            self.outside.eq(buffer.outside),
        ]
        m.d.sync += self.release.eq(buffer.granted & buffer.head.ends_chunk)
        self._request(m, buffer)
        self._join(m, buffer)
        return m

    def _request(self, m: Module, buffer: Buffer) -> None:
        command, chunk, requests = self.command, self.chunks.payload, buffer.requests
        pools = delayed(m, command.opcode.matches(Opcode.AVERAGE_POOL, Opcode.MAX_POOL), "pools")
        adds = delayed(m, command.opcode == Opcode.ADD, "adds")

        # The step that is on offer. Each tile may open with one that reads zero points.
        step = Signal.like(requests.payload.tag, name="step")
        ends = Signal(Ends)
        index = Signal.like(step.index, name="index")
        opening = Signal(init=1)
        with m.If(requests.ready):
            m.d.sync += [requests.valid.eq(self.chunks.valid), ends.eq(Ends.NOTHING)]
            m.d.sync += [step.index.eq(index), step.zero_points.eq(0)]
            m.d.sync += [step.ends_chunk.eq(0), step.ends_tile.eq(0)]
            with m.If(self.chunks.valid & opening & command.w_zero_points):
                m.d.sync += [step.zero_points.eq(1), opening.eq(0)]
            with m.Elif(self.chunks.valid & (index != chunk.last_step)):
                m.d.sync += index.eq(index + 1)
            with m.Elif(self.chunks.valid):
                ends_tile = chunk.tile.ends != Ends.NOTHING
                m.d.comb += self.chunks.ready.eq(1)
                m.d.sync += [step.ends_chunk.eq(1), step.ends_tile.eq(ends_tile)]
                m.d.sync += [ends.eq(chunk.tile.ends), index.eq(0), opening.eq(ends_tile)]

        cursor, size = Cursor("weights"), block_channels(m, command, self.build)
        m.d.comb += [
            requests.p.offset.eq(cursor.offset),
            requests.p.skip.eq(pools),
            requests.p.tag.eq(step),
        ]
        # ADD takes its first operand in one step, and its second in the next.
        with m.If(requests.valid & requests.ready & (step.ends_tile | ~adds)):
            cursor.move(m, size, ends)

    def _join(self, m: Module, buffer: Buffer) -> None:
        o, step, chunk_bits = self.o, buffer.tag, 8 * self.build.chunk_bytes
        rows = [getattr(self.rows, f"row{row}") for row in range(self.build.array.rows)]
        with m.If(buffer.next_valid & buffer.next_tag.ends_chunk):
            m.d.sync += self.slot.eq(self.slot + 1)
        m.d.sync += o.valid.eq(buffer.valid & ~step.zero_points)
        with m.If(buffer.valid):
            m.d.sync += [
                o.last.eq(step.ends_tile),
                o.x_of_row.eq(Cat(row[:chunk_bits].word_select(step.index, 8) for row in rows)),
                o.x_of_channel.eq(rows[0]),
                o.w.eq(buffer.data),
            ]
            with m.If(step.zero_points | ~self.command.w_zero_points):
                m.d.sync += o.w_zero_points.eq(Mux(step.zero_points, buffer.data, 0))
