"""Small jobs, which show how well a way of working a unit does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import isqrt
from typing import NamedTuple

import numpy as np

from .....model.arrays import Array
from .....tb import Traffic
from .....tb.device.mac.results import Results
from .....tb.device.mac.scripting import ScriptedRun, Scripter
from .....tb.device.mac.unit import MacJob, MacUnit
from ....engines.device import Device
from .locating import Listened
from .request import MacRequest
from .running import run_jobs

_LARGEST_OPERAND = 11  # products fit in 7 bits, which few faults disturb


class Score(NamedTuple):
    """Shares of right results, under ever harder conditions."""

    forgiving: float = 0
    """Alone, with zeros for the terms that a fault may spoil."""
    alone: float = 0
    in_sequence: float = 0
    with_stalls: float = 0
    strict: bool = False
    """False if it takes a reset between jobs that another way may do without."""

    @property
    def rank(self) -> tuple[float, ...]:
        """By luck, a bad cell can make the wrong way a little better on forgiving jobs alone."""
        return 2 * self.forgiving + self.alone, *self[2:]


@dataclass
class Lab:
    device: Device
    request: MacRequest
    listen: int
    """Clocks to watch the output for, after a job."""
    _heard: dict[tuple[MacUnit, str], list[Listened]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.wiring = self.device.wiring
        self.marker = next((role for role in ("valid", "enable") if role in self.wiring), None)

    def share(self, unit: MacUnit, jobs: Sequence[MacJob], traffic: Traffic | None = None) -> float:
        results, _ = run_jobs(self.device, unit, jobs, traffic or Traffic())
        right = np.concatenate([r.ravel() for r in _right(results, jobs)]).mean()
        return float(right) / (2 if results.miscounts else 1)

    def sequence(self, unit: MacUnit) -> list[MacJob]:
        return self.jobs(unit, (5, 1, 3, 2), rows=3)

    def alone(self, unit: MacUnit, terms: str) -> list[Listened]:
        if (unit, terms) not in self._heard:
            few = self._largest(unit, 6) < 4  # small values need more jobs to be told apart
            lengths = (1, 2, 3, 6) if terms == "all" else (3, 4, 5, 6)
            jobs = self.jobs(unit, lengths * (4 if few else 1))
            k = unit.x.columns
            for number, job in enumerate(jobs):
                lanes = np.arange(job.depth) % k
                spared = {
                    "not first": slice(k),
                    "not last": slice(-k, None),
                    "one lane": lanes != number % k,
                }
                job.x[:, spared.get(terms, slice(0))] = 0
            self._heard[unit, terms] = self.heard(unit, jobs)
        return self._heard[unit, terms]

    def heard(self, unit: MacUnit, jobs: Sequence[MacJob]) -> list[Listened]:
        runs: list[ScriptedRun] = []
        for job in jobs:
            scripter = Scripter(unit, self.wiring, listen=self.listen)
            scripter.power_up(min(self.listen, 40) if not runs or "reset" not in self.wiring else 4)
            scripter.jobs({0: job})
            runs.append(scripter.run())
        traces = self.device.play([run.script for run in runs])
        return list(map(Listened, (job.x @ job.w for job in jobs), runs, traces, strict=True))

    def jobs(self, unit: MacUnit, lengths: Sequence[int], rows: int = 1) -> list[MacJob]:
        """Small positive operands, with sums of `lengths` beats if the unit takes any."""
        rng, largest = np.random.default_rng(0), self._largest(unit, max(lengths))
        m, jobs = rows if unit.is_stationary else unit.x.rows, []
        for beats in lengths:
            depth = unit.fixed_depth or beats * unit.x.columns
            shapes = (m, depth), (depth, unit.w.columns)
            jobs.append(MacJob(*(rng.integers(largest > 3, largest + 1, s) for s in shapes)))
        return jobs

    def may_count_beats(self, unit: MacUnit) -> bool:
        wiring = self.wiring
        ends_itself = "out_valid" in wiring and "last" not in wiring
        return ends_itself and not unit.is_stationary and self.request.accumulates is not False

    def _largest(self, unit: MacUnit, beats: int) -> int:
        depth = unit.fixed_depth or beats * unit.x.columns
        out_bits = self.request.acc_bits or unit.out.pitch
        in_lane = (1 << min(unit.x.pitch, unit.w.pitch) - 1) - 1
        return max(1, min(_LARGEST_OPERAND, in_lane, isqrt((1 << out_bits - 1) // (depth + 1))))


def _right(results: Results, jobs: Sequence[MacJob]) -> Iterator[Array]:
    for job, values, missing in zip(jobs, results.values, results.missing, strict=True):
        yield (values == job.x @ job.w) & ~missing
