"""A MAC unit that has been probed, as a target of the regression."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from .....model.arrays import Array, integers
from .....model.comparison import first_mismatch
from .....tb.device.inputs import Span
from .....tb.device.mac.stimulus import Stimulus
from .....tb.device.mac.unit import MacJob, MacUnit
from .....tb.scoreboard import listed
from ....engines.device import Device, Rig
from ....tools.errors import SimulationError
from ...regression.failure import Failure
from ...regression.shrinking import each_job, selections, with_zeros
from ...regression.target import Attempt, Runner, ShrinkStep, Simulation, Target, Trial
from ...regression.user_device import device_for
from .naming import MISCOUNTED, UNKNOWN, WRONG, name_faults
from .running import run_jobs

_FEW_TERMS = 48  # beyond this, trying to drop single terms takes too long


@dataclass(frozen=True)
class MacRunner:
    device: Device
    stimulus: Stimulus

    @property
    def wave_files(self) -> Sequence[Path]:
        return self.device.wave_files

    def attempt(self, trial: Trial) -> Attempt:
        unit = self.stimulus.unit
        try:
            results, played = run_jobs(self.device, unit, trial.jobs, trial.traffic)
        except SimulationError as error:
            return Attempt(failure=Failure.of(error))
        checked = mismatches = 0
        details = []
        for number, job in enumerate(trial.jobs):
            filled, missing = unit.padded(job), results.missing[number]
            expected = unit.sums(filled)
            checked += int(np.count_nonzero(~missing))
            if found := first_mismatch(
                expected, np.where(missing, expected, results.values[number])
            ):
                mismatches += found.total
                i, j = found.at
                details.append(
                    f"y[{i}, {j}] of job {number}: the model gives {found.expected}, the RTL "
                    f"{found.observed} ({found.total} of {expected.size} elements differ)\n"
                    f"  x = {listed(filled.x[i, : job.depth])}\n"
                    f"  w = {listed(filled.w[: job.depth, j])}"
                )
        causes = ((UNKNOWN, results.unknown), (MISCOUNTED, results.miscounts), (WRONG, details))
        failure = next(
            (Failure(f"{self.device.top} {cause}", found[0]) for cause, found in causes if found),
            None,
        )
        cycles = sum(trace.clocks for _, trace in played)
        hits = self.stimulus.hits(trial.jobs, played)
        return Attempt(checked, mismatches, cycles, failure, hits)


@dataclass(frozen=True)
class MacTarget(Target):
    kind = "mac"
    top: str
    rig: Rig
    stimulus: Stimulus

    def __str__(self) -> str:
        return self.top

    def trial(self, rng: Generator, turn: int) -> Trial:
        return Trial(self, *self.stimulus.case(rng, turn, self.rig.wiring))

    def bins(self) -> list[str]:
        return self.stimulus.bins(self.rig.wiring)

    @contextmanager
    def runner(self, simulation: Simulation) -> Iterator[MacRunner]:
        with device_for(self.rig, simulation) as device:
            yield MacRunner(device, self.stimulus)

    def shrink_steps(self) -> Sequence[ShrinkStep]:
        steps = (_narrower, _shallower, self._plainer)
        return [_one_side_stalled, *map(each_job, steps)]

    def shrink_clocks(self, simulator: str) -> int:
        return 120_000

    def explain(
        self, runner: Runner, original: Trial, minimal: Trial, failure: Failure
    ) -> list[str]:
        assert isinstance(runner, MacRunner)
        return name_faults(runner.device, self.stimulus, original, minimal, failure)

    def summary(self) -> dict[str, Any]:
        return {"top": self.top}

    def settings(self) -> dict[str, Any]:
        return self.rig.settings() | {"stimulus": asdict(self.stimulus)}

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        saved = settings["stimulus"]
        unit, spans = MacUnit.from_settings(saved["unit"]), (Span(*saved[role]) for role in "xw")
        stimulus = Stimulus(unit, saved["depth"], next(spans), next(spans), saved["stalls"])
        return cls(settings["top"], Rig.from_settings(settings), stimulus)

    def job_arrays(self, job: MacJob) -> Mapping[str, Any]:
        return asdict(job)

    def job_from(self, arrays: Mapping[str, Any]) -> MacJob:
        spans = {"x": self.stimulus.x, "w": self.stimulus.w}
        job = MacJob(
            *(integers(k, arrays[k], min(s.low, 0), max(s.high, 0)) for k, s in spans.items())
        )
        self.stimulus.unit.sums(self.stimulus.unit.padded(job))  # refuses a shape that cannot run
        return job

    def _plainer(self, job: MacJob) -> Iterator[MacJob]:
        """Zeros in place of the operands that do not matter, and then small ones."""
        if job.depth > _FEW_TERMS:
            return
        for role in "xw":
            values: Array = getattr(job, role)
            span: Span = getattr(self.stimulus, role)
            smaller = (span.clip(v) * (values != 0) for v in (np.sign(values), (values / 2)))
            for plainer in (*with_zeros(values), *smaller):
                if np.abs(plainer).sum() < np.abs(values).sum():
                    yield replace(job, **{role: plainer})


def _one_side_stalled(trial: Trial) -> Iterator[Trial]:
    if len(sides := trial.traffic.stalled or ()) > 1:
        yield from (replace(trial, traffic=replace(trial.traffic, stalled=(s,))) for s in sides)


def _narrower(job: MacJob) -> Iterator[MacJob]:
    yield from (replace(job, x=job.x[kept]) for kept in selections(len(job.x)))
    yield from (replace(job, w=job.w[:, kept]) for kept in selections(job.shape[1]))


def _shallower(job: MacJob) -> Iterator[MacJob]:
    cuts = (job.depth >> n for n in range(1, job.depth.bit_length()))
    kept = (np.arange(job.depth - cut) for cut in cuts)
    for terms in kept if job.depth > _FEW_TERMS else selections(job.depth):
        yield MacJob(job.x[:, terms], job.w[terms])
