"""What lies between the NPU's parts, so that one's stall reaches the next a clock later."""

from amaranth.hdl import Module, Shape, ShapeLike, Signal
from amaranth.lib import fifo, memory, stream, wiring
from amaranth.lib.wiring import In, Out

# Yosys need not build logic for a word that is read as it is written: no such word is used.
BLOCK_RAM: dict[str, int | str] = {"ram_style": "block", "no_rw_check": 1}
LUT_RAM = BLOCK_RAM | {"ram_style": "distributed"}


class Relay(wiring.Component):
    """Passes a stream on a clock later. Its `ready` is a register too, so it has a spare place."""

    def __init__(self, shape: ShapeLike) -> None:
        self.shape = shape
        super().__init__({"i": In(stream.Signature(shape)), "o": Out(stream.Signature(shape))})

    def elaborate(self, platform: None) -> Module:
        m = Module()
        front = Signal(Shape.cast(self.shape).width, reset_less=True)
        spare = Signal.like(front, name="spare")
        spare_is_free = Signal(init=1)
        m.d.comb += [self.i.ready.eq(spare_is_free), self.o.payload.eq(front)]
        with m.If(spare_is_free):
            m.d.sync += spare.eq(self.i.payload)
        with m.If(self.o.ready | ~self.o.valid):
            m.d.sync += [self.o.valid.eq(self.i.valid | ~spare_is_free), spare_is_free.eq(1)]
            with m.If(spare_is_free):
                m.d.sync += front.eq(self.i.payload)
            with m.Else():
                m.d.sync += front.eq(spare)
        with m.Elif(self.i.valid):
            m.d.sync += spare_is_free.eq(0)
        return m


class ShortQueue(wiring.Component):
    """A FIFO of `depth` places and a relay. Its writer sees to it that they never fill."""

    def __init__(self, shape: ShapeLike, depth: int) -> None:
        self.shape, self.depth = shape, depth
        entrance = stream.Signature(shape, always_ready=True)
        super().__init__({"i": In(entrance), "o": Out(stream.Signature(shape))})

    def elaborate(self, platform: None) -> Module:
        m = Module()
        m.submodules.relay = relay = Relay(self.shape)
        m.submodules.places = places = fifo.SyncFIFO(
            width=Shape.cast(self.shape).width, depth=self.depth
        )
        wiring.connect(m, relay.o, wiring.flipped(self.o))
        m.d.comb += [
            places.w_en.eq(self.i.valid),
            places.w_data.eq(self.i.payload),
            relay.i.valid.eq(places.r_rdy),
            relay.i.payload.eq(places.r_data),
            places.r_en.eq(relay.i.ready),
        ]
        return m


class LongQueue(wiring.Component):
    """A FIFO in block RAM, which gives a value on every second clock.

    `depth` is a power of two, and the writer keeps `level`, the places in use, below it.
    """

    def __init__(self, shape: ShapeLike, depth: int) -> None:
        self.shape, self.depth = shape, depth
        entrance = stream.Signature(shape, always_ready=True)
        members = {"i": In(entrance), "o": Out(stream.Signature(shape)), "level": Out(range(depth))}
        super().__init__(members)

    def elaborate(self, platform: None) -> Module:
        m = Module()
        width = Shape.cast(self.shape).width
        m.submodules.places = places = memory.Memory(
            shape=width, depth=self.depth, init=[], attrs=BLOCK_RAM
        )
        write = places.write_port()
        read = places.read_port()
        head = Signal(range(self.depth))
        tail = Signal(range(self.depth))
        m.d.comb += [
            write.en.eq(self.i.valid),
            write.addr.eq(tail),
            write.data.eq(self.i.payload),
            read.en.eq(~self.o.valid),
            read.addr.eq(head),
            self.o.payload.eq(read.data),
            self.level.eq(tail - head),
        ]
        with m.If(self.i.valid):
            m.d.sync += tail.eq(tail + 1)
        with m.If(~self.o.valid):
            m.d.sync += self.o.valid.eq(head != tail)
        with m.Elif(self.o.ready):
            m.d.sync += [self.o.valid.eq(0), head.eq(head + 1)]
        return m
