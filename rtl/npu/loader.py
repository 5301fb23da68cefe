"""From reads of the input to chunks, padded and ready for the array."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from .buffer import Buffer, request_layout
from .build import LEAP_BYTES, NpuBuild
from .commands import SIZE_BITS, Opcode
from .layouts import Command, Ends, delayed, tile_layout
from .locator import read_tag
from .queues import LUT_RAM, ShortQueue
from .reader import read_port
from .walker import chunk_layout

SLOTS = 16
"""The chunks that may wait for the array."""


def slot_rows(build: NpuBuild) -> wiring.Signature:
    """What a slot holds for each row. Row 0 also holds all channels of a depthwise tile."""
    sizes = [build.input_read_bytes] + [build.chunk_bytes] * (build.array.rows - 1)
    return wiring.Signature({f"row{row}": Out(8 * size) for row, size in enumerate(sizes)})


def loaded_tile_layout(build: NpuBuild) -> data.StructLayout:
    """`record` is where an average pool's scale lies in the parameters."""
    return data.StructLayout({"tile": tile_layout(build), "record": SIZE_BITS})


class Loader(wiring.Component):
    """Reads the input buffer, puts the zero point in the padding, and stages each row's bytes.

    A read gives many terms of one row, but the array needs one term of every row. So the rows of
    a chunk gather in a slot. `chunks` and `tiles` announce what is whole, `rows` shows the slot
    that `slot` named a clock ago, and `release` frees the oldest.
    """

    def __init__(self, build: NpuBuild) -> None:
        self.build = build
        super().__init__(
            {
                "command": In(Command),
                "memory": Out(read_port(build)),
                "reads": In(stream.Signature(request_layout(read_tag(build)))),
                "chunks": Out(stream.Signature(chunk_layout(build))),
                "tiles": Out(stream.Signature(loaded_tile_layout(build))),
                "slot": In(range(SLOTS)),
                "rows": Out(slot_rows(build)),
                "release": In(1),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        build, command = self.build, self.command
        capacity = build.capacities.input
        m.submodules.input = buffer = Buffer(
            build, capacity, build.input_read_bytes, read_tag(build)
        )
        wiring.connect(m, buffer.memory, wiring.flipped(self.memory))
        wiring.connect(m, wiring.flipped(self.reads), buffer.requests)
        m.d.comb += [
            buffer.base.eq(command.input),
            buffer.size.eq(command.input_bytes),
            buffer.ahead.eq(command.input_ahead),
            buffer.leap.eq(Mux(command.input_leaps, LEAP_BYTES, capacity)),
        ]

        booked = Signal(range(SLOTS + 1))
        books = buffer.granted & buffer.head.turn.ends_chunk
        with m.If(books & ~self.release):
            m.d.sync += booked.eq(booked + 1)
        with m.Elif(self.release & ~books):
            m.d.sync += booked.eq(booked - 1)
        m.d.comb += buffer.allowed.eq(~booked[-1])

        self._stage(m, buffer)
        self._announce(m, buffer)
        return m

    def _stage(self, m: Module, buffer: Buffer) -> None:
        width, tag = self.build.input_read_bytes, buffer.tag
        filling = Signal(range(SLOTS))
        padded = Signal(8 * width, reset_less=True)
        written_slot = Signal(range(SLOTS), reset_less=True)
        written_row = Signal(self.build.array.rows)
        m.d.sync += written_row.eq(0)
        with m.If(buffer.valid):
            codes = (
                Mux(tag.inside[byte], buffer.data.word_select(byte, 8), self.command.x_zero_point)
                for byte in range(width)
            )
            m.d.sync += [
                padded.eq(Cat(codes)),
                written_row.eq(1 << tag.turn.row),
                written_slot.eq(filling),
                filling.eq(filling + tag.turn.ends_chunk),
            ]
        for row, (name, member) in enumerate(slot_rows(self.build).members.items()):
            m.submodules[f"slots{row}"] = slots = memory.Memory(
                shape=member.shape, depth=SLOTS, init=[], attrs=LUT_RAM
            )
            write = slots.write_port()
            read = slots.read_port()
            m.d.comb += [
                write.en.eq(written_row[row]),
                write.addr.eq(written_slot),
                write.data.eq(padded),
                read.addr.eq(self.slot),
                getattr(self.rows, name).eq(read.data),
            ]

    def _announce(self, m: Module, buffer: Buffer) -> None:
        """The queues cannot fill, since a chunk keeps its slot until the array has taken it."""
        m.submodules.chunk_queue = chunks = ShortQueue(self.chunks.payload.shape(), SLOTS)
        m.submodules.tile_queue = tiles = ShortQueue(self.tiles.payload.shape(), SLOTS)
        wiring.connect(m, chunks.o, wiring.flipped(self.chunks))
        wiring.connect(m, tiles.o, wiring.flipped(self.tiles))
        turn = buffer.tag.turn
        m.d.comb += [
            chunks.i.valid.eq(buffer.valid & turn.ends_chunk),
            chunks.i.payload.eq(turn.chunk),
        ]

        # An average divides by the taps inside the image, so each padded tap skips a record.
        averages = delayed(m, self.command.opcode == Opcode.AVERAGE_POOL, "averages")
        record = Signal(SIZE_BITS)
        next_record = Signal(SIZE_BITS)
        is_padding = averages & ~buffer.tag.inside[0]
        m.d.comb += next_record.eq(Mux(is_padding, record + self.build.record_bytes, record))
        m.d.sync += tiles.i.valid.eq(0)
        with m.If(chunks.i.valid):
            m.d.sync += [tiles.i.p.tile.eq(turn.chunk.tile), tiles.i.p.record.eq(next_record)]
            with m.If(turn.chunk.tile.ends == Ends.NOTHING):
                m.d.sync += record.eq(next_record)
            with m.Else():
                m.d.sync += [tiles.i.valid.eq(1), record.eq(0)]
