"""Someone else's hardware behind their own driver, as a target of the regression."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from ....model import (
    Case,
    InputError,
    Job,
    MatmulJob,
    QuantizeJob,
    Requantization,
    Result,
    get_profile,
)
from ....model.diagnose import ObservedMatmul, diagnose, diagnose_matmuls
from ....tb import Datapath, MismatchError, Scoreboard, Traffic
from ....tb.coverage.datapath import datapath_bins, datapath_hits
from ....tb.device.driver import DRIVEN, Driven, clocks_allowed, drive, load_driver
from ....tb.stimulus.random_jobs import pick
from ...engines.device import Device, Rig
from ...tools.errors import SimulationError
from .failure import Failure
from .job_shrinking import JOB_STEPS
from .target import Attempt, Runner, ShrinkStep, Simulation, Target, Trial
from .user_device import device_for

_LARGE_EVERY = 50  # turns between the cases of the largest shape
_SECONDS_PER_CLOCK_ALLOWED = 1e-4
_JOBS_TO_DIAGNOSE = 16


@dataclass(frozen=True)
class DriverRunner:
    device: Device
    driver: Path
    datapath: Datapath

    @property
    def wave_files(self) -> Sequence[Path]:
        return self.device.wave_files

    def drive(self, jobs: Sequence[Job], traffic: Traffic) -> Driven:
        seconds = _SECONDS_PER_CLOCK_ALLOWED * sum(map(clocks_allowed, jobs))
        return self.device.call(drive, self.driver, jobs, traffic, seconds=seconds)

    def attempt(self, trial: Trial) -> Attempt:
        try:
            driven = self.drive(trial.jobs, trial.traffic)
        except SimulationError as error:
            return Attempt(failure=Failure.of(error))
        if driven.error:
            cause, _, detail = driven.error.partition("\n")
            return Attempt(0, 0, driven.clocks, Failure(cause, detail, timed_out=driven.timed_out))
        board = Scoreboard()
        try:
            for job, result in zip(trial.jobs, driven.results, strict=True):
                board.compare(job, result)
        except (InputError, MismatchError) as error:
            raise InputError(f"the driver must return a job's result, but {error}") from error
        datapath = self.datapath
        if board.failures:
            wrong = "sums" if datapath.kind == "matmul" and datapath.raw else "codes"
            wrong = wrong if board.failures[0].field == "y" else "overflow flags"
            failure = Failure(f"{self.device.top} gave wrong {wrong}", str(board.failures[0]))
            return Attempt(board.checked, board.mismatches, driven.clocks, failure)
        hits = datapath_hits(datapath, trial.jobs)
        hits["traffic: stalls"], hits["traffic: reset in mid-job"] = (
            driven.stalls,
            driven.was_cut_short,
        )
        hits["traffic: back to back"] = len(trial.jobs) > 1
        return Attempt(board.checked, 0, driven.clocks, None, hits)


@dataclass(frozen=True)
class DriverTarget(Target):
    kind = "driver"
    top: str
    rig: Rig
    driver: Path
    # These travel with the target, since a cluster's workers outlive an edit to the driver.
    datapath: Datapath = field(compare=False)
    stalls: bool

    @classmethod
    def of(cls, rig: Rig, driver: Path, simulator: str) -> Self:
        """Refuse a driver or a wiring that cannot work. The driver gets every other input."""
        loaded = load_driver(driver := driver.absolute())
        wiring = replace(rig.wiring, ports={DRIVEN: Device(rig, simulator).loose_inputs})
        rig = replace(rig, wiring=wiring)
        return cls(rig.design.top, rig, driver, loaded.datapath, loaded.stalls)

    def __str__(self) -> str:
        return f"{self.top} ({self.driver.name})"

    def trial(self, rng: Generator, turn: int) -> Trial:
        """Now and then the largest shape, with the largest sums or the smallest."""
        datapath, (rounds, place) = self.datapath, divmod(turn, _LARGE_EVERY)
        least, most = ([size[end] for size in datapath.sizes] for end in (0, -1))
        if place in (10, 11) and datapath.kind == "matmul":
            # Only K decides the sums, so the other axes take turns at being large.
            shape = [
                most[0] if rounds == 1 else least[0],
                most[1],
                most[2] if rounds == 2 else least[2],
            ]
            return Trial(self, [datapath.matmul_job(rng, shape, extreme=21 - 2 * place)], Traffic())
        if place == 12:
            shapes = [[*least[:i], most[i], *least[i + 1 :]] for i in range(len(most))]
            return Trial(self, [datapath.job(rng, shape) for shape in (least, *shapes)], Traffic())
        jobs = [datapath.job(rng) for _ in range(rng.integers(1, 5))]
        stall, burst = pick(rng, [(0.0, 1), (0.0, 1), (0.3, 1), (0.6, 4)])
        cut = "reset" in self.rig.wiring and rng.random() < 0.3
        reset_after = int(2 ** rng.uniform(0, 6)) if cut else None
        stall *= self.stalls
        return Trial(
            self, jobs, Traffic(stall, int(rng.integers(1 << 31)), None, burst, reset_after)
        )

    def bins(self) -> list[str]:
        names = [*datapath_bins(self.datapath), "traffic: back to back"]
        names += ["traffic: stalls"] * self.stalls
        return names + ["traffic: reset in mid-job"] * ("reset" in self.rig.wiring)

    @contextmanager
    def runner(self, simulation: Simulation) -> Iterator[DriverRunner]:
        with device_for(self.rig, simulation) as device:
            yield DriverRunner(device, self.driver, self.datapath)

    def shrink_steps(self) -> Sequence[ShrinkStep]:
        def admitted(step: ShrinkStep) -> ShrinkStep:
            return lambda trial: (t for t in step(trial) if all(map(self.datapath.admits, t.jobs)))

        return list(map(admitted, JOB_STEPS))

    def shrink_clocks(self, simulator: str) -> int:
        return 300_000

    def explain(
        self, runner: Runner, original: Trial, minimal: Trial, failure: Failure
    ) -> list[str]:
        assert isinstance(runner, DriverRunner)
        if minimal.traffic.reset_after is not None:
            return ["something survives reset: the job is right unless an earlier one is cut short"]
        if minimal.traffic.stall:
            return ["a beat is lost or repeated under stalls: the job is right without them"]
        if len(minimal.jobs) > 1:
            return ["a sum or a setting is not cleared: each job is right, but not after another"]
        if " gave wrong " not in failure.cause:
            return []
        rng = np.random.default_rng(0)
        jobs = [*original.jobs, *(self.datapath.job(rng) for _ in range(_JOBS_TO_DIAGNOSE))]
        if self.datapath.kind == "matmul":  # many different sums that are near the largest
            m, depths, n = self.datapath.sizes
            for sign in (1, -1) * (_JOBS_TO_DIAGNOSE // 4):
                shape = m[0], pick(rng, depths[len(depths) // 2 :]), n[0]
                jobs.append(self.datapath.matmul_job(rng, shape, extreme=sign))
        driven = runner.drive(jobs, Traffic())
        outputs = [r.y if isinstance(r, Result) else np.asarray(r) for r in driven.results]
        return self._diagnosed(list(zip(jobs, outputs, strict=False))) if outputs else []

    def _diagnosed(self, recorded: list[tuple[Job, Any]]) -> list[str]:
        if self.datapath.kind == "matmul" and self.datapath.raw:
            sums = [ObservedMatmul.of(job, y) for job, y in recorded if isinstance(job, MatmulJob)]
            diagnosis = diagnose_matmuls(sums)
        else:
            job, y = max(recorded, key=lambda pair: int((pair[0].compute().y != pair[1]).sum()))
            diagnosis = diagnose(Case(self.job_arrays(job)).override(y=y))
        return (
            [f"{self.top} {diagnosis}."] if diagnosis.matches and diagnosis.mismatches.size else []
        )

    def summary(self) -> dict[str, Any]:
        return {"top": self.top, "driver": str(self.driver)}

    def settings(self) -> dict[str, Any]:
        return self.rig.settings() | self.summary()

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        loaded = load_driver(driver := Path(settings["driver"]))
        rig = Rig.from_settings(settings)
        return cls(settings["top"], rig, driver, loaded.datapath, loaded.stalls)

    def job_arrays(self, job: Job) -> Mapping[str, Any]:
        if isinstance(job, QuantizeJob) or not job.output:
            return Case.from_job(job).fields
        # A job does not go into a case with `float64`, but these scales are exactly m / 2^n.
        r = job.output
        single = Requantization(
            r.multiplier, r.shift, r.zero_point, r.format, "single", r.rounding, r.overflow
        )
        fixed_point = replace(job, output=single)
        method = get_profile(self.datapath.profile).requantize_method
        return Case.from_job(fixed_point).override(method=str(method)).fields
