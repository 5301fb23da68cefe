"""Small designs that between them use all that the printer knows."""

from amaranth.hdl import Cat, EnableInserter, Module, ResetInserter, ResetSignal, Signal, signed
from amaranth.lib import data, enum, fifo, memory, stream, wiring
from amaranth.lib.wiring import In, Out


class Mode(enum.Enum, shape=2):
    HOLD = 0
    ADD = 1
    CLEAR = 3


ORDER = data.StructLayout({"mode": Mode, "step": signed(4)})


class Counter(wiring.Component):
    """Counts as it is told to."""

    order: In(ORDER)
    count: Out(signed(5))
    busy: Out(1)

    def __init__(self, limit=3):
        self.limit = limit
        super().__init__()

    def elaborate(self, platform):
        m = Module()
        total = Signal(signed(6))
        m.d.comb += total.eq(self.count + self.order.step)
        with m.FSM() as fsm:
            with m.State("IDLE"), m.If(self.order.mode == Mode.CLEAR):
                m.next = "COUNTING"
            with m.State("COUNTING"), m.Switch(self.order.mode):
                with m.Case(Mode.ADD):
                    with m.If(total > self.limit):
                        m.next = "IDLE"
                    with m.Else():
                        m.d.sync += self.count.eq(total)
                with m.Case(Mode.CLEAR):
                    m.d.sync += self.count.eq(0)
        m.d.comb += self.busy.eq(fsm.ongoing("COUNTING"))
        return m


class Family(wiring.Component):
    """Twins, near twins, inserters, and signals that ignore the hierarchy."""

    order: In(ORDER)
    gate: In(1)
    counts: Out(signed(5)).array(6)
    mixed: Out(8)
    never: Out(3, init=5)

    def elaborate(self, platform):
        m = Module()
        counters = [Counter(), Counter(), Counter(limit=9), Counter(), Counter(), Counter()]
        wrappers = {3: ResetInserter(self.gate), 4: EnableInserter(self.gate)}
        for n, counter in enumerate(counters):
            m.submodules[f"counter{n}"] = wrappers[n](counter) if n in wrappers else counter
            m.d.comb += self.counts[n].eq(counter.count)
        for counter in counters[:4]:  # the last is left unconnected
            m.d.comb += counter.order.eq(self.order)
        m.d.sync += counters[4].order.mode.eq(self.order.mode)
        m.d.comb += counters[4].order.step.eq(1)

        m.submodules.left, m.submodules.right = left, right = Module(), Module()
        left.submodules.deep = deep = Module()
        wire = Signal(4, init=9)  # a keyword
        chain = Signal(4)
        deep.d.sync += wire.eq(wire + counters[0].busy + self.gate)
        right.d.comb += self.mixed.eq(Cat(wire, chain))
        m.d.comb += [chain[0].eq(~ResetSignal()), chain[1:].eq(chain[:-1] ^ wire)]
        return m


class Storage(wiring.Component):
    """A RAM with byte enables, of a depth that its addresses overreach, and a ROM."""

    write_addr: In(3)
    read_addr: In(3)
    data: In(16)
    enables: In(2)
    read: In(1)
    words: Out(16).array(4)

    def __init__(self, transparent=True):
        self.transparent = transparent
        super().__init__()

    def elaborate(self, platform):
        m = Module()
        m.submodules.ram = ram = memory.Memory(shape=16, depth=6, init=[7, 0, 0xBEEF])
        m.submodules.rom = rom = memory.Memory(shape=signed(5), depth=8, init=range(-4, 4))
        write = ram.write_port(granularity=8)
        m.d.comb += [write.addr.eq(self.write_addr), write.data.eq(self.data)]
        m.d.comb += write.en.eq(self.enables)
        clocked = [ram.read_port(), ram.read_port(transparent_for=[write] * self.transparent)]
        m.d.comb += [port.en.eq(self.read) for port in clocked]
        ports = [*clocked, ram.read_port(domain="comb"), rom.read_port(domain="comb")]
        for port, word in zip(ports, self.words, strict=True):
            m.d.comb += [port.addr.eq(self.read_addr), word.eq(port.data)]
        return m


class Queues(wiring.Component):
    i: In(stream.Signature(8))
    o: Out(stream.Signature(8))

    def elaborate(self, platform):
        m = Module()
        m.submodules.first = first = fifo.SyncFIFO(width=8, depth=3)
        m.submodules.second = second = fifo.SyncFIFOBuffered(width=8, depth=5)
        wiring.connect(m, wiring.flipped(self.i), first.w_stream)
        wiring.connect(m, first.r_stream, second.w_stream)
        wiring.connect(m, second.r_stream, wiring.flipped(self.o))
        return m


def sketch(body, **members):
    """A component whose logic `body(m, self)` adds."""

    class Sketch(wiring.Component):
        def elaborate(self, platform):
            body(m := Module(), self)
            return m

    return Sketch(members or {"a": In(signed(4)), "b": In(4), "y": Out(8)})
