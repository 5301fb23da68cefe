"""Loops that Numba compiles, and keeps on disk. Import this only if `worth_compiling` says so."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numba
import numpy as np
from numba.extending import intrinsic, is_jitted

from ..arrays import Array
from ..files import cache_root
from ..formats import MULTIPLIER_BITS

# The modes are numbered in the order of `RequantizeMethod` and `Rounding`.
SINGLE, DOUBLE, FLOAT32, FLOAT64 = range(4)
# What TFLite and ONNX Runtime do, for scales below a half: these need no 64-bit result.
SHORT_DOUBLE_AWAY, SHORT_FLOAT32_EVEN = 4, 5
FLOOR, TOWARD_ZERO, HALF_UP, HALF_AWAY, HALF_EVEN = range(5)
TERMS_AT_ONCE = 4  # additions between one load of an accumulator and its store

_specialized: dict[object, Any] = {}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiled once for each machine, into qmac's cache. Numba's own is beside the source."""
    chosen = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = chosen or str(cache_root() / "numba")
    try:
        return cast(Function, numba.njit(cache=True, nogil=True)(function))
    finally:
        numba.config.CACHE_DIR = chosen


def specialized(function: Any, arguments: Sequence[object]) -> Any:
    """A kernel for these arguments alone, which spares it a look at their types in each call."""
    if not is_jitted(function):
        return function
    key = function, _kind(tuple(arguments))
    if key not in _specialized:  # Numba takes longer to name the types than a layer takes to run
        _specialized[key] = function.compile(tuple(map(numba.typeof, arguments)))
    return _specialized[key]


def _kind(value: object) -> object:
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    return tuple(map(_kind, value)) if isinstance(value, tuple) else type(value)


def _fused(typing: Any, a: Any, b: Any, c: Any) -> Any:
    return a(a, b, c), lambda context, code, signature, arguments: code.fma(*arguments)


fused_multiply_add: Any = intrinsic(_fused)
"""`a b + c` in a kernel, rounded once."""


@kernel
def saturating_sums(x: Array, w: Array, low: int, high: int, sums: Array) -> None:
    """Add `x @ w` to `sums`, which are held to `low..high` after every term.

    The depth is a multiple of `TERMS_AT_ONCE`. The type of `sums` has room for one term more.
    """
    word = sums.dtype.type  # Numba would widen every step to 64 bits
    for i in range(len(x)):
        row = sums[i]
        for k in range(0, len(w), TERMS_AT_ONCE):
            xs = x[i, k], x[i, k + 1], x[i, k + 2], x[i, k + 3]
            ws = w[k], w[k + 1], w[k + 2], w[k + 3]
            for j in range(len(row)):
                acc = row[j]
                for term in range(TERMS_AT_ONCE):
                    acc = min(max(word(acc + xs[term] * ws[term][j]), word(low)), word(high))
                row[j] = acc


@kernel
def shift_round(value: int, shift: int, rounding: int) -> int:
    """`rounding.shift_round`. The masks stand for its branches, which keeps loops in vectors."""
    under_step = (1 << (shift & 63)) - 1
    negative, odd = value >> 63, value >> (shift & 63) & 1
    tie_up = (rounding == HALF_UP) | (rounding == HALF_AWAY) & ~negative
    tie_up |= (rounding == HALF_EVEN) & odd
    nudge = (under_step + tie_up) >> 1 & -(1 * (rounding >= HALF_UP))
    nudge |= under_step & negative & -(1 * (rounding == TOWARD_ZERO))
    return (value + nudge) >> (shift & 63)


@kernel
def round_float(value: float, rounding: int) -> float:
    """`rounding.round_float`."""
    below = np.floor(value)
    if rounding == HALF_EVEN:
        return float(np.rint(value))
    if rounding == HALF_AWAY:
        return float(np.trunc(value + np.copysign(0.49999999999999994, value)))
    if rounding == HALF_UP:
        return float(below + (value - below >= 0.5))
    return float(below if rounding == FLOOR else np.trunc(value))


@kernel
def _in_32_bits(whole: int) -> np.int32:
    """A stand-in for `whole` that gives the same code and flag: its low bits and its sign."""
    huge = (whole & 0xFFFFFF) + (1 << 24 if whole > 0 else -2 << 24)
    return np.int32(whole if -1 << 24 < whole < 1 << 24 else huge)


@kernel
def _rescale(
    acc: Array, m: Array, n: Array, scale: Array, method: int, rounding: int, out: Array
) -> None:
    """`requantization.rescale`, for a row of accumulators."""
    if method == SINGLE:
        for j in range(len(acc)):
            out[j] = _in_32_bits(shift_round(acc[j] * m[j], n[j], rounding))
    elif method == DOUBLE:
        for j in range(len(acc)):
            t = min(n[j], MULTIPLIER_BITS)
            high = shift_round(acc[j] * m[j], t, HALF_UP)
            out[j] = _in_32_bits(shift_round(high, n[j] - t, rounding))
    elif method == FLOAT32:
        for j in range(len(acc)):
            product = np.float32(np.int64(np.float32(acc[j])) * m[j])
            out[j] = _in_32_bits(int(round_float(product * scale[j], rounding)))
    else:
        for j in range(len(acc)):
            out[j] = _in_32_bits(int(round_float(acc[j] * scale[j], rounding)))


@kernel
def requantize_rows(
    sums: Array,
    bias: Array,
    m: Array,
    n: Array,
    scale: Array,
    settings: tuple[int, ...],
    codes: Array,
    overflowed: Array | None,
) -> int:
    """`requantization.requantize` of `sums + bias`, into `codes`. It counts those that overflow.

    The arguments between those two are a `BlockRequantizer`'s `constants`.
    """
    i4 = np.int32  # Numba would widen every step to 64 bits
    method, rounding, wraps, zero_point, qmin, qmax, low, high = settings
    sums, codes, width = sums.reshape(-1), codes.reshape(-1), len(bias)
    acc, scaled, flags = np.empty(width, i4), np.empty(width, i4), np.empty(width, np.bool_)
    count = i4(0)
    for start in range(0, len(sums), width):
        some, out = sums[start : start + width], codes[start : start + width]
        if overflowed is not None:
            flags = overflowed[start : start + width]
        for j in range(len(some)):
            acc[j] = i4(some[j]) + bias[j]
        if method == SHORT_DOUBLE_AWAY:
            for j in range(len(some)):
                half = i4((acc[j] * m[j] + (1 << 30)) >> 31)
                shift = (n[j] - 32) & 31  # all but the last bit, which decides the rounding
                size = i4((np.uint32(np.uint32(abs(half)) >> np.uint32(shift)) + 1) >> 1)
                scaled[j] = i4(-size) if half < 0 else size
        elif method == SHORT_FLOAT32_EVEN:
            for j in range(len(some)):
                scaled[j] = i4(np.rint(np.float32(acc[j]) * np.float32(scale[j])))
        else:
            _rescale(acc[: len(some)], m, n, scale, method, rounding, scaled)
        for j in range(len(some)):
            exact = i4(scaled[j] + zero_point)
            wrapped = i4(((exact - qmin) & (qmax - qmin)) + qmin)
            kept = wrapped if wraps else min(max(exact, i4(qmin)), i4(qmax))
            out[j], flags[j] = min(max(kept, i4(low)), i4(high)), kept != exact
            count = i4(count + (kept != exact))
    return int(count)
