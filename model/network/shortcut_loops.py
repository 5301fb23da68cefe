"""Compiled loops for small tensors, on which NumPy spends most of its time getting started.

Import this only through `compiled.shortcut_loops`. Flat arrays have the inferences end to end.
"""

import numpy as np

from ..arrays import Array
from ..fast.few_rows import quantize_rows
from ..fast.kernels import kernel

_LEAST_SCALE, _GREATEST_SCALE = np.finfo(np.float32).smallest_normal, np.finfo(np.float32).max


@kernel
def has_nan(reals: Array) -> bool:
    found = False
    for real in reals:
        found |= real != real
    return found


@kernel
def quantize_dynamically(reals: Array, scale: Array, zero_point: Array, codes: Array) -> int:
    """`calibrate` to uint8 and `quantize_rows`. It gives -1 if a range has no normal scale."""
    rows = reals.reshape(len(scale), -1)
    for i in range(len(rows)):
        low = high = np.float32(0)
        for real in rows[i]:
            low, high = min(low, real), max(high, real)
        scale[i] = (high - low) / np.float32(255)
        if has_nan(rows[i]) or not _LEAST_SCALE <= scale[i] <= _GREATEST_SCALE:
            return -1
        zero_point[i] = np.rint(-low / scale[i])
    return quantize_rows(rows, scale, zero_point.astype(np.float32), 0, codes.reshape(rows.shape))


@kernel
def subtract_multiples(sums: Array, factors: Array, row: Array) -> None:
    """From each inference's sums, `row` times that inference's factor."""
    for i in range(len(factors)):
        own = sums[i * len(row) : (i + 1) * len(row)]
        for j in range(len(row)):
            own[j] -= np.int32(factors[i]) * row[j]


@kernel
def scale_sums(sums: Array, x_scale: Array, w_scale: Array, bias: Array, y: Array) -> None:
    """`f32(sums) (Sx Sw) + bias`, with an Sx for each inference and the others for each sum."""
    for i in range(len(x_scale)):
        own, out = sums[i * len(bias) :], y[i * len(bias) :]
        for j in range(len(bias)):
            out[j] = np.float32(own[j]) * (x_scale[i] * w_scale[j]) + bias[j]


@kernel
def stacked_sums(x: Array, w: Array, centred_x: Array, centred_w: Array, sums: Array) -> None:
    """Add `x @ w` to `sums`, which are (matrices, M, N). The tables give each byte's value."""
    (matrices, rows, columns), depth = sums.shape, len(x) // len(sums) // sums.shape[1]
    for matrix in range(matrices):
        for i in range(rows):
            for k in range(depth):
                left = centred_x[x[(matrix * rows + i) * depth + k]]
                right = w[(matrix * depth + k) * columns :]
                for j in range(columns):
                    sums[matrix, i, j] += left * centred_w[right[j]]
