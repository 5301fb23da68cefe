"""Proving that a mutant is equivalent: that no legal inputs from power-up can show its fault.

A proof of the whole design does not finish, so each attempt is of a part of it around the fault.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ....model.formats import QuantizeMethod
from ....rtl.ports import ports_of
from .legal import legal_wrapper
from .miter import Miter
from .mutants import Mutant, Population
from .netlist import Cone, Netlist
from .solver import MODEL_CHECK, SAT, stays_zero
from .unrolling import cases

# Bitwise cells are split, so that a cone holds only the bits of a register that the fault reaches.
_TO_BITS = """\
read_verilog <<wrapper
{wrapper}
wrapper
hierarchy -top legal; proc -noopt; opt_expr -keepdc legal; wreduce legal; flatten
delete t:$scopeinfo; memory_map; opt_clean; dffunmap; pmuxtree; setundef -zero -undriven -init
simplemap t:$dff t:$mux t:$and t:$or t:$xor t:$not t:$pos t:$logic_and
zinit -all; opt_clean -purge
write_json netlist.json
"""
_NEAR = 4  # clocks
_QUEUE_CLOCKS = 2  # from a unit's last stage to a port

_read = lru_cache(1)(Netlist)


@dataclass(frozen=True)
class Prover:
    """Its methods say how a mutant was proven equivalent, or give None."""

    file: Path
    """The netlist. It has one clock, so it leaves out faults on clock pins."""
    modes: Sequence[tuple[str, int]] = ()
    """The ports and bits that choose between the divider and the multiplier."""

    @classmethod
    def of(cls, population: Population, mutants: Sequence[Mutant]) -> Prover:
        target = population.target
        planted = [mutant for mutant in mutants if not mutant.on_a_clock]
        folder = population.planted(planted, _TO_BITS.format(wrapper=legal_wrapper(target)))
        modes = [
            (f"{stream.name}_tdata", bit)
            for stream in ports_of(target.top, target.build).inputs
            for _, field, bits in stream.located_fields()
            for bit in bits
            if field.modes is QuantizeMethod
        ]
        return cls(folder / "netlist.json", modes)

    def quickly(self, mutant: Mutant) -> str | None:
        """By the logic within a few clocks of the fault, and the control that steers it."""
        if mutant.on_a_clock:
            return None
        netlist = _read(self.file)
        cones = list(netlist.cones(mutant.number))
        if not cones[-1].edge:
            return "no wire leads to a port"
        for cone in _after(cones, (0, 1, _NEAR)):
            if self._one_beat(cone, netlist.near(cone, _NEAR)):
                return f"masked within {cone.clocks} clocks by the logic near it"
        return self._model_check(_after(cones, (1,)))

    def thoroughly(self, mutant: Mutant) -> str | None:
        """By what the rest of the design can give that logic, and takes from it."""
        if mutant.on_a_clock:
            return None
        netlist = _read(self.file)
        cones = list(netlist.cones(mutant.number))
        for cone in _after(cones, (1, _NEAR, len(cones))):
            if self._one_beat(cone, range(len(netlist.cells))):
                return f"masked within {cone.clocks} clocks for every legal beat"
        return self._model_check(_after(cones, (_NEAR, 3 * _NEAR)))

    def _model_check(self, cones: Iterable[Cone]) -> str | None:
        netlist = _read(self.file)
        for cone in cones:
            before = netlist.with_control(netlist.near(cone, 2))
            if stays_zero(Miter.around(netlist, cone, before), MODEL_CHECK):
                return f"masked within {cone.clocks} clocks in every reachable state"
        return None

    def _one_beat(self, cone: Cone, before: Iterable[int]) -> bool:
        netlist = _read(self.file)
        modes = [netlist.ports[port][bit] for port, bit in self.modes]
        miter = Miter.around(netlist, cone, before)
        return all(stays_zero(case, SAT) for case in cases(miter, modes))


def _after(cones: Sequence[Cone], clocks: Iterable[int]) -> list[Cone]:
    """The cones after so many clocks.

    They stop short of the output queue, which is large and masks nothing, unless the fault is in
    the control right by a port.
    """
    to_a_port = next(cone.clocks for cone in cones if cone.has_a_port)
    longest = to_a_port - _QUEUE_CLOCKS if to_a_port > _QUEUE_CLOCKS else _NEAR
    return [cones[clock] for clock in sorted({min(c, longest, len(cones) - 1) for c in clocks})]
