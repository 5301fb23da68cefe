"""One component on Amaranth's simulator, and its printed Verilog on Icarus."""

import random
import subprocess

from amaranth.hdl import ClockDomain, Module, Value
from amaranth.lib import wiring
from amaranth.sim import Simulator

from qmac.sim.tools.printer import describe, to_verilog
from qmac.sim.tools.programs import require, run

# What the header of a generated file waives.
WAIVED = ("DECLFILENAME", "UNUSEDSIGNAL", "BLKSEQ", "PROCASSINIT")


def printed(component, name="top"):
    return to_verilog(describe(component, name))


def ports_of(component, flow):
    members = component.signature.flatten(component)
    return {"_".join(map(str, path)): Value.cast(v) for path, m, v in members if m.flow is flow}


def stimulus(component, clocks, seed, resets):
    """The inputs on each clock, with many extreme values, and now and then a reset."""
    rng = random.Random(seed)

    def bits(width):
        edges = [0, 1, -1, 1 << width - 1, (1 << width - 1) - 1]
        return rng.choice(edges + [rng.getrandbits(width)] * 8) % (1 << width)

    inputs = ports_of(component, wiring.In)
    return [
        {"rst": int(rng.random() < resets)} | {name: bits(len(v)) for name, v in inputs.items()}
        for _ in range(clocks)
    ]


def on_amaranth(component, clocks):
    m = Module()
    m.domains.sync = sync = ClockDomain()
    m.submodules.component = component
    inputs = {"rst": sync.rst} | ports_of(component, wiring.In)
    outputs, seen = ports_of(component, wiring.Out), []

    async def bench(sim):
        for values in clocks:
            for name, value in values.items():
                sim.set(inputs[name], value)
            seen.append({name: sim.get(v) % (1 << len(v)) for name, v in outputs.items()})
            sim.set(sync.clk, 1)
            sim.set(sync.clk, 0)

    simulator = Simulator(m)
    simulator.add_testbench(bench)
    simulator.run()
    return seen


def on_icarus(component, clocks, folder):
    top = describe(component, "top")
    (folder / "top.v").write_text(to_verilog(top))
    outputs = list(ports_of(component, wiring.Out))
    inputs = {port.name: port.width for port in top.ports if port not in top.outputs}
    lines = ["module bench;"]
    lines += [f"reg [{w - 1}:0] {name} = 0;" for name, w in ({"clk": 1, "rst": 1} | inputs).items()]
    lines += [f"top top({', '.join(f'.{name}({name})' for name in inputs)});", "initial begin"]
    for values in clocks:
        lines += [f"{name} = 'h{value:x};" for name, value in values.items()]
        lines += ["#1", *(f'$write("%h ", top.{name});' for name in outputs)]
        lines += ["$display; clk = 1; #1 clk = 0;"]
    (folder / "bench.v").write_text("\n".join([*lines, "end endmodule\n"]))
    run([require("iverilog"), "-g2012", "bench.v", "top.v"], cwd=folder)
    rows = run([require("vvp"), "a.out"], cwd=folder, timeout=60).splitlines()
    return [{n: int(v, 16) for n, v in zip(outputs, row.split(), strict=True)} for row in rows]


def assert_same_behaviour(make, folder, clocks=40, seed=0, resets=0.05):
    """`make` gives a new component each time."""
    inputs = stimulus(component := make(), clocks, seed, resets)
    expected, actual = on_amaranth(component, inputs), on_icarus(make(), inputs, folder)
    for clock, (wanted, given) in enumerate(zip(expected, actual, strict=True)):
        assert given == wanted, f"on clock {clock} of {folder / 'top.v'}, with {inputs[clock]}"


def lint(file, *waived):
    flags = ["--lint-only", "-Wall", *(f"-Wno-{rule}" for rule in (*WAIVED, *waived))]
    linted = subprocess.run([require("verilator"), *flags, file], capture_output=True, text=True)
    return linted.stderr
