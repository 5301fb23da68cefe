"""Where stalls are absorbed, so that the arithmetic between them never has to stop."""

from amaranth.hdl import Module, Shape, ShapeLike, Signal
from amaranth.lib import memory, stream, wiring
from amaranth.lib.wiring import In, Out


class OutputQueue(wiring.Component):
    """A FIFO whose places are booked before a pipeline fills them.

    issue: books a place for a beat that will arrive `latency` clocks later.
    room: there are places for `burst` more. While the output flows freely, there always are.
    i: the beats as they arrive. They cannot be refused.
    o: the same beats, at least 2 clocks later.
    """

    # Clocks by which `room`, and what is decided from it, may trail the bookings.
    _LAG = 3

    def __init__(self, shape: ShapeLike, latency: int, burst: int = 1) -> None:
        self.width, self.spare = Shape.cast(shape).width, burst + self._LAG
        self.depth = 1 << (latency + 3 + self.spare).bit_length()
        super().__init__(
            {
                "issue": In(1),
                "room": Out(1, init=1),
                "i": In(stream.Signature(shape, always_ready=True)),
                "o": Out(stream.Signature(shape)),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        m.submodules.storage = storage = memory.Memory(shape=self.width, depth=self.depth, init=[])
        write, read = storage.write_port(), storage.read_port(domain="comb")
        head, tail, booked = (Signal(range(self.depth), name=n) for n in ("head", "tail", "booked"))
        front = Signal(self.width, reset_less=True)

        m.d.comb += [write.en.eq(self.i.valid), write.addr.eq(tail), write.data.eq(self.i.payload)]
        with m.If(self.i.valid):
            m.d.sync += tail.eq(tail + 1)

        # `booked` stays below the depth, so equal pointers always mean an empty queue.
        leaves = Signal()
        m.d.comb += leaves.eq((head != tail) & (~self.o.valid | self.o.ready))
        m.d.comb += [read.addr.eq(head), self.o.payload.eq(front)]
        with m.If(leaves):
            m.d.sync += [front.eq(read.data), self.o.valid.eq(1), head.eq(head + 1)]
        with m.Elif(self.o.ready):
            m.d.sync += self.o.valid.eq(0)

        has_left = Signal()
        m.d.sync += [has_left.eq(leaves), booked.eq(booked + self.issue - has_left)]
        m.d.sync += self.room.eq(booked < self.depth - self.spare)
        return m
