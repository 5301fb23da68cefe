"""A flat netlist with mutants in it, and the parts of it that lie after and before a fault."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import NamedTuple

from .mutants import SELECT

Net = int | str
"""Yosys's number for one bit, or "0" or "1"."""

_NARROW = 24  # the most bits that a cell of control logic reads


class Cell(NamedTuple):
    type: str
    parameters: dict[str, str]
    inputs: dict[str, list[Net]]
    outputs: dict[str, list[Net]]

    @classmethod
    def gate(cls, type: str, output: Net, **inputs: Net) -> Cell:
        return cls(type, {}, {port: [net] for port, net in inputs.items()}, {"Y": [output]})

    @property
    def reads(self) -> list[Net]:
        return [net for nets in self.inputs.values() for net in nets]

    @property
    def drives(self) -> list[Net]:
        return [net for nets in self.outputs.values() for net in nets]

    @property
    def is_register(self) -> bool:
        return self.type == "$_DFF_P_"

    def rewired(self, inputs: Mapping[Net, Net], outputs: Mapping[Net, Net]) -> Cell:
        return self._replace(
            inputs={port: renamed(nets, inputs) for port, nets in self.inputs.items()},
            outputs={port: renamed(nets, outputs) for port, nets in self.outputs.items()},
        )


def renamed(nets: Iterable[Net], names: Mapping[Net, Net]) -> list[Net]:
    return [names.get(net, net) for net in nets]


class Cone(NamedTuple):
    """What a fault can reach in some number of clocks."""

    mutant: int
    clocks: int
    cells: frozenset[int]
    edge: frozenset[Net]
    """The nets by which it would go on: inputs of the next registers, and ports."""
    has_a_port: bool


class Netlist:
    """Yosys's JSON of a flat design, whose registers all start at 0."""

    def __init__(self, file: Path) -> None:
        [module] = json.loads(file.read_text("utf-8"))["modules"].values()
        ports = module["ports"]
        self.ports: dict[str, list[Net]] = {name: port["bits"] for name, port in ports.items()}
        self.outputs = {n for p in ports.values() if p["direction"] == "output" for n in p["bits"]}
        self.cells: list[Cell] = []
        self.switches: dict[Net, int] = {}
        """Each net that turns a mutant on, and that mutant's number."""
        for cell in module["cells"].values():
            sides: dict[str, dict[str, list[Net]]] = {"input": {}, "output": {}}
            for port, nets in cell["connections"].items():
                sides[cell["port_directions"][port]][port] = nets
            if sides["input"].get("A") == self.ports[SELECT]:
                number = int("".join(map(str, reversed(sides["input"]["B"]))), 2)
                self.switches[sides["output"]["Y"][0]] = number
            else:
                self.cells.append(Cell(cell["type"], cell["parameters"], *sides.values()))
        self.driver = {net: index for index, cell in enumerate(self.cells) for net in cell.drives}
        self.readers = defaultdict[Net, set[int]](set)
        for index, cell in enumerate(self.cells):
            for net in cell.reads:
                self.readers[net].add(index)

    def cones(self, mutant: int) -> Iterator[Cone]:
        """The fault's cone after 0 clocks, after 1 and so on, for as long as it grows."""
        cells, ports = set[int](), set[Net]()
        nets = [net for net, number in self.switches.items() if number == mutant]
        for clocks in count():
            registers = set[int]()
            for net in nets:  # grows as cells are found
                for cell in self.readers[net] - cells:
                    if self.cells[cell].is_register:
                        registers.add(cell)
                    else:
                        cells.add(cell)
                        nets += self.cells[cell].drives
            ports |= self.outputs.intersection(nets)
            onward = {self.cells[cell].inputs["D"][0] for cell in registers}
            yield Cone(mutant, clocks, frozenset(cells), frozenset(onward | ports), bool(ports))
            if not registers:
                return
            cells |= registers
            nets = [net for cell in registers for net in self.cells[cell].drives]

    def near(self, cone: Cone, clocks: int) -> set[int]:
        """The cells that feed a cone within `clocks`, short of any multiplier."""
        found = set(cone.cells)
        nets = [net for cell in cone.cells for net in self.cells[cell].reads]
        for clock in range(clocks + 1):
            earlier: list[Net] = []
            for net in nets:  # grows as cells are found
                cell = self.driver.get(net)
                if cell is None or cell in found or self.cells[cell].type == "$mul":
                    continue
                if not self.cells[cell].is_register:
                    nets += self.cells[cell].reads
                elif clock < clocks:
                    earlier += self.cells[cell].reads
                else:
                    continue
                found.add(cell)
            nets = earlier
        return found

    def with_control(self, cells: Iterable[int]) -> set[int]:
        """`cells`, and all that feeds them from any distance, short of any wide arithmetic."""
        found = set(cells)
        nets = [net for cell in found for net in self.cells[cell].reads]
        for net in nets:  # grows as cells are found
            cell = self.driver.get(net)
            if cell is None or cell in found or self.cells[cell].type == "$mul":
                continue
            reads = self.cells[cell].reads
            if len(set(reads)) <= _NARROW:
                found.add(cell)
                nets += reads
        return found
