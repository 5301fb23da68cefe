"""The printer's JavaScript, on every operator, against Amaranth's simulator."""

import operator
import random
from itertools import product

import pytest
from amaranth.hdl import Cat, Module, Mux, Signal, signed, unsigned
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from qmac.sim.tools.printer import UnprintableError, describe
from qmac.sim.tools.printer.javascript import to_javascript

INPUTS = {"a": signed(7), "b": unsigned(5), "c": signed(70), "n": unsigned(3)}
BINARY = "add sub mul and_ or_ xor eq ne lt le gt ge"


class Everything(wiring.Component):
    def __init__(self):
        super().__init__({name: In(shape) for name, shape in INPUTS.items()} | {"y": Out(9000)})

    def elaborate(self, platform):
        m, n, operands = Module(), self.n, (self.a, self.b, self.c)
        pairs = list(product(operands, repeat=2))
        values = [getattr(operator, name)(*pair) for name in BINARY.split() for pair in pairs]
        values += [self.b // n, self.b % n]
        for v in operands:
            values += [-v, ~v, abs(v), v.any(), v.all(), v.xor(), v << n, v >> n, v[1:4]]
            values += [v.bit_select(n, 3), Mux(n, v, self.a)]
        patched = Signal(9, init=300)
        with m.Switch(n):
            with m.Case(0, 5):
                m.d.sync += [patched[:3].eq(self.a), patched[6:].eq(patched)]
            with m.Case("-1-"):
                m.d.sync += patched.bit_select(self.b, 4).eq(self.c)
        m.d.comb += self.y.eq(Cat(patched, *values))
        assert len(Cat(patched, *values)) <= len(self.y)
        return m


@pytest.mark.browser
def test_every_operator_equals_amaranths_simulator(page):
    rng, design, expected = random.Random(0), Everything(), []
    clocks = [
        {name: rng.choice((0, -1, *[rng.getrandbits(70)] * 6)) for name in INPUTS}
        for _ in range(200)
    ]

    async def bench(context):
        for inputs in clocks:
            for name, value in inputs.items():
                context.set(getattr(design, name), value)
            expected.append(context.get(design.y))
            await context.tick()

    simulator = Simulator(design)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    translated = to_javascript(describe(Everything(), "everything"))
    script = f"""clocks => {{
      const circuit = new Circuit({{probes: ["y"], ...{translated}}});
      return clocks.map(inputs => String(circuit.tick(inputs).y));
    }}"""
    typed = [{name: str(value) for name, value in inputs.items()} for inputs in clocks]
    assert list(map(int, page.evaluate(script, typed))) == expected


def test_a_memory_is_refused():
    class Stored(wiring.Component):
        address: In(2)
        word: Out(8)

        def elaborate(self, platform):
            m = Module()
            m.submodules.words = words = memory.Memory(shape=8, depth=4, init=[1])
            port = words.read_port()
            m.d.comb += [port.addr.eq(self.address), self.word.eq(port.data)]
            return m

    with pytest.raises(UnprintableError, match="memory"):
        to_javascript(describe(Stored(), "stored"))
