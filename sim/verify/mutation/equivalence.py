"""Proving that a mutant is equivalent: that no sequence of inputs can show its fault.

Take two runs from any one state, with the same inputs. After some sound clocks, the fault begins
in one run, and a clock later in the other. If their outputs never differ and their registers soon
agree again, it makes no difference when the fault begins, and so none whether it ever does.
"""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...tools.cache import cached
from ...tools.errors import SimulationError
from ...tools.programs import require, run
from .mutants import SELECT, Mutant, Population

_TO_GATES = (
    "memory_map; opt_clean; techmap; splitnets; opt_expr; dffunmap; setundef -zero; aigmap; "
    "opt_clean -purge; write_aiger -ascii -symbols gates.aag"
)
_SOUND_CLOCKS = (1, 8)  # more of them rule out more states, and make a harder problem
_SETTLING_CLOCKS = 8
_SOLVER_SECONDS = 10


class Circuit:
    """AND gates and inverters, each built once. A literal is twice a node, plus 1 if inverted."""

    def __init__(self) -> None:
        self._fanins: list[tuple[int, ...]] = [()]  # node 0 is false
        self._gates: dict[tuple[int, int], int] = {}

    def free(self) -> int:
        self._fanins.append(())
        return 2 * len(self._fanins) - 2

    def both(self, a: int, b: int) -> int:
        a, b = key = (a, b) if a < b else (b, a)
        if a == 0 or a ^ b == 1:
            return 0
        if a in (1, b):
            return b
        if key not in self._gates:
            self._gates[key] = 2 * len(self._fanins)
            self._fanins.append(key)
        return self._gates[key]

    def differ(self, a: int, b: int) -> int:
        return self.both(self.both(a, b) ^ 1, self.both(a ^ 1, b ^ 1) ^ 1)

    def all_false(self, literals: Sequence[int]) -> bool:
        """Whether the solver shows that none of `literals` can be true."""
        if not any(literals):
            return True
        numbers: dict[int, int] = {0: 1}
        nodes = [0]

        def variable(literal: int) -> int:
            if literal >> 1 not in numbers:
                nodes.append(literal >> 1)
                numbers[literal >> 1] = len(nodes)
            return numbers[literal >> 1] * (-1 if literal & 1 else 1)

        clauses = ["-1 0", " ".join(str(variable(each)) for each in set(literals)) + " 0"]
        for node in nodes:  # grows as fanins are found
            if self._fanins[node]:
                y, (a, b) = numbers[node], map(variable, self._fanins[node])
                clauses += [f"{-y} {a} 0", f"{-y} {b} 0", f"{y} {-a} {-b} 0"]
        with tempfile.TemporaryDirectory(prefix="qmac-") as scratch:
            problem = Path(scratch, "problem.cnf")
            problem.write_text("\n".join([f"p cnf {len(nodes)} {len(clauses)}", *clauses, ""]))
            return "unsat" in run([require("yices-sat"), problem], timeout=_SOLVER_SECONDS).split()


@dataclass(frozen=True)
class Machine:
    """A netlist in AIGER's terms."""

    size: int
    inputs: list[tuple[int, str]]
    registers: list[list[int]]
    """Each one's literal, and that of its next value."""
    outputs: list[int]
    gates: list[list[int]]

    @classmethod
    def read(cls, file: Path) -> "Machine":
        header, *lines = file.read_text("utf-8").splitlines()
        size, *counts = map(int, header.split()[1:6])
        rest = iter(lines)
        inputs, registers, outputs, gates = (
            [list(map(int, next(rest).split())) for _ in range(count)] for count in counts
        )
        symbols = dict(line.split(" ", 1) for line in rest if line.startswith("i"))
        named = [(literal, symbols.get(f"i{i}", "")) for i, [literal] in enumerate(inputs)]
        return cls(size, named, registers, [literal for [literal] in outputs], gates)

    def clock(
        self, circuit: Circuit, state: list[int], inputs: list[int], mutant: int
    ) -> tuple[list[int], list[int]]:
        """The outputs and the next state, with this mutant selected."""
        value = [0] * (self.size + 1)
        for (literal, name), given in zip(self.inputs, inputs, strict=True):
            port, _, bit = name.rstrip("]").partition("[")
            value[literal >> 1] = mutant >> int(bit) & 1 if port == SELECT else given
        for (literal, *_), held in zip(self.registers, state, strict=True):
            value[literal >> 1] = held
        for y, a, b in self.gates:
            value[y >> 1] = circuit.both(value[a >> 1] ^ a & 1, value[b >> 1] ^ b & 1)
        outputs, following = (
            [value[literal >> 1] ^ literal & 1 for literal in literals]
            for literals in (self.outputs, [register[1] for register in self.registers])
        )
        return outputs, following


def gate_netlist(population: Population) -> Path:
    """The file for `is_equivalent`. It has one clock, so it leaves out faults on clock pins."""
    mutants = [mutant for mutant in population.mutants if not mutant.on_a_clock]
    return population.planted(mutants, _TO_GATES) / "gates.aag"


def is_equivalent(netlist: Path, mutant: Mutant) -> bool:
    """Whether a proof is found."""

    def make(folder: Path) -> None:
        machine = Machine.read(netlist)
        if any(_dies_out(machine, mutant.number, clocks) for clocks in _SOUND_CLOCKS):
            (folder / "proven").touch()

    if mutant.on_a_clock:
        return False
    texts = [file.read_text("utf-8") for file in (netlist, Path(__file__))]
    return (cached("equivalence", [*texts, str(mutant.number)], make) / "proven").exists()


def _dies_out(machine: Machine, mutant: int, sound_clocks: int) -> bool:
    circuit = Circuit()
    state = [circuit.free() for _ in machine.registers]
    for _ in range(sound_clocks):
        _, state = machine.clock(circuit, state, [circuit.free() for _ in machine.inputs], 0)
    early, late, shown = state, state, list[int]()
    for clock in range(_SETTLING_CLOCKS):
        inputs = [circuit.free() for _ in machine.inputs]
        early_outputs, early = machine.clock(circuit, early, inputs, mutant)
        late_outputs, late = machine.clock(circuit, late, inputs, mutant if clock else 0)
        shown += map(circuit.differ, early_outputs, late_outputs)
        try:
            if circuit.all_false([*shown, *map(circuit.differ, early, late)]):
                return True
        except SimulationError:  # out of time, and more clocks would be harder still
            break
    return False
