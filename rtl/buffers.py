"""Where stalls are absorbed, so that the arithmetic between them never has to stop."""

from amaranth.hdl import Module, Signal
from amaranth.lib import memory, stream, wiring
from amaranth.lib.wiring import In, Out

from .logic import register, wire


class OutputQueue(wiring.Component):
    """A FIFO whose places are booked before a pipeline fills them.

    Each `issue` books a place for a beat that arrives `latency` clocks later. `room` promises
    places for `burst` more. While the output flows freely, there is always room.
    """

    # Clocks by which `room` and what is decided from it trail the bookings.
    _LAG = 3

    def __init__(self, width: int, latency: int, burst: int = 1) -> None:
        self.spare = burst + self._LAG
        self.depth = 1 << (latency + 3 + self.spare).bit_length()
        super().__init__(
            {
                "issue": In(1),
                "room": Out(1, init=1),
                "i": In(stream.Signature(width, always_ready=True)),
                "o": Out(stream.Signature(width)),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        m.submodules.storage = storage = memory.Memory(
            shape=len(self.i.payload), depth=self.depth, init=[]
        )
        write, read = storage.write_port(), storage.read_port(domain="comb")
        head, tail, booked = (Signal(range(self.depth), name=n) for n in ("head", "tail", "booked"))

        left = Signal()

        # `booked` stays below the depth, so equal pointers always mean an empty queue.
        advance = wire(m, (head != tail) & (~self.o.valid | self.o.ready), "advance")
        m.d.comb += [
            write.en.eq(self.i.valid),
            write.addr.eq(tail),
            write.data.eq(self.i.payload),
            read.addr.eq(head),
            self.o.payload.eq(register(m, read.data, "front", enable=advance)),
        ]
        m.d.sync += [
            tail.eq(tail + self.i.valid),
            head.eq(head + advance),
            self.o.valid.eq(advance | (self.o.valid & ~self.o.ready)),
            left.eq(advance),
            booked.eq(booked + self.issue - left),
            self.room.eq(booked < self.depth - self.spare),
        ]
        return m
