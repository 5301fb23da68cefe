"""Wrong versions of the generated Verilog: the real top, inside a wrapper that spoils a port."""

from qmac.rtl.ports import Build, Top, ports_of
from qmac.sim.tools.verilog import generate

SMALL = Build(2, 2, lanes=1)
SMALL_FLAGS = ("--rows", 2, "--cols", 2, "--lanes", 1)


def wrong_rtl(folder, top=Top.ACCELERATOR, build=SMALL, extra="", **spoiled):
    """Write the file. `spoiled` gives outputs new expressions, in which `good_NAME` is right."""
    ports, module = ports_of(top, build), top.module
    outputs = ports.outputs
    declared = [
        f"{'output' if n in outputs else 'input'} [{w - 1}:0] {n}" for n, w in ports.widths.items()
    ]
    connected = [f".{name}({'good_' * (name in outputs)}{name})" for name in ports.widths]
    wrapper = [
        f"module {module} ({', '.join(declared)});",
        *(f"wire [{ports.widths[name] - 1}:0] good_{name};" for name in outputs),
        f"good inner ({', '.join(connected)});",
        extra,
        *(f"assign {name} = {spoiled.get(name, f'good_{name}')};" for name in outputs),
        "endmodule\n",
    ]
    good = generate(top, build).read_text().replace(f"module {module}(", "module good(")
    path = folder / f"wrong {top}.v"
    path.write_text(good + "\n".join(wrapper))
    return path
