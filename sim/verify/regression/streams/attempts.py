"""Running one trial on a stream top, and naming the cause if it fails."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from .....model import MatmulJob
from .....rtl.ports import Build, Top
from .....rtl.timing import LATENCY, cycles
from .....tb import Mismatch, Scoreboard
from .....tb.coverage.bins import sample
from .....tb.coverage.facts import job_facts
from .....tb.streams.packing import code_format
from .....tb.streams.playback import Observation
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
    is_timed: bool = True
    """Whether it is held to the model's count of cycles. A user's Verilog is not."""

    def attempt(self, trial: Trial) -> Attempt:
        board = self.engine.scoreboard = Scoreboard()
        top, build = self.top, self.engine.build
        try:
            seen = self.engine.observe(trial.jobs, top, trial.traffic)
        except SimulationError as error:
            return Attempt(failure=Failure.of(error))
        if not board.failures and (failure := self._timing_failure(trial, seen)):
            return Attempt(board.checked, 0, seen.cycles, failure)
        if not board.failures:
            return Attempt(
                board.checked, 0, seen.cycles, None, sample(top, build, trial.jobs, seen)
            )
        first = board.failures[0]
        wrong = _FLAGS.get(first.field) or ("codes" if code_format(first.job) else "accumulators")
        failure = Failure(f"the {top} gave wrong {wrong}", str(first), _traits(first, build))
        return Attempt(board.checked, board.mismatches, seen.cycles, failure)

    def _timing_failure(self, trial: Trial, seen: Observation) -> Failure | None:
        if not self.is_timed:
            return None
        if not trial.traffic.stall:
            return self._mistimed(trial, seen)
        *_, output = seen.streams
        return self._waited_for_ready(trial, seen) if trial.traffic.stalled == (output,) else None

    def _waited_for_ready(self, trial: Trial, seen: Observation) -> Failure | None:
        """The first beat is offered on time even to a stalled sink, as AXI requires."""
        job, pattern = trial.jobs[0], trial.traffic.pattern(list(seen.streams))
        offered = LATENCY[self.top] + (len(job.w) if isinstance(job, MatmulJob) else 1)
        due = next(clock for clock in count(offered) if not pattern[(clock - 1) % len(pattern)])
        if (taken := int(seen.beat_clocks[0])) == due:
            return None
        detail = f"the first beat was due on clock {due}, and was taken on clock {taken}"
        return Failure(f"the {self.top} did not offer a stalled sink its beat on time", detail)

    def _mistimed(self, trial: Trial, seen: Observation) -> Failure | None:
        """Generated Verilog that is never stalled takes just the cycles that the model gives."""
        shapes = [
            (*j.x.shape, j.shape[1]) if isinstance(j, MatmulJob) else j.shape for j in trial.jobs
        ]
        due, taken = cycles(shapes, self.top, self.engine.build), [r.cycles for r in seen.results]
        if due == taken:
            return None
        detail = f"jobs of shape {shapes}: the model gives {due} cycles, the RTL {taken}"
        return Failure(f"the {self.top} took the wrong number of cycles", detail)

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
