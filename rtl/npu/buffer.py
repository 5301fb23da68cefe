"""An on-chip buffer: a window on a tensor in memory, which slides along as it is read."""

from amaranth.hdl import Cat, Module, ShapeLike, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from .build import NpuBuild
from .commands import SIZE_BITS
from .fetcher import Fetcher
from .layouts import OFFSET, below
from .queues import Relay
from .reader import read_port
from .ring import Ring


def request_layout(tag: ShapeLike) -> data.StructLayout:
    """A read at `offset`. One that needs no data has `skip`, and only carries its `tag`."""
    return data.StructLayout({"offset": OFFSET, "skip": 1, "tag": tag})


class Buffer(wiring.Component):
    """Reads `width` bytes at any offset of the tensor at `base`, on every clock.

    A request waits as `head` until its bytes have arrived and it is `allowed`. It is then
    `granted`, and `latency` clocks later its `data` and `tag` are `valid`, which `next_valid` and
    `next_tag` show a clock ahead. Bytes outside the tensor are undefined, and `outside` marks a
    read that starts past its end.
    """

    latency = Ring.latency

    def __init__(self, build: NpuBuild, capacity: int, width: int, tag: ShapeLike) -> None:
        self.build, self.capacity, self.width = build, capacity, width
        super().__init__(
            {
                "base": In(32),
                "size": In(SIZE_BITS),
                "ahead": In(range(capacity + 1)),
                "leap": In(range(capacity + 1), init=capacity),
                "memory": Out(read_port(build)),
                "requests": In(stream.Signature(request_layout(tag))),
                "head": Out(tag),
                "allowed": In(1),
                "granted": Out(1),
                "outside": Out(1),
                "valid": Out(1),
                "data": Out(8 * width),
                "tag": Out(tag),
                "next_valid": Out(1),
                "next_tag": Out(tag),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        m.submodules.fetcher = fetcher = Fetcher(self.build, self.capacity, self.width)
        m.submodules.ring = ring = Ring(self.build, self.capacity, self.width)
        wiring.connect(m, fetcher.memory, wiring.flipped(self.memory))

        def held(offset: Value) -> Value:
            return (
                fetcher.streaming & ~below(offset, fetcher.lowest) & ~below(fetcher.highest, offset)
            )

        m.submodules.relay = relay = Relay(self.requests.payload.shape())
        wiring.connect(m, wiring.flipped(self.requests), relay.i)
        requests, request = relay.o, relay.o.payload
        present = Signal()
        skip = Signal()
        found = Signal()
        wanted = Signal(OFFSET)
        m.d.comb += [
            self.granted.eq(found & self.allowed),
            requests.ready.eq(~present | self.granted),
        ]
        with m.If(requests.ready):
            m.d.sync += [
                present.eq(requests.valid),
                found.eq(requests.valid & (request.skip | held(request.offset))),
                skip.eq(request.skip),
                self.head.eq(request.tag),
            ]
            with m.If(requests.valid & ~request.skip):
                m.d.sync += wanted.eq(request.offset)
        with m.Else():
            m.d.sync += found.eq(skip | held(wanted))
        m.d.sync += self.outside.eq(present & ~skip & ~below(wanted, self.size))

        m.d.comb += [
            fetcher.base.eq(self.base),
            fetcher.size.eq(self.size),
            fetcher.ahead.eq(self.ahead),
            fetcher.leap.eq(self.leap),
            fetcher.wanted.eq(wanted),
            fetcher.waiting.eq(present & ~found),
            ring.rewind.eq(fetcher.rewind),
            ring.start.eq(fetcher.start),
            ring.append.eq(self.memory.arrived),
            ring.word.eq(self.memory.word),
            ring.read.eq(self.granted & ~skip),
            ring.offset.eq(wanted),
            self.data.eq(ring.data),
        ]

        head = Value.cast(self.head)
        valids = Signal(self.latency)
        tags = Signal(self.latency * len(head), reset_less=True)
        m.d.sync += [valids.eq(Cat(self.granted, valids)), tags.eq(Cat(head, tags))]
        m.d.comb += Cat(self.next_valid, self.valid).eq(valids[-2:])
        m.d.comb += Cat(self.next_tag, self.tag).eq(tags[-2 * len(head) :])
        return m
