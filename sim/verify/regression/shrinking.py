"""Making a failing trial as small and as plain as it can be and still fail."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ....model import INT32, Job, MatmulJob, Overflow, QuantizeJob, Requantization
from ....model.arrays import Array
from ....tb import Traffic
from .trials import Trial

_MOST_PIECES = 32
_PLAIN_OUTPUT = {"method": "single", "rounding": "half-even", "overflow": "saturate"}


def shrink(trial: Trial, fails: Callable[[Trial], bool], go_on: Callable[[], bool]) -> Trial:
    """Take simpler trials while one of them `fails`, or until `go_on` says to stop."""
    steps = [_calmer, _fewer_jobs, *map(_each_job, (_smaller, _plainer_modes, _plainer_values))]
    before = None
    while trial is not before:
        before = trial
        for step in steps:
            while simpler := next((t for t in step(trial) if go_on() and fails(t)), None):
                trial = simpler
    return trial


def _calmer(trial: Trial) -> Iterator[Trial]:
    traffic, reset = trial.traffic, trial.traffic.reset_after
    options = [Traffic(), Traffic(reset_after=reset), replace(traffic, reset_after=None)]
    if reset:
        options += [replace(traffic, reset_after=reset * n // 8) for n in (0, 4, 6, 7)]
    return (
        replace(trial, traffic=option) for option in dict.fromkeys(options) if option != traffic
    )


def _fewer_jobs(trial: Trial) -> Iterator[Trial]:
    for kept in _selections(len(trial.jobs)):
        yield replace(trial, jobs=[trial.jobs[i] for i in kept])


def _each_job(step: Callable[[Job], Iterator[Job]]) -> Callable[[Trial], Iterator[Trial]]:
    def trials(trial: Trial) -> Iterator[Trial]:
        for i, job in enumerate(trial.jobs):
            for simpler in step(job):
                yield replace(trial, jobs=[*trial.jobs[:i], simpler, *trial.jobs[i + 1 :]])

    return trials


def _pieces(length: int) -> Iterator[Array]:
    """The indices of each half, then of each quarter and so on, the last first."""
    pieces = 1
    while pieces < min(length, _MOST_PIECES):
        pieces = min(2 * pieces, length)
        yield from reversed(np.array_split(np.arange(length), pieces))


def _selections(length: int) -> Iterator[Array]:
    return (np.delete(np.arange(length), piece) for piece in _pieces(length))


def _smaller(job: Job) -> Iterator[Job]:
    if isinstance(job, QuantizeJob):
        q = job.quantization
        for kept in _selections(len(job.x)):
            yield replace(job, x=job.x[kept], quantization=replace(q, scale=_of(q.scale, kept)))
        return
    for kept in _selections(job.shape[-1]):
        output = job.output and _channels(job.output, kept)
        if isinstance(job, MatmulJob):
            per_column = {name: _of(getattr(job, name), kept) for name in ("bias", "w_zero_point")}
            yield _changed(job, w=job.w[:, kept], output=output, **per_column)
        else:
            yield _changed(job, acc=job.acc[..., kept], output=output)
    if isinstance(job, MatmulJob):
        yield from (replace(job, x=job.x[kept]) for kept in _selections(len(job.x)))
        for kept in _selections(len(job.w)):
            yield (shorter := replace(job, x=job.x[:, kept], w=job.w[kept]))
            # The bias can stand in for the terms that are gone, at least in one row.
            bias = job.bias + _first_sums(job) - _first_sums(shorter)
            yield replace(shorter, bias=bias.clip(INT32.qmin, INT32.qmax))


def _first_sums(job: MatmulJob) -> Array:
    x, w = job.x[0].astype(np.int64) - job.x_zero_point, job.w.astype(np.int64) - job.w_zero_point
    return np.asarray(x @ w)


def _of(per_channel: Array, kept: Array) -> Array:
    return np.asarray(per_channel[kept] if per_channel.ndim else per_channel)


def _channels(r: Requantization, kept: Array) -> Requantization:
    return _changed(r, multiplier=_of(r.multiplier, kept), shift=_of(r.shift, kept))  # type: ignore[no-any-return]


def _changed(original: Any, **changes: Any) -> Any:
    derived = {"scale": None} if isinstance(original, Requantization) else {}
    return replace(original, **changes, **derived)


def _reset_each(original: Any, **plain: Any) -> Iterator[Any]:
    for name, value in plain.items():
        if np.any(getattr(original, name) != value):
            yield _changed(original, **{name: value})


def _plainer_modes(job: Job) -> Iterator[Job]:
    if isinstance(job, QuantizeJob):
        q = job.quantization
        yield from _reset_each(job, overflow=Overflow.SATURATE)
        if q.zero_point.any():
            yield replace(job, quantization=replace(q, zero_point=np.zeros(())))
        return
    if isinstance(job, MatmulJob):
        yield from _reset_each(job, x_zero_point=0, w_zero_point=0, bias=0, acc_overflow="saturate")
    if r := job.output:
        limits = {"activation_min": r.format.qmin, "activation_max": r.format.qmax}
        for output in _reset_each(r, zero_point=0, **limits, **_PLAIN_OUTPUT):
            yield _changed(job, output=output)


def _plainer_values(job: Job) -> Iterator[Job]:
    """Zeros in place of the values that do not matter."""
    names = ("x", "w", "bias") if isinstance(job, MatmulJob) else ("x", "acc")
    for name in filter(vars(job).__contains__, names):
        values = getattr(job, name)
        live = np.flatnonzero(values)
        for piece in (np.arange(len(live)), *_pieces(len(live))) if len(live) else ():
            plainer = values.copy()
            plainer.flat[live[piece]] = 0
            yield _changed(job, **{name: plainer})
