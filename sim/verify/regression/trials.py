"""The regression's cases. Each depends only on the seed and on its own number."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from ....model import Job, Overflow
from ....model.formats import ACCUMULATOR_BITS, CODE_BITS
from ....rtl.ports import Build, Top
from ....tb import Traffic
from ....tb.stimulus.random_jobs import flag_raising_matmul_job, overflowing_matmul_job
from ....tb.stimulus.scenarios import hard_job, random_traffic, regression_job
from ...tools.verilog import relevant

DEFAULT_CASES = 1200

_BATCH = 20  # cases that share one start of a simulator
_TURNS_PER_BUILD = 400  # after this many turns of the targets, half of them get new sizes
_DEEP_EVERY = 100  # turns between the cases that take tens of thousands of clocks


class Target(NamedTuple):
    top: Top
    build: Build

    def __str__(self) -> str:
        array, lanes, accumulators, codes = str(self.build).split(", ")
        sizes = {
            Top.ACCELERATOR: [array, lanes, accumulators, codes],
            Top.ARRAY: [array, lanes, accumulators],
            Top.REQUANTIZER: [lanes, codes],
            Top.QUANTIZER: [codes],
        }
        return f"{self.top} ({', '.join(sizes[self.top])})"


# Few, since each takes a compilation: the shipped sizes, and three that are awkward.
STANDARD_TARGETS = (
    Target(Top.ACCELERATOR, Build()),
    Target(Top.QUANTIZER, Build()),
    Target(Top.REQUANTIZER, Build()),
    Target(Top.ACCELERATOR, Build(rows=3, cols=2, acc_bits=19, code_bits=16, lanes=2)),
    Target(Top.QUANTIZER, Build(code_bits=16)),
    Target(Top.ARRAY, Build(rows=2, cols=5, acc_bits=11, lanes=3)),
)


@dataclass(frozen=True)
class Trial:
    """One case: jobs that run back to back from a reset, under some traffic."""

    target: Target
    jobs: Sequence[Job]
    traffic: Traffic


@dataclass(frozen=True)
class Schedule:
    """The cases take the `targets` in turn."""

    seed: int
    targets: Sequence[Target]
    roaming: bool = False
    """In a long run, give random sizes to the targets that do not have the default ones."""

    @classmethod
    def over(cls, tops: Sequence[Top], build: Build | None, seed: int) -> "Schedule":
        """Over many sizes, unless `build` pins them."""
        if build:
            return cls(seed, [Target(top, relevant(top, build)) for top in tops])
        return cls(seed, [target for target in STANDARD_TARGETS if target.top in tops], True)

    def target(self, number: int) -> Target:
        turn, slot = divmod(number, len(self.targets))
        top, build = self.targets[slot]
        if self.roaming and turn >= _TURNS_PER_BUILD and build != Build():
            rng = np.random.default_rng([self.seed, turn // _TURNS_PER_BUILD, slot, 1])
            rows, cols, lanes = (int(2 ** rng.uniform(0, top_bit)) for top_bit in (4.2, 4.2, 3.2))
            acc_bits, code_bits = (int(rng.choice(r)) for r in (ACCUMULATOR_BITS, CODE_BITS))
            build = relevant(top, Build(rows, cols, acc_bits, code_bits, lanes))
        return Target(top, build)

    def trial(self, number: int) -> Trial:
        rng = np.random.default_rng([self.seed, number])
        top, build = target = self.target(number)
        rounds, turn = divmod(number // len(self.targets) + 1, _DEEP_EVERY)
        if top in (Top.ACCELERATOR, Top.ARRAY) and not turn:
            mode = list(Overflow)[rounds % len(Overflow)]
            job = overflowing_matmul_job(rng, (build.rows, build.cols), build.acc_bits, mode)
            return Trial(target, [job], Traffic())
        if turn == _DEEP_EVERY // 2:
            return Trial(target, _filling_the_counters(rng, top, build), Traffic())
        jobs = [regression_job(rng, top, build) for _ in range(rng.integers(1, 9))]
        return Trial(target, jobs, random_traffic(rng, top, build, jobs))

    def batches(self, first: int = 0, cases: int | None = None) -> Iterator[range]:
        """The numbers of `cases` cases, or of endless ones, in runs that have one target."""
        stride = len(self.targets)
        span = stride * _BATCH
        for start in count(first - first % span, span):
            stop = start + span if cases is None else min(start + span, first + cases)
            start = max(start, first)
            if start >= stop:
                return
            yield from (range(n, stop, stride) for n in range(start, min(start + stride, stop)))


def _filling_the_counters(rng: np.random.Generator, top: Top, build: Build) -> list[Job]:
    jobs = [] if top is Top.ARRAY else [hard_job(rng, top, build, 512) for _ in range(48)]
    if top in (Top.ACCELERATOR, Top.ARRAY):
        jobs.append(flag_raising_matmul_job(rng, (256, 192), build.acc_bits))
    return jobs
