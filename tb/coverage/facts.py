"""What happened in a run, along the axes that the test plan crosses."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ...model import (
    INT32,
    Format,
    Job,
    MatmulJob,
    Overflow,
    QuantizeJob,
    QuantizeMethod,
    Requantization,
    RequantizeMethod,
    Result,
    Rounding,
)
from ...model.arrays import Array
from ...model.formats import MAX_SHIFT, MULTIPLIER_BITS
from ...model.quantization import factor_name, scaled
from ...model.requantization import rescale
from ...model.rounding import round_float
from ...rtl.ports import Build
from ..streams.playback import Observation

Facts = dict[str, str | Mapping[str, Any]]
"""For each axis, the value of a whole job, or for each value a mask of the elements with it."""

_NEAR = 1 / 16  # of a step: how close to a tie counts as just beside it
_UNDERFLOW = 2.0**-150  # the largest number whose nearest float32 is zero
_HAIR = 2.0**-16  # of that number: how close counts as just beside it


def job_facts(job: Job, result: Result, build: Build) -> Facts:
    """About the inputs that were driven, and the `result` that the RTL gave."""
    if isinstance(job, QuantizeJob):
        with np.errstate(all="ignore"):
            return _quantize_facts(job, result, build)
    if not isinstance(job, MatmulJob):
        return _requantize_facts(job.acc, job.output, result, build)
    acc = job.compute().accumulators
    assert acc is not None
    facts = _matmul_facts(job, acc, result, build)
    return facts | _requantize_facts(acc, job.output, result, build) if job.output else facts


def stream_facts(seen: Observation) -> Iterator[Facts]:
    """About stalls and resets, from the clocks that the player counted."""
    *inputs, output = seen.streams
    for name in inputs:
        _, gaps, waits = seen.streams[name]
        yield {"stream": name, "stall": {"by the source": gaps > 0, "by the sink": waits > 0}}
    _, gaps, waits = seen.streams[output]
    paused = not gaps and (np.diff(seen.beat_clocks) > 1).any()
    yield {"stream": output, "stall": {"by the source": paused, "by the sink": waits > 0}}

    if len(seen.results) > 1 and not any(counts.gaps for counts in seen.streams.values()):
        yield {"pace": "back to back"}
    if cut := seen.at_reset:
        taken, due = (sum(counts[name].beats for name in inputs) for counts in (cut, seen.streams))
        given, owed = cut[output].beats, seen.streams[output].beats
        phases = {
            "idle": not taken,
            "filling": 0 < taken < due and not given,
            "streaming": taken < due and given > 0,
            "draining": taken == due and given < owed,
            "done": given == owed,
        }
        yield {"phase": phases}


def _code_facts(
    whole: Array, result: Result, format: Format, overflow: Overflow, build: Build
) -> Facts:
    """`whole` is the number before it is fitted to `format`."""
    flagged = result.overflowed
    return {
        "overflow": overflow,
        "codes": "signed" if format.signed else "unsigned",
        "width": {"2 bits": format.bits == 2, "widest": format.bits == build.code_bits},
        "end": {
            "one past qmin": (whole == format.qmin - 1) & flagged,
            "at qmin": (whole == format.qmin) & ~flagged,
            "at qmax": (whole == format.qmax) & ~flagged,
            "one past qmax": (whole == format.qmax + 1) & flagged,
        },
    }


def _rounding_facts(value: Array, past_half: Array, is_whole: Array, shown: Array) -> Facts:
    """A rounding counts only where it is `shown`: a clamp would hide a wrong one."""
    return {
        "sign": {"negative": value < 0, "positive": value > 0},
        "fraction": {
            "whole": shown & is_whole,
            "just below a tie": shown & (past_half < 0) & (past_half >= -_NEAR),
            "tie": shown & (past_half == 0),
            "just above a tie": shown & (past_half > 0) & (past_half <= _NEAR),
        },
    }


def _quantize_facts(job: QuantizeJob, result: Result, build: Build) -> Facts:
    q, method, rounding = (
        job.quantization,
        job.profile.quantize_method,
        job.profile.quantize_rounding,
    )
    zero_point = q.spread("zero_point", job.shape).astype(np.float32)
    factor = q.spread(factor_name(method), job.shape)
    v = scaled(job.x, factor, zero_point, method).astype(float)
    whole = round_float(v, rounding) + zero_point * (method is not QuantizeMethod.MULTIPLY_ADD)
    size, tiny = np.abs(job.x), np.finfo(np.float32).tiny
    operation = np.divide if method is QuantizeMethod.DIVIDE else np.multiply
    exact = operation(size, factor, dtype=float)
    past_underflow = np.where(result.overflowed, np.nan, exact / _UNDERFLOW - 1)
    nan_code = {"qmin": q.format.qmin, "qmax": q.format.qmax}
    return {
        "method": method,
        "rounding": rounding,
        **_rounding_facts(v, v - np.floor(v) - 0.5, v == np.floor(v), ~result.overflowed),
        **_code_facts(whole, result, q.format, job.overflow, build),
        "sign_bit": {"clear": ~np.signbit(job.x), "set": np.signbit(job.x)},
        "float": {
            "zero": size == 0,
            "subnormal": (size > 0) & (size < tiny),
            "normal": (size >= tiny) & (size < np.inf),
            "infinite": size == np.inf,
            "NaN": np.isnan(size),
        },
        "result": {
            "underflows": (size > 0) & (v == 0) & (method is not QuantizeMethod.MULTIPLY_ADD),
            "beyond int32": np.isfinite(v) & (np.abs(v) > -INT32.qmin),
            "overflows": np.isinf(v) & np.isfinite(size),
        },
        "underflow": {
            "just below": (past_underflow < 0) & (past_underflow >= -_HAIR),
            "at the limit": past_underflow == 0,
            "just above": (past_underflow > 0) & (past_underflow <= _HAIR),
        },
        "nan_code": {end: np.isnan(size) & (result.y == code) for end, code in nan_code.items()},
    }


def _requantize_facts(acc: Array, r: Requantization, result: Result, build: Build) -> Facts:
    m, n = r.multiplier, r.shift
    first = np.minimum(n, MULTIPLIER_BITS) * (r.method is RequantizeMethod.DOUBLE)
    # The last rounding is that of `value / step`.
    value, step = rescale(acc, m, first, r.method, Rounding.FLOOR), 1 << n - first
    rest = value % step
    whole = rescale(acc, m, n, r.method, r.rounding) + r.zero_point
    single = rescale(acc, m, n, RequantizeMethod.SINGLE, r.rounding) + r.zero_point
    shown, fits = result.y == whole, ~result.overflowed
    limited = (r.activation_min, r.activation_max) != (r.format.qmin, r.format.qmax)
    corners = {
        "m = 0": m == 0,
        "largest m": m == INT32.qmax,
        **{f"n = {shift}": n == shift for shift in (0, 31, 32, MAX_SHIFT)},
        "int32 min": acc == INT32.qmin,
        "int32 max": acc == INT32.qmax,
    }
    return {
        "method": r.method,
        "rounding": r.rounding,
        **_rounding_facts(value, (2 * rest - step) / step / 2, rest == 0, shown),
        **_code_facts(whole, result, r.format, r.overflow, build),
        "effect": {"differs from single": shown & (whole != single)},
        "activation": {
            "raised": fits & (result.y > whole),
            "passed": shown & limited,
            "lowered": fits & (result.y < whole),
        },
        "corner": corners,
    }


def _matmul_facts(job: MatmulJob, acc: Array, result: Result, build: Build) -> Facts:
    format, (m, n), depth = Format(job.acc_bits), job.shape, len(job.w)
    x, w = job.x.astype(np.int64) - job.x_zero_point, job.w.astype(np.int64) - job.w_zero_point
    running = np.cumsum(x[:, :, None] * w, axis=1)  # the accumulator, until it first overflows
    outside = (running < format.qmin) | (running > format.qmax)
    first = np.take_along_axis(running, outside.argmax(axis=1, keepdims=True), 1)[:, 0]
    early, flagged = outside.any(axis=1), result.acc_overflowed
    total = running[:, -1] + job.bias
    if job.acc_overflow is Overflow.WRAP:
        recovered = acc == total
    else:
        recovered = (format.qmin < acc) & (acc < format.qmax)

    def strips(length: int, side: int) -> str:
        return "several" if length > side else "one whole" if length == side else "one ragged"

    drain = build.drain_beats(min(n, build.cols))
    offset = job.x_zero_point or job.w_zero_point.any()
    return {
        "x": str(job.x.dtype),
        "w": str(job.w.dtype),
        "zero_points": ("per channel" if job.w_zero_point.ndim else "per tensor")
        if offset
        else "none",
        "acc_bits": str(job.acc_bits),
        "acc_overflow": job.acc_overflow,
        "output": "codes" if job.output else "raw",
        "rows": strips(m, build.rows),
        "columns": strips(n, build.cols),
        "depth": {
            "1": depth == 1,
            "as long as the drain": depth == drain,
            "longer than the drain": depth > drain,
        },
        "sum": {
            "one past min": flagged & ~early & (total == format.qmin - 1),
            "at min": ~flagged & (total == format.qmin),
            "at max": ~flagged & (total == format.qmax),
            "one past max": flagged & ~early & (total == format.qmax + 1),
            "products overflow down": flagged & early & (first < 0),
            "products overflow up": flagged & early & (first > 0),
            "only the last product overflows": flagged & early & ~outside[:, :-1].any(axis=1),
            "bias overflows": flagged & ~early,
            "recovers": flagged & early & recovered,
        },
    }
