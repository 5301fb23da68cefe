"""Compiled loops for wide layers. Import this only if `worth_compiling` says so."""

from functools import partial

import numpy as np

from ..arrays import Array
from ..headroom import width_of
from . import headroom
from .kernels import kernel

_EXACT_WITH_HALVES = 1 << 22


@kernel
def quantize_rows(r: Array, scale: Array, zero_point: Array, qmin: int, codes: Array) -> int:
    """`quantization.quantize` to 8 bits by `divide`, `half-even` and `saturate`. NaN is `qmin`.

    Each row has one scale. The codes are stored as their bytes, and the flags are counted.
    """
    count, low, high = 0, np.float32(qmin), np.float32(qmin + 255)
    for i in range(len(r)):
        row, out, step, zero = r[i], codes[i], scale[i], np.float32(zero_point[i])
        for j in range(len(row)):
            exact = np.rint(np.divide(row[j], step)) + zero
            kept = min(exact, high) if exact > low else low
            out[j] = np.int32(kept)
            count += kept != exact
    return count


def needed_bits(x: Array, w: Array, bias: Array, at_least: int = 1) -> int:
    """`headroom.needed_bits`, by walking every sum. For wide `w` that is quicker than bounds."""
    # Half a step up, a sum's magnitude rounds down to the same number as its two's complement's.
    sums, peaks = np.full((len(x), w.shape[1]), 0.5, np.float32), np.zeros(w.shape[1], np.float32)
    _walk(np.array(x, np.float32, order="C"), np.require(w, "f4", ["C", "W"]), sums, peaks)
    if (peak := int(peaks.max())) >= _EXACT_WITH_HALVES:
        return headroom.needed_bits(x, w, bias, at_least)
    return max(at_least, peak.bit_length() + 1, width_of(np.floor(sums, dtype=np.float64) + bias))


@partial(kernel, fastmath=True)
def _walk(x: Array, w: Array, sums: Array, peaks: Array) -> None:
    """Add `x @ w` to `sums` term by term, and keep each column's largest magnitude."""
    last, zero = len(w) - 1, np.float32(0)
    for k in range(0, len(w), 4):
        ws = w[k], w[min(k + 1, last)], w[min(k + 2, last)], w[min(k + 3, last)]
        for i in range(len(x)):
            row, own = sums[i], x[i]
            xs = (
                own[k],
                own[k + 1] if k + 1 <= last else zero,
                own[k + 2] if k + 2 <= last else zero,
                own[k + 3] if k + 3 <= last else zero,
            )
            for j in range(len(row)):
                acc, peak = row[j], peaks[j]
                for term in range(4):
                    acc += xs[term] * ws[term][j]
                    peak = max(peak, abs(acc))
                row[j], peaks[j] = acc, peak
