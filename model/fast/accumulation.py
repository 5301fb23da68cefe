"""`accumulate(matmul_terms(...))`, with BLAS for every row that cannot overflow.

Until its first overflow an accumulator holds the exact running sum. So where no running sum can
leave the range, an exact matmul is the answer, and only the other rows are added term by term.
"""

import numpy as np

from ..accumulation import accumulate, matmul_terms
from ..arrays import Array
from ..formats import Format, Overflow
from ..overflow import Flagged, confine
from .compiling import worth_compiling

EXACT_IN_FLOAT32 = 1 << 24
_SECONDS_FOR_EACH_K, _SECONDS_FOR_EACH_TERM = 1e-5, 4e-9
_STRIP = 512  # columns of w at a time, so that they stay in the cache
_SHORT_ROW = 32  # the compiled loop is slow along rows shorter than this


def sum_products(x: Array, w: Array, bias: Array, format: Format, overflow: Overflow) -> Flagged:
    """`x @ w + bias` as int32, for float32 operands whose zero points are already taken off."""
    reach = _largest(x) * _largest(w) * len(w)
    at_risk = np.zeros(len(x), bool)
    if reach > min(format.qmax, EXACT_IN_FLOAT32):
        # No running sum is larger than the product of its two vectors' lengths.
        bounds = np.ceil(_lengths(x) * _lengths(w.T).max()) + 1
        reach, at_risk = int(bounds.max()), bounds > format.qmax
    if reach + _largest(bias) <= format.qmax:
        sums = _as_int32(_exact_matmul(x, w, reach))
        sums += bias
        return Flagged(sums, np.zeros(sums.shape, bool))

    if overflow is Overflow.SATURATE and at_risk.all():
        sums, overflowed = _saturating_sums(x, w, format)
    else:
        sums = _exact_matmul(x, w, reach).astype(np.int64)
        overflowed = np.zeros(sums.shape, bool)
        if at_risk.any():
            # The first overflow comes at the same term in both modes, so the flags are the same.
            saturated, overflowed[at_risk] = _saturating_sums(x[at_risk], w, format)
            wrapped = confine(sums[at_risk], format, Overflow.WRAP).values
            sums[at_risk] = saturated if overflow is Overflow.SATURATE else wrapped
    if bias.any():
        sums, bias_overflowed = confine(sums + bias.astype(np.int64), format, overflow)
        overflowed = overflowed | bias_overflowed
    return Flagged(sums.astype(np.int32, order="C", copy=False), overflowed)


def _largest(values: Array) -> int:
    return max(int(values.max()), -int(values.min()))


def _as_int32(whole: Array) -> Array:
    """Whole floats as int32: in their own memory, where that is the same size."""
    if whole.dtype != np.float32:
        return whole.astype(np.int32)
    flat = whole.reshape(-1)
    flat.view(np.int32)[:] = flat
    return flat.view(np.int32).reshape(whole.shape)


def _lengths(rows: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64)))


def _exact_matmul(x: Array, w: Array, reach: int) -> Array:
    """`x @ w` through BLAS, given a bound on every partial sum."""
    if reach <= EXACT_IN_FLOAT32:
        return np.asarray(x @ w)
    depth = EXACT_IN_FLOAT32 // (_largest(x) * _largest(w))
    total = np.zeros((len(x), w.shape[1]))
    for k in range(0, len(w), depth):
        total += x[:, k : k + depth] @ w[k : k + depth]
    return total


def _saturating_sums(x: Array, w: Array, format: Format) -> Flagged:
    seconds = len(w) * _SECONDS_FOR_EACH_K + len(x) * w.size * _SECONDS_FOR_EACH_TERM
    if worth_compiling(seconds, patience=0.1):
        return compiled_sums(x, w, format)
    return accumulate(matmul_terms(x, w, 0), format, Overflow.SATURATE)


def compiled_sums(x: Array, w: Array, format: Format) -> Flagged:
    """`x @ w` in an accumulator that saturates.

    Sums are held in quarters, starting two above a whole number. The limits are one and three
    above, so the two spare bits remember any saturation at no cost.
    """
    from .kernels import TERMS_AT_ONCE, saturating_sums

    if w.shape[1] < min(len(x), _SHORT_ROW):
        return Flagged(*(array.T for array in compiled_sums(w.T, x.T, format)))
    spare = -len(w) % TERMS_AT_ONCE  # terms of zero change nothing
    x = np.ascontiguousarray(np.pad(4 * x.astype(np.int16), ((0, 0), (0, spare))))
    w = np.pad(w.astype(np.int16), ((0, spare), (0, 0)))
    low, high = 4 * format.qmin + 1, 4 * format.qmax + 3
    strips = []
    for start in range(0, w.shape[1], _STRIP):
        columns = np.ascontiguousarray(w[:, start : start + _STRIP])
        strips.append(np.full((len(x), columns.shape[1]), 2, "i4" if format.bits < 30 else "i8"))
        saturating_sums(x, columns, low, high, strips[-1])
    quarters = strips[0] if len(strips) == 1 else np.hstack(strips)
    overflowed = quarters.astype(np.int8) & 3 != 2
    quarters >>= 2
    return Flagged(quarters, overflowed)
