"""Sums of products in an accumulator that saturates or wraps after every addition.

Until its first overflow an accumulator holds the exact running sum. So where no running sum can
leave the range, an exact matmul is the answer, and only the rest is added up step by step.
"""

import numpy as np
from numpy.typing import ArrayLike

from .arrays import BLOCK, Array, unbuffered
from .formats import Format, Overflow
from .overflow import Flagged, fit

EXACT_IN_FLOAT32 = 1 << 24
# With fewer sums than this, a NumPy call for each k costs more than scanning along k.
_FEW_SUMS = 512
_SHORT_ROW = 256  # NumPy is slow along rows shorter than this


def sum_products(x: Array, w: Array, bias: Array, format: Format, overflow: Overflow) -> Flagged:
    """`x @ w + bias` as int32, for float32 operands whose zero points are already taken off."""
    largest_x = _largest(x)
    reach = largest_x * _largest(w) * len(w)
    if reach > min(format.qmax, EXACT_IN_FLOAT32):
        reach = largest_x * int(np.abs(w).sum(axis=0, dtype=np.float64).max())
    total = _exact_matmul(x, w, reach)
    if reach + _largest(bias) <= format.qmax:
        sums = total.astype(np.int32)
        sums += bias
        return Flagged(sums, np.zeros(sums.shape, bool))

    sums, overflowed = total.astype(np.int64), np.zeros(total.shape, bool)
    if reach > format.qmax:
        # No running sum is above the sum of its positive terms, or below that of its negative.
        one_sided = (_exact_matmul(np.abs(x), np.abs(w), reach) + np.abs(sums)) / 2
        at_risk = np.flatnonzero((one_sided > format.qmax).any(axis=1))
        if at_risk.size:
            walk = _scan if at_risk.size * w.shape[1] < _FEW_SUMS else _step
            saturated, overflowed[at_risk] = walk(x[at_risk], w, format)
            wrapped = fit(sums[at_risk], format, Overflow.WRAP).values
            sums[at_risk] = saturated if overflow is Overflow.SATURATE else wrapped
    values, bias_overflowed = fit(sums + bias, format, overflow)
    return Flagged(values.astype(np.int32), overflowed | bias_overflowed)


def running_sum(terms: ArrayLike, format: Format, overflow: Overflow | str = "saturate") -> Flagged:
    """The accumulator after each of `terms` (axis 0), and whether that addition overflowed."""
    terms = np.asarray(terms, np.int64)
    history = Flagged(np.empty_like(terms), np.empty(terms.shape, bool))
    for k, term in enumerate(terms):
        before = history.values[k - 1] if k else 0
        history.values[k], history.overflowed[k] = fit(before + term, format, overflow)
    return history


def _largest(values: Array) -> int:
    return max(int(values.max()), -int(values.min()))


def _exact_matmul(x: Array, w: Array, reach: int) -> Array:
    """`x @ w` through BLAS, given a bound on every partial sum."""
    if reach <= EXACT_IN_FLOAT32:
        return np.asarray(x @ w)
    depth = EXACT_IN_FLOAT32 // (_largest(x) * _largest(w))
    total = np.zeros((len(x), w.shape[1]))
    for k in range(0, len(w), depth):
        total += x[:, k : k + depth] @ w[k : k + depth]
    return total


@unbuffered()
def _step(x: Array, w: Array, format: Format) -> Flagged:
    """Saturating sums, one k at a time for a block of rows.

    Sums are held in quarters, starting two above a whole number. The limits are one and three
    above, so the two spare bits remember any saturation at no cost.
    """
    if w.shape[1] < min(len(x), _SHORT_ROW):
        return Flagged(*(array.T for array in _step(w.T, x.T, format)))
    dtype = np.int32 if format.bits <= 28 else np.int64
    columns, w = np.ascontiguousarray(x.T, dtype), 4 * np.ascontiguousarray(w, dtype)
    low, high = dtype(4 * format.qmin + 1), dtype(4 * format.qmax + 3)
    sums = np.full((len(x), w.shape[1]), 2, dtype)
    step = max(1, 2 * BLOCK // w.shape[1])
    for start in range(0, len(x), step):
        rows = slice(start, start + step)
        acc, term = sums[rows], np.empty_like(sums[rows])
        for column, row in zip(columns[:, rows, None], w, strict=True):
            acc += np.multiply(column, row, out=term)
            acc.clip(low, high, out=acc)
    return Flagged(sums >> 2, sums & 3 != 2)


def _scan(x: Array, w: Array, format: Format) -> Flagged:
    """Saturating sums, for a long stretch of k at a time.

    Saturating at step k and adding the rest is the same as clamping the final sum to the range
    moved by that rest. Of those clamps, a lower limit counts unless a later upper limit is less.
    """
    acc = np.zeros((len(x), w.shape[1], 1), np.int64)
    overflowed = np.zeros(acc.shape[:2], bool)
    depth = max(1, 4 * BLOCK // acc.size)
    for k in range(0, len(w), depth):
        terms = (x[:, None, k : k + depth] * w[k : k + depth].T).astype(np.int64)
        exact = acc + terms.cumsum(axis=-1)
        overflowed |= (exact.min(axis=-1) < format.qmin) | (exact.max(axis=-1) > format.qmax)
        rest = exact[..., -1:] - exact[..., ::-1]
        ceiling = np.minimum.accumulate(rest + format.qmax, axis=-1)
        floor = np.minimum(rest + format.qmin, ceiling).max(axis=-1, keepdims=True)
        acc = np.maximum(floor, np.minimum(exact[..., -1:], ceiling[..., -1:]))
    return Flagged(acc[..., 0], overflowed)
