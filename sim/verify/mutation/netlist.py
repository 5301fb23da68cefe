"""The part of a netlist around a fault, as a small circuit that says whether the fault gets out.

The fault's cone is what it can reach in a few clocks. The circuit has that cone twice, sound and
faulty, and one copy of some logic before it. Whatever lies further back is a free input. If no
register or port at the cone's edge can ever differ, then nothing beyond them can.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from .mutants import SELECT

Net = int | str
"""Yosys's number for one bit, or "0" or "1"."""
_REGISTER = "$_DFF_P_"


class Cell(NamedTuple):
    type: str
    parameters: dict[str, str]
    inputs: dict[str, list[Net]]
    outputs: dict[str, list[Net]]

    @property
    def reads(self) -> list[Net]:
        return [net for nets in self.inputs.values() for net in nets]

    @property
    def drives(self) -> list[Net]:
        return [net for nets in self.outputs.values() for net in nets]


class Netlist:
    """Yosys's JSON of a flat design with mutants in it, whose registers all start at 0."""

    def __init__(self, file: Path) -> None:
        [module] = json.loads(file.read_text("utf-8"))["modules"].values()
        ports = module["ports"]
        self.outputs = {n for p in ports.values() if p["direction"] == "output" for n in p["bits"]}
        self.cells: list[Cell] = []
        self.switches: dict[Net, int] = {}
        """Each net that turns a mutant on, and that mutant's number."""
        for cell in module["cells"].values():
            sides: dict[str, dict[str, list[Net]]] = {"input": {}, "output": {}}
            for port, nets in cell["connections"].items():
                sides[cell["port_directions"][port]][port] = nets
            if sides["input"].get("A") == ports[SELECT]["bits"]:
                number = int("".join(map(str, reversed(sides["input"]["B"]))), 2)
                self.switches[sides["output"]["Y"][0]] = number
            else:
                self.cells.append(Cell(cell["type"], cell["parameters"], *sides.values()))
        self.driver = {net: index for index, cell in enumerate(self.cells) for net in cell.drives}
        self.readers = defaultdict[Net, list[int]](list)
        for index, cell in enumerate(self.cells):
            for net in cell.reads:
                self.readers[net].append(index)

    def is_register(self, cell: int) -> bool:
        return self.cells[cell].type == _REGISTER

    def cone(self, mutant: int, clocks: int) -> tuple[set[int], set[Net]]:
        """The cells that the fault reaches in `clocks`, and the nets by which it would go on."""
        cone = set[int]()
        reached = nets = [net for net, number in self.switches.items() if number == mutant]
        for clock in range(clocks + 1):
            registers = set[int]()
            for net in nets:  # grows as cells are found
                for cell in set(self.readers[net]) - cone:
                    if self.is_register(cell):
                        registers.add(cell)
                    else:
                        cone.add(cell)
                        nets += self.cells[cell].drives
            reached = [*reached, *nets]
            if clock < clocks:
                cone |= registers
                nets = [net for cell in registers for net in self.cells[cell].drives]
        edge = {self.cells[cell].inputs["D"][0] for cell in registers}
        return cone, edge | self.outputs.intersection(reached)

    def before(self, cone: set[int], clocks: int) -> set[int]:
        """The cells that feed a cone within `clocks`, short of any multiplier."""
        found, nets = set(cone), [net for cell in cone for net in self.cells[cell].reads]
        for clock in range(clocks + 1):
            earlier: list[Net] = []
            for net in nets:  # grows as cells are found
                cell = self.driver.get(net)
                if cell is None or cell in found or self.cells[cell].type == "$mul":
                    continue
                if not self.is_register(cell):
                    nets += self.cells[cell].reads
                elif clock < clocks:
                    earlier += self.cells[cell].reads
                else:
                    continue
                found.add(cell)
            nets = earlier
        return found - cone

    def miter(self, mutant: int, cone: set[int], edge: set[Net], shared: set[int]) -> str:
        """As Yosys's JSON. Its one output is 1 when the two cones' edges differ."""
        fresh = count(1 << 30)
        sound: dict[Net, Net] = dict.fromkeys(["x", *self.switches], "0")
        faulty = sound | {net: "1" for net, number in self.switches.items() if number == mutant}
        faulty |= {net: next(fresh) for cell in cone for net in self.cells[cell].drives}
        cells = [_wired(self.cells[cell], sound) for cell in sorted(cone | shared)]
        cells += [_wired(self.cells[cell], faulty) for cell in sorted(cone)]
        sides = {"A": _renamed(edge, sound), "B": _renamed(edge, faulty)}
        sizes = {"A_WIDTH": len(edge), "B_WIDTH": len(edge), "A_SIGNED": 0, "B_SIGNED": 0}
        parameters = {name: f"{size:032b}" for name, size in (sizes | {"Y_WIDTH": 1}).items()}
        cells.append(differs := Cell("$ne", parameters, sides, {"Y": [next(fresh)]}))
        free = {net for cell in cells for net in cell.reads if isinstance(net, int)}
        free -= {net for cell in cells for net in cell.drives}
        module: dict[str, Any] = {
            "ports": {
                "free": {"direction": "input", "bits": [*sorted(free), next(fresh)]},
                "differs": {"direction": "output", "bits": differs.drives},
            },
            "cells": {
                f"${index}": {"type": type, "parameters": sizes, "connections": inputs | outputs}
                for index, (type, sizes, inputs, outputs) in enumerate(cells)
            },
        }
        return json.dumps({"modules": {"miter": module}})


def _renamed(nets: Iterable[Net], names: dict[Net, Net]) -> list[Net]:
    return [names.get(net, net) for net in nets]


def _wired(cell: Cell, names: dict[Net, Net]) -> Cell:
    inputs, outputs = ({port: _renamed(nets, names) for port, nets in s.items()} for s in cell[2:])
    return cell._replace(inputs=inputs, outputs=outputs)
