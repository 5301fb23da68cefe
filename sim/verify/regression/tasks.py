"""What a worker does: run a batch of cases, or shrink a failure."""

import time
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ....tb.coverage.bins import sample
from ...engines import RtlEngine
from .attempts import Failure, attempt
from .shrinking import shrink
from .toggles import ToggleEngine, Toggles
from .trials import Schedule, Target, Trial

_SHRINK_SECONDS = 60
_RESET_CLOCKS = (1 << 20, 256, 64, 16, 4)


class Outcome(NamedTuple):
    number: int
    target: Target
    checked: int
    mismatches: int
    cycles: int
    seconds: float
    failure: Failure | None


class Batch(NamedTuple):
    outcomes: list[Outcome]
    hits: Counter[str]
    toggles: Toggles | None


@dataclass(frozen=True)
class Regression:
    """All that a worker needs to know."""

    schedule: Schedule
    simulator: str
    rtl: tuple[Path, ...] = ()
    toggles: bool = False

    def run(self, numbers: range) -> Batch:
        """Run cases that have one target. Only those that pass count towards coverage."""
        target = self.schedule.target(numbers[0])
        outcomes, hits = [], Counter[str]()
        kind = ToggleEngine if self.toggles else RtlEngine
        with kind(self.simulator, target.build, rtl=self.rtl) as engine:
            for number in numbers:
                trial, before = self.schedule.trial(number), engine.seconds
                seen, checked, mismatches, failure = attempt(engine, trial)
                if seen and not failure:
                    hits += sample(*target, trial.jobs, seen)
                cycles, seconds = seen.cycles if seen else 0, engine.seconds - before
                outcomes.append(
                    Outcome(number, target, checked, mismatches, cycles, seconds, failure)
                )
        return Batch(outcomes, hits, engine.toggles if isinstance(engine, ToggleEngine) else None)

    def minimize(self, outcome: Outcome) -> tuple[Trial, Failure] | None:
        """A minimal trial that fails for the same cause in a new simulator, if one is found."""
        assert outcome.failure
        cause, deadline = outcome.failure.cause, time.monotonic() + _SHRINK_SECONDS
        new_engine = partial(RtlEngine, self.simulator, outcome.target.build, rtl=self.rtl)

        def failure_on(engine: RtlEngine, trial: Trial) -> Failure | None:
            failure = attempt(engine, trial).failure
            return failure if failure and failure.cause == cause else None

        def failure_alone(trial: Trial) -> Failure | None:
            with new_engine() as engine:
                return failure_on(engine, trial)

        def in_time() -> bool:
            return time.monotonic() < deadline

        # A case may fail only through what an earlier one left behind. A reset recreates that.
        trial = self.schedule.trial(outcome.number)
        resets = (replace(trial.traffic, reset_after=clocks) for clocks in _RESET_CLOCKS)
        starts = (replace(trial, traffic=traffic) for traffic in (trial.traffic, *resets))
        if not (start := next(filter(failure_alone, starts), None)):
            return None
        with new_engine() as engine:
            small = shrink(start, lambda trial: bool(failure_on(engine, trial)), in_time)
        if not (failure := failure_alone(small)):
            small = shrink(start, lambda trial: bool(failure_alone(trial)), in_time)
            failure = failure_alone(small)
        return (small, failure) if failure else None
