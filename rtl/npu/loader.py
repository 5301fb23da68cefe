"""From the walker's places to chunks of input, padded and ready for the array."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, fifo, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from .buffer import Buffer, request_layout
from .build import BURST_BYTES, NpuBuild
from .commands import SIZE_BITS, Opcode
from .layouts import OFFSET, Command, Ends, delayed, tile_layout
from .reader import read_port
from .walker import place_layout, turn_layout

SLOTS = 16
"""The chunks that may wait for the array."""


def chunk_layout(build: NpuBuild) -> data.StructLayout:
    """A chunk has steps 0 to `last`."""
    return data.StructLayout({"last": range(build.chunk_bytes), "ends": Ends})


def rows_layout(build: NpuBuild) -> data.StructLayout:
    """What a slot holds for each row. Row 0 also holds all channels of a depthwise tile."""
    sizes = [build.input_read_bytes] + [build.chunk_bytes] * (build.array.rows - 1)
    return data.StructLayout({f"row{row}": 8 * size for row, size in enumerate(sizes)})


class Loader(wiring.Component):
    """Reads each place from the input buffer, puts the zero point in its padding, and stages it.

    A read gives many terms of one row, but the array needs one term of every row. So the rows of
    a chunk gather in a slot. `chunks` and `tiles` announce what is whole, `rows` shows the slot
    that `slot` names, and `release` frees the oldest.
    """

    def __init__(self, build: NpuBuild) -> None:
        self.build = build
        super().__init__(
            {
                "command": In(Command),
                "memory": Out(read_port(build)),
                "places": In(stream.Signature(place_layout(build))),
                "chunks": Out(stream.Signature(chunk_layout(build))),
                "tiles": Out(stream.Signature(tile_layout(build))),
                "slot": In(range(SLOTS)),
                "rows": Out(rows_layout(build)),
                "release": In(1),
            }
        )
        count = range(build.input_read_bytes + 1)
        # Bytes `first` up to `end` of a read lie inside the image.
        self._tag = data.StructLayout({"first": count, "end": count, "turn": turn_layout(build)})

    def elaborate(self, platform: None) -> Module:
        m = Module()
        build, command = self.build, self.command
        capacity = build.capacities.input
        m.submodules.buffer = buffer = Buffer(build, capacity, build.input_read_bytes, self._tag)
        wiring.connect(m, buffer.memory, wiring.flipped(self.memory))
        wiring.connect(m, self._locate(m), buffer.requests)
        m.d.comb += [
            buffer.base.eq(command.input),
            buffer.size.eq(command.input_bytes),
            buffer.ahead.eq(command.input_ahead),
            buffer.leap.eq(Mux(command.input_leaps, 4 * BURST_BYTES, capacity)),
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

    def _locate(self, m: Module) -> stream.Interface:
        """Each place's offset, and which of its bytes are padding. This takes four steps."""
        command, place, width = self.command, self.places.payload, self.build.input_read_bytes
        layout = request_layout(self._tag)
        m.submodules.requests = queue = fifo.SyncFIFOBuffered(width=layout.size, depth=4)
        valids = Signal(4)
        turns = [Signal.like(place.turn, name=f"turn{step}", reset_less=True) for step in range(3)]
        row_1, tap_1, along_1, row_2, column_2, offset_3, before_3, after_3 = (
            Signal(OFFSET, name=name, reset_less=True)
            for name in [
                "row_1",
                "tap_1",
                "along_1",
                "row_2",
                "column_2",
                "offset_3",
                "before_3",
                "after_3",
            ]
        )
        row_inside, request = Signal(), Signal(layout, reset_less=True)

        def within_read(count: Value) -> Value:
            bits = (width - 1).bit_length()
            return Mux(count < 0, 0, Mux(count[bits:].any(), width, count[:bits]))

        with m.If(queue.w_rdy):
            m.d.sync += valids.eq(Cat(self.places.valid, valids))
            m.d.sync += [new.eq(old) for new, old in zip(turns, [place.turn, *turns], strict=False)]
            m.d.sync += [
                row_1.eq(place.top + place.down),
                tap_1.eq(place.left + place.across),
                along_1.eq(place.along),
                row_2.eq(row_1),
                column_2.eq(tap_1 + along_1),
                row_inside.eq((row_2 >= 0) & (row_2 < command.input_bytes)),
                offset_3.eq(row_2 + column_2),
                before_3.eq(-column_2),
                after_3.eq(command.row_bytes - column_2),
                request.offset.eq(offset_3),
                request.skip.eq(~row_inside),
                request.tag.first.eq(within_read(before_3)),
                request.tag.end.eq(Mux(row_inside, within_read(after_3), 0)),
                request.tag.turn.eq(turns[-1]),
            ]
        m.d.comb += [
            self.places.ready.eq(queue.w_rdy),
            queue.w_en.eq(valids[-1]),
            queue.w_data.eq(request),
        ]
        requests = stream.Signature(layout).create(path=("located",))
        m.d.comb += [
            requests.valid.eq(queue.r_rdy),
            requests.payload.eq(queue.r_data),
            queue.r_en.eq(requests.ready),
        ]
        return requests

    def _stage(self, m: Module, buffer: Buffer) -> None:
        width, tag = self.build.input_read_bytes, buffer.tag
        filling, slot = Signal(range(SLOTS)), Signal(range(SLOTS), reset_less=True)
        padded = Signal(data.ArrayLayout(8, width), reset_less=True)
        written = Signal(self.build.array.rows)
        m.d.sync += written.eq(0)
        with m.If(buffer.valid):
            inside, ones = Signal(width), Const((1 << width) - 1, width)
            m.d.comb += inside.eq((ones << tag.first) & ~(ones << tag.end))
            codes = (
                Mux(inside[byte], buffer.data.word_select(byte, 8), self.command.x_zero_point)
                for byte in range(width)
            )
            m.d.sync += [
                padded.eq(Cat(codes)),
                written.eq(1 << tag.turn.row),
                slot.eq(filling),
                filling.eq(filling + tag.turn.ends_chunk),
            ]
        for row, (name, field) in enumerate(rows_layout(self.build)):
            m.submodules[f"slots{row}"] = slots = memory.Memory(
                shape=field.width, depth=SLOTS, init=[]
            )
            write, read = slots.write_port(), slots.read_port(domain="comb")
            m.d.comb += [
                write.en.eq(written[row]),
                write.addr.eq(slot),
                write.data.eq(padded),
                read.addr.eq(self.slot),
                self.rows[name].eq(read.data),
            ]

    def _announce(self, m: Module, buffer: Buffer) -> None:
        """The queues cannot fill, since a chunk keeps its slot until it has left them."""
        turn = buffer.tag.turn
        chunk, tile = Signal.like(self.chunks.payload), Signal.like(self.tiles.payload)
        averages = delayed(m, self.command.opcode == Opcode.AVERAGE_POOL, "averages")
        chunk_whole, tile_whole = Signal(), Signal()
        # An average divides by the taps inside the image, so each padded tap skips a record.
        is_padding = averages & ((buffer.tag.first != 0) | (buffer.tag.end == 0))
        record = Signal(SIZE_BITS)
        m.d.comb += chunk_whole.eq(buffer.valid & turn.ends_chunk)
        m.d.comb += [chunk.last.eq(turn.steps - 1), chunk.ends.eq(turn.ends)]
        m.d.sync += tile_whole.eq(0)
        with m.If(chunk_whole):
            skipped = Mux(is_padding, record + self.build.record_bytes, record)
            m.d.sync += record.eq(skipped)
            with m.If(turn.ends != Ends.NOTHING):
                m.d.sync += [
                    tile_whole.eq(1),
                    tile.rows.eq(turn.row + 1),
                    tile.channels.eq(turn.channels),
                    tile.ends.eq(turn.ends),
                    tile.record.eq(skipped),
                    record.eq(0),
                ]
        for name, port, value, whole in (
            ("chunk_queue", self.chunks, chunk, chunk_whole),
            ("tile_queue", self.tiles, tile, tile_whole),
        ):
            queue = fifo.SyncFIFOBuffered(width=value.shape().size, depth=SLOTS + 1)
            m.submodules[name] = queue
            m.d.comb += [
                queue.w_en.eq(whole),
                queue.w_data.eq(value),
                port.valid.eq(queue.r_rdy),
                port.payload.eq(queue.r_data),
                queue.r_en.eq(port.ready),
            ]
