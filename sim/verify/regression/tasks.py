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
from .target import Runner, Simulation, Target, Trial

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


class Minimal(NamedTuple):
    trial: Trial
    failure: Failure
    faults: list[str]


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
        deadline = time.monotonic() + target.shrink_seconds
        new_runner = partial(target.runner, self.simulation._replace(toggles=False))

        def failure_on(runner: Runner, trial: Trial) -> Failure | None:
            failure = runner.attempt(trial).failure
            return failure if failure and failure.cause == cause else None

        def failure_alone(trial: Trial) -> Failure | None:
            with new_runner() as runner:
                return failure_on(runner, trial)

        def in_time() -> bool:
            return time.monotonic() < deadline

        # A case may fail only through what an earlier one left behind. A reset recreates that.
        trial = self.schedule.trial(outcome.number)
        resets = (replace(trial.traffic, reset_after=clocks) for clocks in _RESET_CLOCKS)
        starts = (replace(trial, traffic=traffic) for traffic in (trial.traffic, *resets))
        if not (start := next(filter(failure_alone, starts), None)):
            return None
        with new_runner() as runner:
            small = shrink(start, lambda trial: bool(failure_on(runner, trial)), in_time)
            if not (failure := failure_alone(small)):
                small = shrink(start, lambda trial: bool(failure_alone(trial)), in_time)
                failure = failure_alone(small)
            if not failure:
                return None
            return Minimal(small, failure, target.explain(runner, start, small, failure))
