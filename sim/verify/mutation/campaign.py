"""A mutation campaign: each mutant is killed, is proven equivalent, or survives."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ....model.formats import Choice
from ....rtl.ports import Build, Top
from ..regression.streams.target import StreamTarget
from ..workers import Workers
from .equivalence import Prover
from .mutants import Mutant, Population
from .tape import Tape

TARGETS = (
    StreamTarget(Top.ACCELERATOR, Build(rows=2, cols=2, lanes=1)),
    StreamTarget(Top.QUANTIZER, Build()),
)
DEFAULT_MUTANTS = 300  # of each
_EARLY_CASES = 100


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
    """The fate of each mutant under `cases` cases of the regression, as it becomes known.

    Most die early and most of the rest have a short proof, so those two come before the long ones.
    """
    top, alive = population.target.top, list(population.mutants)

    def sift(test: Callable[[Mutant], str | None], fate: Fate) -> Iterator[Judgement]:
        for mutant, evidence in workers.run(test, tuple(alive)) if alive else ():
            if evidence:
                alive.remove(mutant)
                yield Judgement(top, mutant, fate, evidence)

    with tempfile.TemporaryDirectory(prefix="qmac-") as scratch:
        tape = Tape.prepare(population, seed, cases, Path(scratch))
        yield from sift(partial(_killer, tape, _EARLY_CASES), Fate.KILLED)
        if not alive:
            return
        prover = Prover.of(population, alive)
        yield from sift(prover.quickly, Fate.PROVEN)
        yield from sift(partial(_killer, tape, cases), Fate.KILLED)
    yield from sift(prover.thoroughly, Fate.PROVEN)
    yield from (Judgement(top, mutant, Fate.SURVIVED) for mutant in alive)


def _killer(tape: Tape, cases: int, mutant: Mutant) -> str | None:
    case = tape.first_failure(mutant, cases)
    return None if case is None else f"case {case}"
