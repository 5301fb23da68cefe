"""What a kind of hardware brings to the regression: cases, a runner, bins and ways to shrink.

The regression does the rest: workers, grouping, saving and replaying failures, and reports.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from numpy.random import Generator

from ....model import Case
from ....tb import Traffic
from .failure import Failure


@dataclass(frozen=True)
class Trial:
    """One case: jobs that run back to back from a reset, under some traffic."""

    target: Target
    jobs: Sequence[Any]
    """Of whatever type the target runs."""
    traffic: Traffic


ShrinkStep = Callable[[Trial], Iterator[Trial]]
"""Gives trials that are each a little simpler than its argument."""


class Attempt(NamedTuple):
    """What one run of a trial gave."""

    checked: int = 0
    mismatches: int = 0
    cycles: int = 0
    failure: Failure | None = None
    hits: Mapping[str, int] = Counter()
    """The bins that it hit. They count only if it passed."""


class Simulation(NamedTuple):
    """How to simulate a target."""

    simulator: str
    rtl: tuple[Path, ...] = ()
    """The user's Verilog. With none, it is generated."""
    toggles: bool = False
    waves: Path | None = None
    """A folder for waveforms."""


class Runner(Protocol):
    """A running simulator, which takes any number of trials."""

    def attempt(self, trial: Trial) -> Attempt:
        """Run from a reset. A hang or a crash is a failure, and the next trial still runs."""
        ...

    @property
    def wave_files(self) -> Sequence[Path]:
        """What it wrote, once it is closed."""
        ...


class Target(ABC):
    """One build of one module. Subclasses are frozen dataclasses, since workers are sent them."""

    kind: ClassVar[str]
    """Names the class in saved failures: see `KINDS` in saved.py."""
    top: str

    @abstractmethod
    def trial(self, rng: Generator, turn: int) -> Trial:
        """This target's case number `turn`, which depends on nothing but the arguments."""

    @abstractmethod
    def bins(self) -> list[str]:
        """The coverage bins that its cases can hit, each named `group: values`."""

    @abstractmethod
    def runner(self, simulation: Simulation) -> AbstractContextManager[Runner]: ...

    @abstractmethod
    def shrink_steps(self) -> Sequence[ShrinkStep]:
        """Ways to simplify its jobs. Fewer jobs and calmer traffic are tried for every target."""

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """All that `from_settings` needs, for JSON."""

    @classmethod
    @abstractmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self: ...

    def shrink_clocks(self, simulator: str) -> int:
        """What shrinking may take. A limit in seconds would make its result depend on load."""
        return 30_000_000 if simulator == "verilator" else 300_000

    def summary(self) -> dict[str, Any]:
        """What names it in the JSON report."""
        return self.settings()

    def resized(self, rng: Generator) -> Self:
        """What takes its place for a while in a long run."""
        return self

    def explain(
        self, runner: Runner, original: Trial, minimal: Trial, failure: Failure
    ) -> list[str]:
        """The faults that would account for the `failure` of `minimal`, in words."""
        return []

    def job_arrays(self, job: Any) -> Mapping[str, Any]:
        """All of a job, for an .npz file."""
        return Case.from_job(job).fields

    def job_from(self, arrays: Mapping[str, Any]) -> Any:
        return Case(arrays).job()
