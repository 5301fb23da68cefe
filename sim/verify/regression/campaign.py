"""A whole regression: handing out cases, and keeping what comes back."""

import re
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from ....tb.coverage.bins import Coverage
from ..workers import Workers
from .failure import Failure
from .interruption import uninterrupted
from .saved import SavedFailure
from .streams.toggles import Toggles
from .target import Target, Trial
from .tasks import Batch, Outcome, Regression

_LONGEST_TIMEOUT = 50_000  # clocks


class InProcess:
    """In place of `Workers`, for a run that is too short to be worth another process."""

    def run[T, U](self, work: Callable[[T], U], tasks: Iterable[T]) -> Generator[tuple[T, U]]:
        return ((task, work(task)) for task in tasks)


@dataclass
class FailureGroup:
    """Failures of one kind, and the one that is saved for them."""

    name: str
    outcomes: list[Outcome]
    file: Path
    example: Failure
    shrunk: bool = False
    faults: Sequence[str] = ()
    """What would account for it, in words."""

    @property
    def hangs(self) -> bool:
        """Whether each run of it would take too long to shrink it. A hang counts no clocks."""
        return self.example.timed_out and not 0 < self.outcomes[0].cycles <= _LONGEST_TIMEOUT

    @property
    def shared_traits(self) -> list[str]:
        return sorted(
            frozenset.intersection(*(o.failure.traits for o in self.outcomes if o.failure))
        )


class Campaign:
    """Results are kept as they come, so that all of them are here however the run ends."""

    def __init__(self, regression: Regression, workers: Workers | InProcess, folder: Path) -> None:
        self.regression, self.workers, self.folder = regression, workers, folder
        self.outcomes: list[Outcome] = []
        self.coverage = Coverage(b for t in regression.schedule.targets for b in t.bins())
        self.toggles: dict[Target, Toggles] = {}
        self.causes: dict[str, FailureGroup] = {}

    @property
    def failures(self) -> int:
        return sum(len(cause.outcomes) for cause in self.causes.values())

    @property
    def ended_early(self) -> bool:
        return any(self.regression.ends_run(cause.example) for cause in self.causes.values())

    def run(self, first: int, cases: int | None, seconds: float | None = None) -> Generator[None]:
        """Yield after each batch. No batch but the first starts once `seconds` have passed."""
        deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
        batches = takewhile(
            lambda numbers: numbers.start == first or time.monotonic() < deadline,
            self.regression.schedule.batches(first, cases),
        )
        with closing(self.workers.run(self.regression.run, batches)) as finished:
            for _, batch in finished:
                with uninterrupted():
                    self._keep(batch)
                yield
                if self.ended_early:
                    return

    def shrink(self) -> None:
        """Replace each saved failure with a minimal one."""
        firsts = {cause.outcomes[0]: cause for cause in self.causes.values() if not cause.hangs}
        if not firsts:
            return
        with closing(self.workers.run(self.regression.minimize, firsts)) as finished:
            for outcome, minimal in finished:
                if minimal:
                    cause = firsts[outcome]
                    cause.shrunk, cause.faults = True, minimal.faults
                    self._save(cause, minimal.trial, minimal.failure)

    def _keep(self, batch: Batch) -> None:
        outcomes, hits, toggles = batch
        self.outcomes += outcomes
        self.coverage.hits += hits
        if toggles:
            target = outcomes[0].target
            self.toggles[target] = self.toggles.get(target, toggles).merged(toggles)
        for outcome in outcomes:
            if outcome.failure:
                self._record(outcome, outcome.failure)

    def _record(self, outcome: Outcome, failure: Failure) -> None:
        """Each cause keeps its lowest-numbered case, whatever order the workers finish in."""
        if failure.cause not in self.causes:
            words = re.findall(r"[a-z0-9_]+", failure.cause.lower().removeprefix("the "))[:16]
            name = "-".join([f"seed{self.regression.schedule.seed}", *words])
            self.causes[failure.cause] = FailureGroup(
                failure.cause, [], self.folder / f"{name}.npz", failure
            )
        cause = self.causes[failure.cause]
        if cause.outcomes and cause.outcomes[0].number < outcome.number:
            cause.outcomes.append(outcome)
        else:
            cause.outcomes.insert(0, outcome)
            self._save(cause, self.regression.schedule.trial(outcome.number), failure)

    def _save(self, cause: FailureGroup, trial: Trial, failure: Failure) -> None:
        r, number = self.regression, cause.outcomes[0].number
        simulator, rtl, *_ = r.simulation
        SavedFailure(trial, cause.name, simulator, rtl, r.schedule.seed, number).save(cause.file)
        cause.example = failure
