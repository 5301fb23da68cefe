"""Ways to simplify the model's jobs: matmuls, requantizations and quantizations."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ....model import INT32, Job, MatmulJob, Overflow, QuantizeJob, Requantization
from ....model.arrays import Array
from .shrinking import each_job, selections, with_zeros

_PLAIN_OUTPUT = {"method": "single", "rounding": "half-even", "overflow": "saturate"}


def _smaller(job: Job) -> Iterator[Job]:
    if isinstance(job, QuantizeJob):
        q = job.quantization
        for kept in selections(len(job.x)):
            yield replace(job, x=job.x[kept], quantization=replace(q, scale=_of(q.scale, kept)))
        return
    for kept in selections(job.shape[-1]):
        output = job.output and _channels(job.output, kept)
        if isinstance(job, MatmulJob):
            per_column = {name: _of(getattr(job, name), kept) for name in ("bias", "w_zero_point")}
            yield _changed(job, w=job.w[:, kept], output=output, **per_column)
        else:
            yield _changed(job, acc=job.acc[..., kept], output=output)
    if isinstance(job, MatmulJob):
        yield from (replace(job, x=job.x[kept]) for kept in selections(len(job.x)))
        for kept in selections(len(job.w)):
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
        yield from (_changed(job, **{name: plainer}) for plainer in with_zeros(getattr(job, name)))


JOB_STEPS = tuple(map(each_job, (_smaller, _plainer_modes, _plainer_values)))
