"""Compiled loops for tapes. On small tensors, NumPy spends most of its time getting started.

Import this only through `compiled.tape_loops`. Flat arrays have the inferences end to end, and a
`row` of constants repeats along them.
"""

import numpy as np

from ..arrays import Array
from ..fast.few_rows import quantize_rows
from ..fast.kernels import kernel
from .tape import OffTapeError

_LEAST_SCALE, _GREATEST_SCALE = np.finfo(np.float32).smallest_normal, np.finfo(np.float32).max
_MINUS_ZERO = 1 << 31


@kernel
def _range_of(reals: Array) -> tuple[np.float32, np.float32]:
    """With 0 in it. Floats of one sign are in the order of their bits, which runs in vectors."""
    low, high = np.uint32(_MINUS_ZERO), np.int32(0)
    unsigned, signed = reals.view(np.uint32), reals.view(np.int32)
    for j in range(len(reals)):
        low, high = max(low, unsigned[j]), max(high, signed[j])
    return np.uint32(low).view(np.float32), np.int32(high).view(np.float32)


@kernel
def quantize_numbers(r: Array, scale: Array, zero_point: Array, qmin: int, codes: Array) -> int:
    """`quantize_rows`, unless there is a NaN, which the user must be told of."""
    overflowed = quantize_rows(r, scale, zero_point, qmin, codes)
    if overflowed:
        low, high = _range_of(r.reshape(-1))
        if np.isnan(low) or np.isnan(high):
            raise OffTapeError
    return overflowed


@kernel
def quantize_dynamically(rows: Array, scale: Array, zero_point: Array, codes: Array) -> int:
    """`calibrate` to uint8 and `quantize_rows`, where each row's range has a normal scale."""
    for i in range(len(rows)):
        low, high = _range_of(rows[i])
        scale[i] = np.float32(1) if high == low else (high - low) / np.float32(255)
        if not _LEAST_SCALE <= scale[i] <= _GREATEST_SCALE:
            raise OffTapeError
        zero_point[i] = np.rint(-low / scale[i])
    return quantize_rows(rows, scale, zero_point, 0, codes)


@kernel
def look_up(table: Array, codes: Array, y: Array) -> None:
    for j in range(len(y)):
        y[j] = table[codes[j]]


@kernel
def subtract_multiples(sums: Array, factors: Array, row: Array) -> None:
    """From each inference's sums, `row` times that inference's factor."""
    each = len(sums) // len(factors)
    for start in range(0, len(sums), len(row)):
        own, factor = sums[start:], np.int32(factors[start // each])
        for j in range(len(row)):
            own[j] -= factor * row[j]


@kernel
def scale_sums(sums: Array, x_scale: Array, rows: Array, y: Array) -> None:
    """`f32(sums) (Sx Sw) + bias`, with an Sx for each inference. `rows` are Sw and the bias."""
    w_scale, bias, each = rows[0], rows[1], len(sums) // len(x_scale)
    for start in range(0, len(sums), len(bias)):
        own, out, scale = sums[start:], y[start:], x_scale[start // each]
        for j in range(len(bias)):
            out[j] = np.float32(own[j]) * (scale * w_scale[j]) + bias[j]


@kernel
def stacked_sums(x: Array, w: Array, centred_x: Array, centred_w: Array, sums: Array) -> None:
    """`x @ w` into `sums`, which are (matrices, M, N). The tables give each byte's value."""
    (matrices, rows, columns), depth = sums.shape, len(x) // len(sums) // sums.shape[1]
    sums.fill(0)
    for matrix in range(matrices):
        for i in range(rows):
            for k in range(depth):
                left = centred_x[x[(matrix * rows + i) * depth + k]]
                right = w[(matrix * depth + k) * columns :]
                for j in range(columns):
                    sums[matrix, i, j] += left * centred_w[right[j]]
