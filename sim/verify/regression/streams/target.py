"""One build of one stream top, and its cases."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from numpy.random import Generator

from .....model import Job, Overflow
from .....model.formats import ACCUMULATOR_BITS, CODE_BITS
from .....rtl.ports import Build, Top
from .....tb import Traffic
from .....tb.coverage.bins import plan_bins
from .....tb.stimulus.edge_sums import edge_matmul_jobs
from .....tb.stimulus.random_jobs import flag_raising_matmul_job, overflowing_matmul_job
from .....tb.stimulus.scenarios import hard_job, random_traffic, regression_job, sweeping_jobs
from ....engines import RtlEngine
from ....tools.verilog import relevant
from ..job_shrinking import JOB_STEPS
from ..target import ShrinkStep, Simulation, Target, Trial
from .attempts import StreamRunner
from .toggles import ToggleEngine

_DEEP_EVERY = 100  # turns between the cases that take tens of thousands of clocks


@dataclass(frozen=True)
class StreamTarget(Target):
    kind = "stream"
    top: Top
    build: Build

    @classmethod
    def pinned(cls, top: Top, build: Build) -> Self:
        """With only those sizes of `build` that `top` has."""
        return cls(top, relevant(top, build))

    def __str__(self) -> str:
        array, lanes, accumulators, codes = str(self.build).split(", ")
        sizes = {
            Top.ACCELERATOR: [array, lanes, accumulators, codes],
            Top.ARRAY: [array, lanes, accumulators],
            Top.REQUANTIZER: [lanes, codes],
            Top.QUANTIZER: [codes],
        }
        return f"{self.top} ({', '.join(sizes[self.top])})"

    def trial(self, rng: Generator, turn: int) -> Trial:
        top, build = self.top, self.build
        rounds, turn = divmod(turn + 1, _DEEP_EVERY)
        if top in (Top.ACCELERATOR, Top.ARRAY) and not turn:
            return Trial(self, self._overflowing(rng, rounds), Traffic())
        if turn == _DEEP_EVERY // 2:
            jobs = [*self._filling_the_counters(rng), *sweeping_jobs(rng, top, build)]
            return Trial(self, jobs, Traffic())
        jobs = [regression_job(rng, top, build) for _ in range(rng.integers(1, 9))]
        return Trial(self, jobs, random_traffic(rng, top, build, jobs))

    def _overflowing(self, rng: Generator, rounds: int) -> list[Job]:
        """Any four rounds take each cell past each end of its range, in each mode."""
        direction, mode = divmod(rounds, len(Overflow))
        sums = (self.build.rows, self.build.cols), self.build.acc_bits, list(Overflow)[mode]
        first = overflowing_matmul_job(rng, *sums)
        return [first, *edge_matmul_jobs(rng, *sums, first_up=direction % 2 == 0)]

    def _filling_the_counters(self, rng: Generator) -> list[Job]:
        top, build = self.top, self.build
        jobs = [] if top is Top.ARRAY else [hard_job(rng, top, build, 512) for _ in range(48)]
        if top in (Top.ACCELERATOR, Top.ARRAY):
            jobs.append(flag_raising_matmul_job(rng, (256, 192), build.acc_bits))
        return jobs

    def resized(self, rng: Generator) -> Self:
        if self.build == Build():  # the shipped sizes are always in the run
            return self
        rows, cols, lanes = (int(2 ** rng.uniform(0, top_bit)) for top_bit in (4.2, 4.2, 3.2))
        acc_bits, code_bits = (int(rng.choice(r)) for r in (ACCUMULATOR_BITS, CODE_BITS))
        return replace(
            self, build=relevant(self.top, Build(rows, cols, acc_bits, code_bits, lanes))
        )

    def bins(self) -> list[str]:
        return plan_bins(self.top, self.build)

    @contextmanager
    def runner(self, simulation: Simulation) -> Iterator[StreamRunner]:
        kind = ToggleEngine if simulation.toggles else RtlEngine
        simulator, rtl, _, waves = simulation
        with kind(simulator, self.build, rtl=rtl, waves=waves) as engine:
            yield StreamRunner(engine, self.top, self.top not in engine.hardware.own_tops)

    def shrink_steps(self) -> Sequence[ShrinkStep]:
        return JOB_STEPS

    def settings(self) -> dict[str, Any]:
        return {"top": self.top, "build": asdict(self.build)}

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        return cls(Top(settings["top"]), Build(**settings["build"]))


# Few, since each takes a compilation: the shipped sizes, and three that are awkward.
STREAM_TARGETS = (
    StreamTarget(Top.ACCELERATOR, Build()),
    StreamTarget(Top.QUANTIZER, Build()),
    StreamTarget(Top.REQUANTIZER, Build()),
    StreamTarget(Top.ACCELERATOR, Build(rows=3, cols=2, acc_bits=19, code_bits=16, lanes=2)),
    StreamTarget(Top.QUANTIZER, Build(code_bits=16)),
    StreamTarget(Top.ARRAY, Build(rows=2, cols=5, acc_bits=11, lanes=3)),
)
