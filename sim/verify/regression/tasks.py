"""What a worker does: run a batch of cases, or shrink a failure."""

import time
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from .failure import Failure
from .schedule import Schedule
from .shrinking import shrink
from .streams.attempts import StreamRunner
from .streams.toggles import Toggles
from .target import Attempt, Runner, Simulation, Target, Trial

_RESET_CLOCKS = (1 << 20, 256, 64, 16, 4)
_MOST_ATTEMPTS = 3000
_MOST_STARTS = 40  # of a new simulator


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


class Minimal(NamedTuple):
    trial: Trial
    failure: Failure
    faults: list[str]


@dataclass
class _Effort:
    """The share that is spent of what shrinking may take."""

    clocks: int
    spent: float = 0

    def counted(self, attempt: Attempt) -> Attempt:
        self.spent += 1 / _MOST_ATTEMPTS + attempt.cycles / self.clocks
        self.spent += bool(attempt.failure and attempt.failure.timed_out and not attempt.cycles)
        return attempt

    def remains(self) -> bool:
        return self.spent < 1


@dataclass(frozen=True)
class Regression:
    """All that a worker needs to know."""

    schedule: Schedule
    simulation: Simulation
    stop_at_failure: bool = False

    def run(self, numbers: range) -> Batch:
        """Run cases that have one target. Only those that pass count towards coverage."""
        target = self.schedule.target(numbers[0])
        outcomes, hits = [], Counter[str]()
        with target.runner(self.simulation) as runner:
            for number in numbers:
                trial, started = self.schedule.trial(number), time.perf_counter()
                checked, mismatches, cycles, failure, hit = runner.attempt(trial)
                seconds = time.perf_counter() - started
                outcomes.append(
                    Outcome(number, target, checked, mismatches, cycles, seconds, failure)
                )
                if not failure:
                    hits.update(hit)
                elif self.ends_run(failure):
                    break
        return Batch(outcomes, hits, runner.toggles if isinstance(runner, StreamRunner) else None)

    def ends_run(self, failure: Failure) -> bool:
        return self.stop_at_failure or failure.timed_out

    def minimize(self, outcome: Outcome) -> Minimal | None:
        """A minimal trial that fails for the same cause in a new simulator, if one is found."""
        assert outcome.failure
        target, cause = outcome.target, outcome.failure.cause
        effort = _Effort(target.shrink_clocks(self.simulation.simulator))
        new_runner = partial(target.runner, self.simulation._replace(toggles=False))

        def failure_on(runner: Runner, trial: Trial) -> Failure | None:
            failure = effort.counted(runner.attempt(trial)).failure
            return failure if failure and failure.cause == cause else None

        def failure_alone(trial: Trial) -> Failure | None:
            effort.spent += 1 / _MOST_STARTS
            with new_runner() as runner:
                return failure_on(runner, trial)

        # A case may fail only through what an earlier one left behind. A reset recreates that.
        trial = self.schedule.trial(outcome.number)
        resets = (replace(trial.traffic, reset_after=clocks) for clocks in _RESET_CLOCKS)
        starts = (replace(trial, traffic=traffic) for traffic in (trial.traffic, *resets))
        if not (start := next(filter(failure_alone, starts), None)):
            return None
        with new_runner() as runner:
            small = shrink(start, lambda trial: bool(failure_on(runner, trial)), effort.remains)
            if not (failure := failure_alone(small)):
                small = shrink(start, lambda trial: bool(failure_alone(trial)), effort.remains)
                failure = failure_alone(small)
            if not failure:
                return None
            return Minimal(small, failure, target.explain(runner, start, small, failure))
