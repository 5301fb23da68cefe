"""Running one trial on a stream top, and naming the cause if it fails."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .....rtl.ports import Build, Top
from .....tb import Mismatch, Scoreboard
from .....tb.coverage.bins import sample
from .....tb.coverage.facts import job_facts
from .....tb.streams.packing import code_format
from ....engines import RtlEngine, SimulationError
from ..failure import Failure
from ..target import Attempt, Trial
from .toggles import ToggleEngine, Toggles

_FLAGS = {"overflowed": "overflow flags", "acc_overflowed": "accumulator overflow flags"}
_TELLING_AXES = (
    *("method", "rounding", "sign", "fraction", "overflow", "codes", "end", "activation"),
    *("corner", "float", "result", "x", "w", "acc_overflow", "sum", "output"),
)


@dataclass(frozen=True)
class StreamRunner:
    engine: RtlEngine
    top: Top

    def attempt(self, trial: Trial) -> Attempt:
        board = self.engine.scoreboard = Scoreboard()
        top, build = self.top, self.engine.build
        try:
            seen = self.engine.observe(trial.jobs, top, trial.traffic)
        except SimulationError as error:
            return Attempt(failure=Failure.of(error))
        if not board.failures:
            return Attempt(
                board.checked, 0, seen.cycles, None, sample(top, build, trial.jobs, seen)
            )
        first = board.failures[0]
        wrong = _FLAGS.get(first.field) or ("codes" if code_format(first.job) else "accumulators")
        failure = Failure(f"the {top} gave wrong {wrong}", str(first), _traits(first, build))
        return Attempt(board.checked, board.mismatches, seen.cycles, failure)

    @property
    def wave_files(self) -> Sequence[Path]:
        return self.engine.wave_files

    @property
    def toggles(self) -> Toggles | None:
        return self.engine.toggles if isinstance(self.engine, ToggleEngine) else None


def _traits(mismatch: Mismatch, build: Build) -> frozenset[str]:
    job, traits = mismatch.job, set[str]()
    facts = job_facts(job, job.compute(), build)
    for axis in facts.keys() & _TELLING_AXES:
        fact = facts[axis]
        for value, mask in ({fact: True} if isinstance(fact, str) else fact).items():
            if np.broadcast_to(mask, job.shape)[mismatch.index]:
                traits.add(f"{axis} = {value}")
    return frozenset(traits)
