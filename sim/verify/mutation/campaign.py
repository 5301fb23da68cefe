"""A mutation campaign: each mutant is killed, proven or argued to be equivalent, or survives."""

import tempfile
import tomllib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ....model.formats import Choice
from ....rtl.ports import Build, Top
from ..regression.streams.target import StreamTarget
from ..workers import Workers
from .equivalence import is_equivalent, netlist_of
from .mutants import Mutant, Population
from .tape import Tape

TARGETS = (
    StreamTarget(Top.ACCELERATOR, Build(rows=2, cols=2, lanes=1)),
    StreamTarget(Top.QUANTIZER, Build()),
)
DEFAULT_MUTANTS = 300  # of each


class Fate(Choice):
    KILLED = "killed"
    PROVEN = "proven equivalent"
    ARGUED = "argued equivalent"
    SURVIVED = "survived"


class Judgement(NamedTuple):
    top: Top
    mutant: Mutant
    fate: Fate
    evidence: str = ""


def judge(population: Population, cases: int, seed: int, workers: Workers) -> Iterator[Judgement]:
    """The fate of each mutant under `cases` cases of the regression, as it becomes known."""
    top = population.target.top
    alive = []
    with tempfile.TemporaryDirectory(prefix="qmac-") as scratch:
        tape = Tape.prepare(population, seed, cases, Path(scratch))
        for mutant, case in workers.run(tape.first_failure, population.mutants):
            if case is None:
                alive.append(mutant)
            else:
                yield Judgement(top, mutant, Fate.KILLED, f"case {case}")
    if not alive:
        return

    alive.sort()
    arguments = written_arguments(population)
    for mutant, proven in workers.run(partial(is_equivalent, netlist_of(population, alive)), alive):
        if proven:
            yield Judgement(top, mutant, Fate.PROVEN)
        elif argument := arguments.get(str(mutant)):
            yield Judgement(top, mutant, Fate.ARGUED, argument)
        else:
            yield Judgement(top, mutant, Fate.SURVIVED)


def written_arguments(population: Population) -> dict[str, str]:
    """Why some mutants are equivalent, by their descriptions, if the Verilog is still the same."""
    file = Path(__file__).with_name("arguments.toml")
    written = tomllib.loads(file.read_text("utf-8"))[population.target.top]
    if written["netlist"] != population.digest:
        return {}
    return {mutant: each["why"] for each in written["argument"] for mutant in each["mutants"]}
