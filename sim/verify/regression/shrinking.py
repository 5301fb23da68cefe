"""Making a failing trial as small and as plain as it can be and still fail."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ....model.arrays import Array
from ....tb import Traffic
from .target import ShrinkStep, Trial

_MOST_PIECES = 32


def shrink(trial: Trial, fails: Callable[[Trial], bool], go_on: Callable[[], bool]) -> Trial:
    """Take simpler trials while one of them `fails`, or until `go_on` says to stop."""
    # A fault is named from the traffic and the jobs that are left, so those steps always finish.
    always = [_calmer, _fewer_jobs]
    steps = [*always, *trial.target.shrink_steps()]
    before = None
    while trial is not before:
        before = trial
        for step in steps:
            while simpler := next(
                (t for t in step(trial) if (step in always or go_on()) and fails(t)), None
            ):
                trial = simpler
    return trial


def each_job(step: Callable[[Any], Iterator[Any]]) -> ShrinkStep:
    """The step that tries, in place of each job, the simpler ones that `step` gives."""

    def trials(trial: Trial) -> Iterator[Trial]:
        for i, job in enumerate(trial.jobs):
            for simpler in step(job):
                yield replace(trial, jobs=[*trial.jobs[:i], simpler, *trial.jobs[i + 1 :]])

    return trials


def pieces(length: int) -> Iterator[Array]:
    """The indices of each half, then of each quarter and so on, the last first."""
    count = 1
    while count < min(length, _MOST_PIECES):
        count = min(2 * count, length)
        yield from reversed(np.array_split(np.arange(length), count))


def selections(length: int) -> Iterator[Array]:
    """The indices that are left without each of the `pieces`."""
    return (np.delete(np.arange(length), piece) for piece in pieces(length))


def with_zeros(values: Array) -> Iterator[Array]:
    """Copies with zeros in place of all the values, then of ever fewer."""
    live = np.flatnonzero(values)
    for piece in (np.arange(len(live)), *pieces(len(live))) if len(live) else ():
        plainer = values.copy()
        plainer.flat[live[piece]] = 0
        yield plainer


def _calmer(trial: Trial) -> Iterator[Trial]:
    traffic, reset = trial.traffic, trial.traffic.reset_after
    options = [Traffic(), Traffic(reset_after=reset), replace(traffic, reset_after=None)]
    if reset:
        options += [replace(traffic, reset_after=reset * n // 8) for n in (0, 4, 6, 7)]
    return (
        replace(trial, traffic=option) for option in dict.fromkeys(options) if option != traffic
    )


def _fewer_jobs(trial: Trial) -> Iterator[Trial]:
    for kept in selections(len(trial.jobs)):
        yield replace(trial, jobs=[trial.jobs[i] for i in kept])
