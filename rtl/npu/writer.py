"""The write half of the AXI4 master."""

from math import ceil

from amaranth.hdl import Cat, Const, Module, Mux, ResetSignal, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from .build import WRITES_IN_FLIGHT, NpuBuild, write_pins
from .layouts import BUFFERABLE, INCREMENTING, OKAY, members_of

_PAGE_BITS = 12  # no burst may cross 4 kB


def piece_layout(build: NpuBuild) -> data.StructLayout:
    """Bytes 0 to `last` of `data`, to be written from `address` on."""
    return data.StructLayout(
        {"address": 32, "last": range(build.piece_bytes), "data": 8 * build.piece_bytes}
    )


class Writer(wiring.Component):
    """Writes each piece as one burst, with strobes on its own bytes only.

    A piece that would cross 4 kB goes a word at a time. `failed` marks an error response, and
    `idle` says that every piece taken has been answered.
    """

    def __init__(self, build: NpuBuild) -> None:
        self.build = build
        self.words = ceil((build.piece_bytes - 1) / build.bus_bytes) + 1  # the most in a piece
        own = {
            "pieces": In(stream.Signature(piece_layout(build))),
            "failed": Out(1),
            "idle": Out(1),
        }
        super().__init__(own | members_of(write_pins(build)))

    def elaborate(self, platform: None) -> Module:
        m = Module()
        bus_bytes = self.build.bus_bytes
        size, words = bus_bytes.bit_length() - 1, self.words
        m.d.comb += [
            self.awsize.eq(size),
            self.awburst.eq(INCREMENTING),
            self.awcache.eq(BUFFERABLE),
            self.bready.eq(~ResetSignal()),
        ]

        held = Signal()
        piece = Signal(piece_layout(self.build), reset_less=True)
        m.d.comb += self.pieces.ready.eq(~held)
        with m.If(~held):
            m.d.sync += [held.eq(self.pieces.valid), piece.eq(self.pieces.payload)]

        # The piece, moved to where its bytes lie in the bus's words.
        sending = Signal()
        starts = Signal()  # the next word starts a burst
        word_by_word = Signal()
        word_address = Signal(32 - size, reset_less=True)
        more = Signal(range(words + 1), reset_less=True)
        word = Signal(range(words), reset_less=True)
        placed = Signal(8 * bus_bytes * words, reset_less=True)
        first_byte = Signal(size, reset_less=True)  # of the next word
        last_byte = Signal(size, reset_less=True)  # of the last word
        with m.If(held & ~sending):
            m.d.sync += [held.eq(0), sending.eq(1)]
        with m.If(~sending):  # so wide an enable has no time for a gate
            skew = piece.address[:size]
            m.d.sync += [
                starts.eq(1),
                word_by_word.eq((piece.address[:_PAGE_BITS] + piece.last)[_PAGE_BITS]),
                word_address.eq(piece.address[size:]),
                first_byte.eq(skew),
                Cat(last_byte, more).eq(skew + piece.last),
                word.eq(0),
                placed.eq(piece.data << Cat(Const(0, 3), skew)),
            ]

        with m.If(self.awready):
            m.d.sync += self.awvalid.eq(0)
        with m.If(self.wready):
            m.d.sync += self.wvalid.eq(0)
        unanswered = Signal(range(WRITES_IN_FLIGHT + 1))
        started = Signal()
        free = (~self.awvalid | self.awready) & (~self.wvalid | self.wready)
        all_bytes = Const(2**bus_bytes - 1)
        to_the_end = Mux(more == 0, all_bytes >> ~last_byte, all_bytes)
        # A memory may keep an address waiting until it has all of the burst's data.
        with m.If(sending & Mux(starts, free & ~unanswered[-1], ~self.wvalid | self.wready)):
            with m.If(starts):
                m.d.comb += started.eq(1)
                m.d.sync += [
                    self.awvalid.eq(1),
                    self.awaddr.eq(word_address << size),
                    self.awlen.eq(Mux(word_by_word, 0, more)),
                ]
            m.d.sync += [
                self.wvalid.eq(1),
                self.wdata.eq(placed.word_select(word, 8 * bus_bytes)),
                self.wstrb.eq((all_bytes << first_byte) & to_the_end),
                self.wlast.eq(word_by_word | (more == 0)),
                sending.eq(more != 0),
                starts.eq(word_by_word),
                first_byte.eq(0),
                word_address.eq(word_address + 1),
                more.eq(more - 1),
                word.eq(word + 1),
            ]

        with m.If(started & ~self.bvalid):
            m.d.sync += unanswered.eq(unanswered + 1)
        with m.Elif(self.bvalid & ~started):
            m.d.sync += unanswered.eq(unanswered - 1)
        m.d.sync += self.failed.eq(self.bvalid & (self.bresp != OKAY))
        m.d.comb += self.idle.eq(~held & ~sending & (unanswered == 0))
        return m
