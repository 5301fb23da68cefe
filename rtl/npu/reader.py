"""The read half of the AXI4 master."""

from amaranth.hdl import Cat, Module, Mux, ResetSignal, Signal
from amaranth.lib import data, fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from .build import BURST_BYTES, BURSTS_IN_FLIGHT, NpuBuild, read_pins
from .layouts import BUFFERABLE, INCREMENTING, OKAY, members_of


def read_port(build: NpuBuild) -> wiring.Signature:
    """Ask for the word at `address` and up to `more` after it. Each comes back with `arrived`.

    The burst stops short at the end of its aligned block of `BURST_BYTES`.
    """
    burst = data.StructLayout({"address": 32, "more": range(BURST_BYTES // build.bus_bytes)})
    return wiring.Signature(
        {
            "ask": Out(stream.Signature(burst)),
            "urgent": Out(1),
            "arrived": In(1),
            "word": In(build.bus_bits),
        }
    )


class Reader(wiring.Component):
    """Issues the bursts that its `ports` ask for, and hands each word to the port that asked.

    Urgent ports go first, and then the lowest. A port has room for all that it asks for, so the
    data channel never waits. `failed` marks an error response; `idle`, that nothing is in flight.
    """

    def __init__(self, build: NpuBuild, ports: int) -> None:
        self.build = build
        own = {"ports": In(read_port(build)).array(ports), "failed": Out(1), "idle": Out(1)}
        super().__init__(own | members_of(read_pins(build)))

    def elaborate(self, platform: None) -> Module:
        m = Module()
        size = self.build.bus_bytes.bit_length() - 1
        chosen = Signal(range(len(self.ports)))
        serving = Signal()
        # All bursts have one ID, so they come back in order.
        m.submodules.askers = askers = fifo.SyncFIFO(width=len(chosen), depth=BURSTS_IN_FLIGHT)
        m.d.comb += [
            self.arsize.eq(size),
            self.arburst.eq(INCREMENTING),
            self.arcache.eq(BUFFERABLE),
            self.rready.eq(~ResetSignal()),
            self.idle.eq(~askers.r_rdy),
            askers.w_data.eq(chosen),
            askers.r_en.eq(self.rvalid & self.rlast),
        ]

        # One clock chooses a port, and the next takes its burst.
        for urgent_only in (False, True):  # a later assignment wins
            for index, port in reversed(list(enumerate(self.ports))):
                with m.If(port.ask.valid & (port.urgent | (not urgent_only))):
                    m.d.sync += chosen.eq(index)
        with m.If(self.arready):
            m.d.sync += self.arvalid.eq(0)
        asking = Cat(port.ask.valid for port in self.ports).any()
        m.d.sync += serving.eq(asking & ~serving & askers.w_rdy & (self.arready | ~self.arvalid))
        with m.If(serving), m.Switch(chosen):
            for index, port in enumerate(self.ports):
                with m.Case(index):
                    address, more = port.ask.p.address, port.ask.p.more
                    in_block = ~address[size:][: len(more)]
                    m.d.comb += [port.ask.ready.eq(1), askers.w_en.eq(port.ask.valid)]
                    m.d.sync += [
                        self.arvalid.eq(port.ask.valid),
                        self.araddr.eq(address >> size << size),
                        self.arlen.eq(Mux(more < in_block, more, in_block)),
                    ]

        word = Signal(self.build.bus_bits, reset_less=True)
        with m.If(self.rvalid):
            m.d.sync += word.eq(self.rdata)
        m.d.sync += self.failed.eq(self.rvalid & (self.rresp != OKAY))
        for index, port in enumerate(self.ports):
            m.d.sync += port.arrived.eq(self.rvalid & (askers.r_data == index))
            m.d.comb += port.word.eq(word)
        return m
