"""One build of the NPU as a target of the regression."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from numpy.random import Generator

from ....model import InputError
from ....model.formats import ACCUMULATOR_BITS
from ....model.network.operators import Call
from ....rtl.npu.build import BUS_BITS, NpuBuild
from ....rtl.ports import Build
from ....tb.npu import coverage, packing
from ....tb.npu.layer_jobs import LayerJob, lay_out
from ....tb.npu.protocol import CHANNELS
from ....tb.npu.stimulus import random_jobs, random_traffic
from ....tb.npu.verdict import judge
from ...engines.npu import NpuEngine
from ...tools.errors import SimulationError
from .failure import Failure
from .shrinking import each_job, selections, with_zeros
from .target import Attempt, ShrinkStep, Simulation, Target, Trial


class NpuRunner:
    def __init__(self, engine: NpuEngine) -> None:
        self.engine = engine

    @property
    def wave_files(self) -> Sequence[Path]:
        return self.engine.wave_files

    def attempt(self, trial: Trial) -> Attempt:
        build, jobs, traffic = self.engine.npu, trial.jobs, trial.traffic
        image, stalls = lay_out(jobs, build), traffic.pattern(list(CHANNELS))
        system, latency = self.engine.system(build), jobs[0].latency
        try:
            clocks = traffic.reset_after
            was_reset = clocks is not None and system.cut_short(image, latency, stalls, clocks)
            end = system.run(image, latency, stalls)
        except SimulationError as error:
            return Attempt(failure=Failure.of(error))
        checked, mismatches, cause, detail = judge(jobs, image, end)
        failure = Failure(cause, detail) if cause else None
        hits = coverage.sample(jobs, traffic, build, was_reset)
        return Attempt(checked, mismatches, end.cycles, failure, hits)


@dataclass(frozen=True)
class NpuTarget(Target):
    kind = "npu"
    top = "npu"
    build: NpuBuild

    def __str__(self) -> str:
        return f"npu ({str(self.build).replace(' NPU', '')})"

    def trial(self, rng: Generator, turn: int) -> Trial:
        return Trial(self, random_jobs(rng, self.build), random_traffic(rng))

    def resized(self, rng: Generator) -> Self:
        if self.build == NpuBuild():  # the shipped sizes are always in the run
            return self
        rows, cols, lanes = (int(2 ** rng.uniform(0, top_bit)) for top_bit in (3.6, 3.6, 2.4))
        array = Build(rows, cols, int(rng.choice(ACCUMULATOR_BITS)), lanes=lanes)
        return replace(
            self, build=NpuBuild(array, int(rng.choice(BUS_BITS)), int(rng.integers(8, 17)))
        )

    def bins(self) -> list[str]:
        return coverage.plan_bins()

    @contextmanager
    def runner(self, simulation: Simulation) -> Iterator[NpuRunner]:
        with NpuEngine(simulation.simulator, self.build, waves=simulation.waves) as engine:
            yield NpuRunner(engine)

    def shrink_steps(self) -> Sequence[ShrinkStep]:
        return [each_job(step) for step in (_plainer_memory, self._smaller_input, _zeros)]

    def settings(self) -> dict[str, Any]:
        return {"top": self.top, "build": asdict(self.build)}

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        sizes = dict(settings["build"])
        return cls(NpuBuild(Build(**sizes.pop("array")), **sizes))

    def job_arrays(self, job: LayerJob) -> Mapping[str, Any]:
        return job.arrays()

    def job_from(self, arrays: Mapping[str, Any]) -> LayerJob:
        return LayerJob.from_arrays(arrays)

    def _smaller_input(self, job: LayerJob) -> Iterator[LayerJob]:
        """Fewer images, rows or columns. The channels stay, since the weights depend on them."""
        operator, operands = job.call
        for axis, length in enumerate(operands[0].shape[:-1]):
            for kept in selections(length):
                call = Call(operator, tuple(x.take(kept, axis) for x in operands))
                try:
                    if packing.takes(call, self.build) and operator.compute(*call.operands):
                        yield replace(job, call=call)
                except InputError, ValueError:  # its window no longer fits
                    continue


def _plainer_memory(job: LayerJob) -> Iterator[LayerJob]:
    for name in ("gap", "base", "latency"):
        if getattr(job, name) != (plain := getattr(LayerJob, name)):
            yield replace(job, **{name: plain})


def _zeros(job: LayerJob) -> Iterator[LayerJob]:
    x, *others = job.call.operands
    for plainer in with_zeros(x):
        yield replace(job, call=Call(job.call.operator, (plainer, *others)))


# The shipped sizes, and two awkward ones whose small buffers many layers exceed.
NPU_TARGETS = (
    NpuTarget(NpuBuild()),
    NpuTarget(NpuBuild(Build(rows=3, cols=6, acc_bits=19, lanes=3), bus_bits=32, buffer_kib=8)),
    NpuTarget(NpuBuild(Build(rows=2, cols=2, acc_bits=12, lanes=1), bus_bits=128, buffer_kib=9)),
)
