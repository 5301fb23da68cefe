"""Yosys proves printed Verilog equivalent to what Amaranth's standard back end gives.

The proof is by induction. Both netlists start with their registers and memories equal. Given
that, and the same inputs, they must have the same outputs and the same next state. The printer
only suggests which registers pair up: a wrong pair fails the proof.
"""

import json
import re
from itertools import count

from amaranth.back import rtlil
from amaranth.hdl import Fragment, Value
from amaranth.hdl._ir import PortDirection
from amaranth.lib import wiring

from qmac.sim.tools.printer import to_verilog
from qmac.sim.tools.printer.hierarchy import place
from qmac.sim.tools.synthesis import yosys

_FLATTEN = """
{read}; hierarchy -top top; proc -norom; flatten -noscopeinfo
memory_collect; memory_nordff; write_json {side}.json; design -reset
"""
# Twin multipliers merge here, and so never reach the solver, which would not finish.
_SIMPLIFY = "read_json claims.json; opt_clean; opt_expr -keepdc; wreduce; opt_merge; opt_clean\n"
_PROVE = "tee -q -a proof.log sat -prove differs 0 claim{}\n"


def differences(component, folder, spoil=lambda verilog: verilog):
    """Where the two can differ: outputs, registers and memories, by name. None if equivalent."""
    fragment = Fragment.get(component, None)
    placed = place(fragment, "top")
    standard, names = rtlil.convert_fragment(
        fragment, _ports(component, fragment), name="top", emit_src=False
    )
    (folder / "standard.il").write_text(standard)
    (folder / "printed.v").write_text(spoil(to_verilog(placed.module)))
    reads = {"standard": "read_rtlil standard.il", "printed": "read_verilog printed.v"}
    yosys("".join(_FLATTEN.format(side=side, read=read) for side, read in reads.items()), folder)

    miter = Miter(*(json.loads((folder / f"{side}.json").read_text()) for side in reads))
    miter.pair_up(list(_registers(placed, names)), list(_memories(placed)))
    if miter.faults:
        return miter.faults
    claims = miter.write(folder / "claims.json")
    (folder / "prove.ys").write_text(_SIMPLIFY + "".join(map(_PROVE.format, range(len(claims)))))
    yosys("script prove.ys", folder)
    verdicts = re.findall(r"SAT proof finished - .*: (\w+)", (folder / "proof.log").read_text())
    return [name for name, verdict in zip(claims, verdicts, strict=True) if verdict != "SUCCESS"]


def _ports(component, fragment):
    directions = {wiring.In: PortDirection.Input, wiring.Out: PortDirection.Output}
    ports = {
        "_".join(map(str, path)): (Value.cast(value), directions[member.flow])
        for path, member, value in component.signature.flatten(component)
    }
    if sync := fragment.domains.get("sync"):
        ports |= {"clk": (sync.clk, PortDirection.Input), "rst": (sync.rst, PortDirection.Input)}
    return ports


def _scopes(placed, path="", standard_path=""):
    yield path, standard_path, placed
    for instance, child in zip(placed.module.instances, placed.children, strict=True):
        yield from _scopes(child, f"{path}{instance.name}.", f"{standard_path}{child.part.name}.")


def _registers(top, standard_names):
    """Each printed register, with the standard wire and the bit at which it starts there."""
    for path, _, placed in _scopes(top):
        registers = set(placed.module.registers)
        for net, variable in placed.variables.items():
            if variable in registers:
                wire = ".".join(standard_names[net.usage.signal][1:])
                yield path + variable.name, wire, net.field.start


def _memories(top):
    for path, standard_path, placed in _scopes(top):
        for name, memory in zip(placed.part.memories, placed.module.memories, strict=True):
            yield path + memory.name, standard_path + name


class Netlist:
    """A flat module, from Yosys's JSON. A bit is a number, or "0" or "1"."""

    def __init__(self, design, numbers):
        module, renumbered = design["modules"]["top"], {}

        def bits(original):
            for bit in original:
                if bit not in renumbered or bit in ("x", "z"):  # an X could be anything
                    renumbered[bit] = bit if bit in ("0", "1") else next(numbers)
                yield renumbered[bit]

        self.ports = {n: (p["direction"], [*bits(p["bits"])]) for n, p in module["ports"].items()}
        self.wires = {name: [*bits(wire["bits"])] for name, wire in module["netnames"].items()}
        self.init = {"0": "0", "1": "1"}
        for name, wire in module["netnames"].items():
            values = zip(self.wires[name], wire["attributes"].get("init", "")[::-1], strict=False)
            self.init |= {bit: value for bit, value in values if value != "x"}
        self.logic, self.memories, self.next, self.clocks = [], {}, {"0": "0", "1": "1"}, set()
        for name, cell in module["cells"].items():
            pins = {pin: [*bits(net)] for pin, net in cell["connections"].items()}
            parameters = cell["parameters"]
            if cell["type"] == "$mem_v2":
                self.memories[name] = parameters, pins
                edges = zip(pins["WR_CLK"], parameters["WR_CLK_POLARITY"][::-1], strict=False)
                self.clocks.update(edges)
            elif cell["type"] in ("$dff", "$dffe"):
                self.clocks.add((*pins["CLK"], parameters["CLK_POLARITY"][-1]))
                if "EN" in pins:
                    held = [next(numbers) for _ in pins["Q"]]
                    mux = {"A": pins["Q"], "B": pins["D"], "S": pins["EN"], "Y": held}
                    self.logic.append(("$mux", {"WIDTH": len(held)}, mux))
                self.next.update(zip(pins["Q"], held if "EN" in pins else pins["D"], strict=True))
            elif cell["type"] == "$mul":
                self.logic += _narrow_product(parameters, pins, numbers)
            else:
                self.logic.append((cell["type"], parameters, pins))


class Miter:
    """The logic of both netlists over one state, and the claims that pairs of values are equal."""

    def __init__(self, standard, printed):
        self.numbers = count(2)
        self.standard, self.printed = (Netlist(each, self.numbers) for each in (standard, printed))
        self.logic = self.standard.logic + self.printed.logic
        self.same = {}  # the standard bit that a printed one is taken to equal
        self.claims, self.faults = [], []

    def pair_up(self, registers, memories):
        standard, printed = self.standard, self.printed
        self.require("the ports", *(_interface(side) for side in (standard, printed)))
        for name, (direction, bits) in printed.ports.items():
            theirs = standard.ports.get(name, (direction, bits))[1]
            if direction == "input":
                self.same.update(zip(bits, theirs, strict=False))
            else:
                self.claims.append((name, theirs, bits))
        for side in (standard, printed):
            rising = {(bit, "1") for bit in side.wires.get("clk", ())}
            self.require("the clock", side.clocks - rising, set())
        for name, wire, start in registers:
            bits = printed.wires[name]
            theirs = standard.wires[wire][start : start + len(bits)]
            self.same.update(zip(bits, theirs, strict=True))
            # The standard back end gives a memory's read register no initial value.
            inits = [standard.init.get(bit, "0") for bit in theirs]
            self.require(f"{name} at first", inits, [printed.init.get(bit) for bit in bits])
            self.claims.append(
                (name, [standard.next[bit] for bit in theirs], [printed.next[bit] for bit in bits])
            )
        for name, their_name in memories:
            self.pair_memories(name, standard.memories[their_name], printed.memories[name])

    def require(self, name, theirs, ours):
        self.faults += [name] * (theirs != ours)

    def pair_memories(self, name, standard, printed):
        """They hold the same words, whatever those are, and writes do the same to any one."""
        for key in ("SIZE", "WIDTH", "OFFSET", "INIT"):
            self.require(f"{name}'s {key}", standard[0][key], printed[0][key])
        size, width = (int(standard[0][key], 2) for key in ("SIZE", "WIDTH"))
        earlier = []
        for side in (standard, printed):
            for at, data in _memory_ports(*side, "RD", "ADDR", "DATA"):
                word = self.free(width)
                for other_at, other_word in earlier:
                    word = self.choose(self.cell("$eq", at, other_at, 1) * width, other_word, word)
                earlier.append((at, word))
                # Past the last word the standard side may read anything, so let that be 0.
                inside = self.cell("$lt", at, [*f"{size:b}"[::-1]], 1) * width
                past = ["0"] * width if side is standard else self.free(width)
                self.choose(inside, word, past, y=data)

        address, before, after = self.free((size - 1).bit_length() or 1), self.free(width), []
        for side in (standard, printed):
            word = before
            for at, data, enables in _memory_ports(*side, "WR", "ADDR", "DATA", "EN"):
                hits = self.cell("$and", enables, self.cell("$eq", at, address, 1) * width)
                word = self.choose(hits, data, word)
            after.append(word)
        self.claims.append((name, *after))

    def choose(self, selects, yes, no, y=None):
        """Bit by bit."""
        return self.cell("$xor", no, self.cell("$and", selects, self.cell("$xor", yes, no)), y=y)

    def free(self, width):
        return [next(self.numbers) for _ in range(width)]

    def cell(self, kind, a, b, width=None, y=None):
        y = y or self.free(width or len(a))
        sizes = {"A_WIDTH": len(a), "B_WIDTH": len(b), "Y_WIDTH": len(y)}
        self.logic.append((kind, sizes | {"A_SIGNED": 0, "B_SIGNED": 0}, {"A": a, "B": b, "Y": y}))
        return y

    def write(self, file):
        """Write one claim of each shape, so that 64 cells cost what one does. Give their names."""
        results = [(name, *self.cell("$ne", a, b, 1)) for name, a, b in self.claims]
        drivers = {bit: cell for cell in self.logic for bit in cell[2]["Y"]}
        names = {}
        for name, bit in results:
            names.setdefault(json.dumps(self.cone(bit, drivers)), name)
        modules = ", ".join(f'"claim{n}": {module}' for n, module in enumerate(names))
        file.write_text(f'{{"modules": {{{modules}}}}}')
        return list(names.values())

    def cone(self, root, drivers):
        """The logic behind a bit, as a module with its bits numbered afresh."""
        numbers, cells = {"0": "0", "1": "1", root: 2}, {}
        found, seen = [drivers[root]], {id(drivers[root])}
        for kind, parameters, pins in found:  # grows
            nets = {pin: [self.same.get(bit, bit) for bit in net] for pin, net in pins.items()}
            for bit in (bit for net in nets.values() for bit in net if bit not in numbers):
                numbers[bit] = len(numbers)
                if (driver := drivers.get(bit)) and id(driver) not in seen:
                    seen.add(id(driver))
                    found.append(driver)
            nets = {pin: [numbers[bit] for bit in net] for pin, net in nets.items()}
            cells[f"$c{len(cells)}"] = {"type": kind, "parameters": parameters, "connections": nets}
        free = [n for bit, n in numbers.items() if bit not in drivers and bit not in ("0", "1")]
        ports = {"differs": {"direction": "output", "bits": [2]}}
        ports |= {"free": {"direction": "input", "bits": free}} if free else {}
        return {"ports": ports, "cells": cells}


def _narrow_product(parameters, pins, numbers):
    """A multiplier as two cells: the narrowest that is exact, and the extension of its product."""
    width, factors, exact, signed = len(pins["Y"]), {}, 0, False
    for pin in "AB":
        top = pins[pin][-1] if int(parameters[f"{pin}_SIGNED"], 2) else "0"
        factors[pin] = bits = (pins[pin] + [top] * width)[:width]
        while len(bits) > 1 and bits[-1] == bits[-2]:
            bits.pop()
        exact += len(bits) - (bits[-1] == "0" and len(bits) > 1)
        signed |= bits[-1] != "0"
    product = [next(numbers) for _ in range(exact)]
    sizes = {f"{pin}_WIDTH": len(bits) for pin, bits in factors.items()} | {"Y_WIDTH": exact}
    yield "$mul", sizes | {"A_SIGNED": 1, "B_SIGNED": 1}, factors | {"Y": product}
    sizes = {"A_WIDTH": exact, "Y_WIDTH": width}
    yield "$pos", sizes | {"A_SIGNED": int(signed)}, {"A": product, "Y": pins["Y"]}


def _interface(netlist):
    return {name: (direction, len(bits)) for name, (direction, bits) in netlist.ports.items()}


def _memory_ports(parameters, pins, kind, *roles):
    ports = int(parameters[f"{kind}_PORTS"], 2)
    for n in range(ports):
        nets = (pins[f"{kind}_{role}"] for role in roles)
        yield [bits[n * len(bits) // ports : (n + 1) * len(bits) // ports] for bits in nets]
