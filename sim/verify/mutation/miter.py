"""A circuit whose one output says whether a fault gets out of its cone.

It has the cone twice, sound and faulty, and one copy of some logic before it. Whatever lies further
back is a free input. If no net at the cone's edge can ever differ, then nothing beyond them can.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count

from .netlist import Cell, Cone, Net, Netlist, renamed

_FIRST_NEW_NET = 1 << 24
_SPARE_NET = 1 << 30  # so that no circuit is without an input


@dataclass(frozen=True)
class Miter:
    cells: list[Cell]
    differs: Net
    _sources: dict[Net, Net] = field(default_factory=dict, init=False)

    @classmethod
    def around(cls, netlist: Netlist, cone: Cone, before: Iterable[int]) -> Miter:
        new, inside = count(_FIRST_NEW_NET), [netlist.cells[cell] for cell in sorted(cone.cells)]
        sound: dict[Net, Net] = dict.fromkeys(["x", *netlist.switches], "0")
        faulty = sound | {net: "1" for net, n in netlist.switches.items() if n == cone.mutant}
        faulty |= {net: next(new) for cell in inside for net in cell.drives}
        once = sorted(cone.cells.union(before))
        cells = [netlist.cells[cell].rewired(sound, {}) for cell in once]
        cells += [cell.rewired(faulty, faulty) for cell in inside]

        edge, differs = sorted(cone.edge), next(new)
        sizes = {"A_WIDTH": len(edge), "B_WIDTH": len(edge), "A_SIGNED": 0, "B_SIGNED": 0}
        parameters = {name: f"{size:032b}" for name, size in (sizes | {"Y_WIDTH": 1}).items()}
        sides = {"A": renamed(edge, sound), "B": renamed(edge, faulty)}
        return cls([*cells, Cell("$ne", parameters, sides, {"Y": [differs]})], differs)

    @cached_property
    def driver(self) -> dict[Net, Cell]:
        return {net: cell for cell in self.cells for net in cell.drives}

    def given(self, values: Mapping[Net, Net]) -> Miter:
        """With constants in place of some nets."""
        return Miter([cell.rewired(values, {}) for cell in self.cells], self.differs)

    def json(self) -> str:
        """For Yosys. Only the cells that the output depends on are in it."""
        cells, seen, free, nets = [], set[Net](), set[Net](), [self.differs]
        for net in nets:  # grows as cells are found
            if net in seen or isinstance(net, str):
                continue
            if cell := self.driver.get(net):
                cells.append(cell.rewired({n: self.source(n) for n in cell.reads}, {}))
                seen.update(cell.drives)
                nets += cells[-1].reads
            else:
                free.add(net)
        ports = {
            "free": {"direction": "input", "bits": [*sorted(free), _SPARE_NET]},
            "differs": {"direction": "output", "bits": [self.differs]},
        }
        named = {
            f"${index}": {"type": type, "parameters": sizes, "connections": inputs | outputs}
            for index, (type, sizes, inputs, outputs) in enumerate(cells)
        }
        return json.dumps({"modules": {"miter": {"ports": ports, "cells": named}}})

    def source(self, net: Net) -> Net:
        """The net that `net` copies, through gates that a constant holds open."""
        if net not in self._sources:
            self._sources[net] = self._look_through(net)
        return self._sources[net]

    def _look_through(self, net: Net) -> Net:
        if cell := self.driver.get(net):
            pins = {port: nets[0] for port, nets in cell.inputs.items()}
            if cell.type == "$_MUX_" and (select := self.source(pins["S"])) in ("0", "1"):
                return self.source(pins["A" if select == "0" else "B"])
            if cell.type == "$_AND_" and self.source(pins["B"]) == "1":
                return self.source(pins["A"])
        return net
