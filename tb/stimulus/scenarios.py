"""What each top's bench runs: batches of random jobs, each under different traffic."""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ...model import Job, MatmulJob, QuantizeMethod
from ...rtl.ports import Build, Top, ports_of
from ..streams.packing import output_beats
from ..streams.traffic import Traffic
from .faint_cases import faint_quantize_job
from .hard_cases import hard_matmul_job, hard_quantize_job, hard_requantize_job
from .random_jobs import pick, random_matmul_job, random_quantize_job, random_requantize_job

_LATENCY = 40  # clocks, about that of the longest pipeline


class Scenario(NamedTuple):
    """Jobs to run back to back."""

    name: str
    jobs: list[Job]
    traffic: Traffic


def random_job(rng: Generator, top: Top, build: Build) -> Job:
    """A small job that `top` can run."""
    if top is Top.QUANTIZER:
        return random_quantize_job(rng, int(rng.integers(1, 64)), build.code_bits)
    if top is Top.REQUANTIZER:
        return random_requantize_job(rng, int(rng.integers(1, 96)), build.code_bits)
    m, n = (
        pick(rng, [side, 1, *rng.integers(1, 2 * side + 2, 3).tolist()])
        for side in (build.rows, build.cols)
    )
    k = pick(rng, [1, 2, build.drain_beats(build.cols), *rng.integers(1, 24, 3).tolist()])
    raw = True if top is Top.ARRAY else None
    return random_matmul_job(rng, (m, k, n), build.acc_bits, build.code_bits, raw)


def regression_job(rng: Generator, top: Top, build: Build) -> Job:
    """As `random_job`, or else a longer one of hard cases for the arithmetic."""
    if top is Top.ARRAY or rng.random() < 0.5:
        return random_job(rng, top, build)
    return hard_job(rng, top, build, int(rng.integers(32, 128)))


def hard_job(rng: Generator, top: Top, build: Build, size: int) -> Job:
    """Hard cases for the arithmetic of any top that gives codes."""
    if top is Top.QUANTIZER:
        return hard_quantize_job(rng, size, build.code_bits)
    if top is Top.REQUANTIZER:
        return hard_requantize_job(rng, size, build.code_bits)
    return hard_matmul_job(rng, size, build.acc_bits, build.code_bits)


def sweeping_jobs(rng: Generator, top: Top, build: Build) -> list[Job]:
    """Long jobs, for faults that only one pairing of a bit with a shift or an exponent shows."""
    if top is Top.QUANTIZER:
        return [faint_quantize_job(rng, 4096, method, build.code_bits) for method in QuantizeMethod]
    return []


def random_traffic(rng: Generator, top: Top, build: Build, jobs: Sequence[Job]) -> Traffic:
    """No stalls, or stalls on one stream or on all; and at times a reset, early or late."""
    ports = ports_of(top, build)
    one = pick(rng, [*ports.inputs, ports.output]).name
    stall, stalled, burst = pick(
        rng,
        [
            (0.0, None, 1),
            (pick(rng, [0.1, 0.3, 0.6]), None, pick(rng, [1, 1, 4, 20])),
            (pick(rng, [0.2, 0.5, 0.8]), (one,), pick(rng, [1, 8])),
            (0.7, (ports.output.name,), pick(rng, [1, 30, 200])),  # fills the output queue
        ],
    )
    reset_after = None
    if rng.random() < 0.4:
        clocks = int(sum(_clocks(job, build) for job in jobs) / (1 - stall))
        early, during, late = rng.integers([1, 0, clocks], [12, clocks, clocks + _LATENCY]).tolist()
        reset_after = pick(rng, [0, early, during, during, late, late, 4 * (clocks + _LATENCY)])
    return Traffic(stall, int(rng.integers(1 << 31)), stalled, burst, reset_after)


def _clocks(job: Job, build: Build) -> int:
    """About how long the job's beats take to go in."""
    if not isinstance(job, MatmulJob):
        return output_beats(job, build)
    tiles = ceil(job.shape[0] / build.rows) * ceil(job.shape[1] / build.cols)
    return max(tiles * len(job.w), output_beats(job, build))


def scenarios(top: Top, build: Build, seed: int, jobs: int = 12) -> Iterator[Scenario]:
    """The bench of `top`, with `jobs` jobs in each scenario."""
    rng = np.random.default_rng([seed, list(Top).index(top)])
    traffic = {
        "back to back": Traffic(),
        "stalls on every stream": Traffic(0.3, seed),
        "a slow sink": Traffic(0.7, seed, stalled=("m_axis_y",), burst=100),
        "reset in mid-job": Traffic(0.2, seed, reset_after=int(rng.integers(jobs, 8 * jobs))),
    }
    for name, behaviour in traffic.items():
        yield Scenario(name, [random_job(rng, top, build) for _ in range(jobs)], behaviour)
