"""A mutation campaign: each mutant is killed, is proven equivalent, or survives."""

import tempfile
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
    for mutant, proven in workers.run(partial(is_equivalent, netlist_of(population, alive)), alive):
        yield Judgement(top, mutant, Fate.PROVEN if proven else Fate.SURVIVED)
