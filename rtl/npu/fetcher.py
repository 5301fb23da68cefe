"""Deciding which part of a tensor a buffer holds."""

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from .build import BURST_BYTES, URGENT_BYTES, NpuBuild
from .commands import SIZE_BITS
from .layouts import OFFSET, below, delayed
from .reader import read_port

_FAR = 1 << OFFSET.width - 1


class Fetcher(wiring.Component):
    """Streams the `size` bytes at `base` into a ring, up to `ahead` bytes past what is `wanted`.

    A read of `width` bytes finds its data if `lowest <= offset <= highest`. Outside the tensor
    there is nothing to wait for. If a `waiting` read lies below what the ring holds, or `leap`
    bytes beyond it, the stream starts again from there: slowly, but so any layer can run.
    """

    def __init__(self, build: NpuBuild, capacity: int, width: int) -> None:
        self.build, self.capacity, self.width = build, capacity, width
        super().__init__(
            {
                "base": In(32),
                "size": In(SIZE_BITS),
                "ahead": In(range(capacity + 1)),
                "leap": In(range(capacity + 1)),
                "wanted": In(OFFSET),
                "waiting": In(1),
                "memory": Out(read_port(build)),
                "rewind": Out(1),
                "start": Out(OFFSET),
                "streaming": Out(1),
                "lowest": Out(OFFSET),
                "highest": Out(OFFSET),
            }
        )

    def elaborate(self, platform: None) -> Module:
        m = Module()
        bus_bytes, ask = self.build.bus_bytes, self.memory.ask
        byte_bits, burst_bits = bus_bytes.bit_length() - 1, BURST_BYTES.bit_length() - 1
        asked = Signal(OFFSET)  # all before this offset has been asked for
        arrived = Signal(OFFSET)
        with m.If(self.memory.arrived):
            m.d.sync += arrived.eq(arrived + bus_bytes)
        complete = delayed(m, ~below(arrived, self.size), "complete")
        quiet = complete | delayed(m, ~below(arrived, asked), "caught_up")
        m.d.sync += self.highest.eq(Mux(complete, _FAR - 1, arrived - self.width))

        # A burst's worth is given up early, since these registers lag behind `asked`.
        oldest = Signal(OFFSET, reset_less=True)
        rewound = Signal(OFFSET, reset_less=True)
        m.d.sync += oldest.eq(asked - (self.capacity - BURST_BYTES))
        with m.If(below(rewound, oldest)):
            m.d.sync += self.lowest.eq(oldest)

        distance = delayed(m, asked - self.wanted, "distance")
        reach = delayed(m, self.ahead + self.width, "reach")
        back = delayed(m, -self.leap, "back")
        lost = delayed(
            m, self.waiting & (below(self.wanted, self.lowest) | below(distance, back)), "lost"
        )
        short = delayed(m, below(distance, reach), "short")
        m.d.sync += self.memory.urgent.eq(below(distance, URGENT_BYTES))

        beyond = Signal(OFFSET, reset_less=True)  # bytes of the tensor after the one at `asked`
        at_start = delayed(m, ~below(0, self.start), "at_start")
        with m.FSM(name="fetch"):
            with m.State("FINISH"):
                m.d.sync += self.start.eq(Mux(self.wanted < 0, 0, self.wanted))
                with m.If(quiet):
                    m.next = "ALIGN"
            with m.State("ALIGN"):
                m.d.sync += self.start.eq(self.start - (self.base + self.start)[:byte_bits])
                m.d.sync += self.rewind.eq(1)
                m.next = "REWIND"
            with m.State("REWIND"):
                m.d.sync += [
                    self.rewind.eq(0),
                    asked.eq(self.start),
                    arrived.eq(self.start),
                    rewound.eq(self.start),
                    oldest.eq(self.start),
                    complete.eq(0),
                    self.lowest.eq(Mux(at_start, -_FAR, self.start)),
                ]
                m.next = "SETTLE"
            with m.State("SETTLE"):  # what is worked out from `asked` catches up
                m.d.sync += self.streaming.eq(1)
                m.next = "MEASURE"
            with m.State("MEASURE"):
                m.d.sync += [ask.p.address.eq(self.base + asked), beyond.eq(self.size + ~asked)]
                m.next = "DECIDE"
            with m.State("DECIDE"):
                m.d.sync += ask.p.more.eq(Mux(beyond[burst_bits:].any(), -1, beyond[byte_bits:]))
                with m.If(lost):
                    m.d.sync += self.streaming.eq(0)
                    m.next = "FINISH"
                with m.Elif((beyond >= 0) & short):
                    m.d.sync += ask.valid.eq(1)
                    m.next = "ASK"
            with m.State("ASK"), m.If(ask.ready):
                m.d.sync += ask.valid.eq(0)
                m.d.sync += asked.eq(asked + (BURST_BYTES - ask.p.address[:burst_bits]))
                m.next = "SETTLE"
        return m
