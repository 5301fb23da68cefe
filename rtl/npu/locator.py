"""From a place in the image to a read of the input buffer."""

from amaranth.hdl import Const, Module, Mux, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..pipeline import advance, new_stage
from .buffer import request_layout
from .build import NpuBuild
from .layouts import OFFSET, Command, below
from .walker import place_layout, turn_layout


def read_tag(build: NpuBuild) -> data.StructLayout:
    """`inside` has a bit for each byte of a read that lies in the image. The rest is padding."""
    return data.StructLayout({"inside": build.input_read_bytes, "turn": turn_layout(build)})


class Locator(wiring.Component):
    """Reads from offset = row + column.

    Byte i lies inside the image if 0 <= row < input_bytes and 0 <= column + i < row_bytes.
    It takes four clocks, and all of its stages wait together.
    """

    def __init__(self, build: NpuBuild) -> None:
        self.build = build
        places = stream.Signature(place_layout(build))
        reads = stream.Signature(request_layout(read_tag(build)))
        super().__init__({"command": In(Command), "i": In(places), "o": Out(reads)})

    def elaborate(self, platform: None) -> Module:
        m = Module()
        command, place, turn = self.command, self.i.payload, turn_layout(self.build)
        width = self.build.input_read_bytes

        def within_read(count: Value) -> Value:
            bits = (width - 1).bit_length()
            return Mux(count < 0, 0, Mux(count[bits:].any(), width, count[:bits]))

        summed = new_stage("summed", turn, row=OFFSET, column=OFFSET)
        sizes = dict.fromkeys(("offset", "to_start", "to_end"), OFFSET)
        measured = new_stage("measured", turn, row_inside=1, **sizes)
        byte = range(width + 1)
        clipped = new_stage("clipped", turn, offset=OFFSET, row_inside=1, start=byte, end=byte)
        masked = new_stage("masked", turn, offset=OFFSET, skip=1, inside=width)
        with m.If(self.o.ready):
            with advance(m, self.i, summed, place.turn):
                m.d.sync += summed.row.eq(place.top + place.down)
                m.d.sync += summed.column.eq(place.left + place.right)
            with advance(m, summed, measured):
                m.d.sync += [
                    measured.offset.eq(summed.row + summed.column),
                    measured.row_inside.eq(
                        (summed.row >= 0) & below(summed.row, command.input_bytes)
                    ),
                    measured.to_start.eq(-summed.column),
                    measured.to_end.eq(command.row_bytes - summed.column),
                ]
            with advance(m, measured, clipped):
                m.d.sync += [
                    clipped.offset.eq(measured.offset),
                    clipped.row_inside.eq(measured.row_inside),
                    clipped.start.eq(within_read(measured.to_start)),
                    clipped.end.eq(within_read(measured.to_end)),
                ]
            with advance(m, clipped, masked):
                ones = Const((1 << width) - 1, width)
                between = (ones << clipped.start) & ~(ones << clipped.end)
                m.d.sync += [
                    masked.offset.eq(clipped.offset),
                    masked.skip.eq(~clipped.row_inside),
                    masked.inside.eq(Mux(clipped.row_inside, between, 0)),
                ]
        read = self.o.payload
        m.d.comb += [self.i.ready.eq(self.o.ready), self.o.valid.eq(masked.valid)]
        m.d.comb += [read.offset.eq(masked.offset), read.skip.eq(masked.skip)]
        m.d.comb += [read.tag.inside.eq(masked.inside), read.tag.turn.eq(masked.settings)]
        return m
