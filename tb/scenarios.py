"""What each top's bench runs: batches of random jobs, each under different traffic."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..model import Job
from ..rtl.ports import Build, Top
from .stimulus import pick, random_matmul_job, random_quantize_job, random_requantize_job
from .traffic import Traffic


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
