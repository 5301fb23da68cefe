"""Compiled loops for tapes. On small tensors, NumPy spends most of its time getting started.

Import this only through `compiled.tape_loops`. Flat arrays have the inferences end to end, and a
`row` of constants repeats along them.
"""

import numpy as np

from ..arrays import Array
from ..fast.kernels import kernel
from ..fast.layers import bits_for, peak_of
from .tape import OffTapeError

_LEAST_SCALE, _GREATEST_SCALE = np.finfo(np.float32).smallest_normal, np.finfo(np.float32).max
_MINUS_ZERO = 1 << 31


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
def centre(codes: Array, zero_points: Array, centred: Array) -> None:
    """Each row of `codes` less its own zero point."""
    for i in range(len(codes)):
        for j in range(codes.shape[1]):
            centred[i, j] = np.int16(codes[i, j]) - np.int16(zero_points[i])


@kernel
def scale_sums(sums: Array, x_scale: Array, rows: Array, y: Array) -> None:
    """`f32(sums) (Sx Sw) + bias`, with an Sx for each inference. `rows` are Sw and the bias."""
    w_scale, bias, each = rows[0], rows[1], len(sums) // len(x_scale)
    for start in range(0, len(sums), len(bias)):
        own, out, scale = sums[start:], y[start:], x_scale[start // each]
        for j in range(len(bias)):
            out[j] = np.float32(own[j]) * (scale * w_scale[j]) + bias[j]


@kernel
def stacked_sums(
    x: Array, w: Array, pairing: Array, x_zero_point: int, w_zero_points: Array, sums: Array
) -> int:
    """Into `sums`, the products of the matrices that `pairing` names. It gives the bits needed."""
    i4, peak = np.int32, np.int32(0)  # Numba would widen every step to 64 bits
    sums.fill(0)
    for matrix in range(len(sums)):
        left, right = x[pairing[0, matrix]], w[pairing[1, matrix]]
        for i in range(len(left)):
            for k in range(len(right)):
                factor = i4(left[i, k] - x_zero_point)
                for j in range(len(w_zero_points)):
                    acc = i4(sums[matrix, i, j] + factor * i4(right[k, j] - w_zero_points[j]))
                    sums[matrix, i, j], peak = acc, max(peak, peak_of(acc))
    return bits_for(peak)
