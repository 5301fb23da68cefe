"""Compiled loops for a network's layers. Import this only if `worth_compiling` says so.

Codes come as their bytes. Indices are unsigned, which spares Numba a check for negative ones
that would keep the loops from running in vectors.
"""

import numpy as np

from ..arrays import Array
from .kernels import kernel
from .kernels import requantize_rows as requantize_rows

Slide = tuple[int, int, int, int, int]
"""Taps, stride, dilation, and the padding before and after."""


@kernel
def _as_floats(codes: Array, start: int, count: int, sign: int, out: Array, place: int) -> None:
    """`sign` is 128 for the bytes of int8, and 0 for uint8."""
    u, i4 = np.uint64, np.int32
    for j in range(count):
        out[u(place + j)] = np.float32(i4(i4(codes[u(start + j)] ^ sign) - i4(sign)))


@kernel
def _peak(acc: np.int32) -> np.int32:
    """The number from 0 up that needs as many bits."""
    return np.int32(acc ^ np.int32(acc >> 31))


@kernel
def _padded(image: Array, sign: int, fill: int, down: Slide, across: Slide, phases: int) -> Array:
    """Float32 (rows, phases, columns, channels): column c is number c // phases of its phase."""
    height, width, channels = image.shape
    rows, columns = down[3] + height + down[4], -(-(across[3] + width + across[4]) // phases)
    padded = np.full((rows, phases, columns, channels), fill, np.float32)
    codes, out = image.reshape(-1), padded.reshape(-1)
    run = width if phases == 1 else 1
    for row in range(height):
        column, phase = divmod(across[3], phases)
        for first in range(0, width, run):
            place = (((down[3] + row) * phases + phase) * columns + column) * channels
            _as_floats(codes, (row * width + first) * channels, run * channels, sign, out, place)
            column, phase = (column + 1, 0) if phase + 1 == phases else (column, phase + 1)
    return padded


@kernel
def window_rows(
    images: Array, sign: int, fill: int, down: Slide, across: Slide, top: int, out: Array
) -> None:
    """The windows from output row `top` on, into float32 (images, rows, columns, K)."""
    u, flat, place, channels = np.uint64, out.reshape(-1), 0, images.shape[3]
    pieces, length = (1, across[0] * channels) if across[2] == 1 else (across[0], channels)
    # Only the input rows that these windows reach are converted.
    first = top * down[1] - down[3]
    last = first + (out.shape[1] - 1) * down[1] + (down[0] - 1) * down[2] + 1
    start = min(max(first, 0), images.shape[1])
    stop = max(min(last, images.shape[1]), start)
    band = (down[0], down[1], down[2], max(start - first, 0), max(last - max(stop, first), 0))
    for image in range(len(images)):
        padded = _padded(images[image, start:stop], sign, fill, band, across, 1)
        cells, line = padded.reshape(-1), padded.shape[2] * channels
        for row in range(out.shape[1]):
            for column in range(out.shape[2]):
                corner = row * down[1] * line + column * across[1] * channels
                for tap in range(down[0]):
                    for piece in range(pieces):
                        source = corner + tap * down[2] * line + piece * across[2] * channels
                        for j in range(length):
                            flat[u(place + j)] = cells[u(source + j)]
                        place += length


@kernel
def depthwise_sums(
    images: Array,
    sign: int,
    fill: int,
    down: Slide,
    across: Slide,
    taps: Array,
    out: Array,
    peaks: Array | None = None,
) -> None:
    """Into float32 (images, rows, columns, channels). Each of `taps` is repeated along a row.

    With `peaks`, the codes are centred, and it keeps a row's highest running sums, as `_peak`s.
    """
    u, sums, weights = np.uint64, out.reshape(-1), taps.reshape(-1)
    channels, length, stride = images.shape[3], taps.shape[2], across[1]
    sums[:] = 0
    for image in range(len(images)):
        # In phases of the stride, the cells that one tap reads along a row are neighbours.
        padded = _padded(images[image], sign, fill, down, across, stride)
        cells, line = padded.reshape(-1), padded.shape[2] * channels
        for row in range(out.shape[1]):
            place = (image * out.shape[1] + row) * length
            for i in range(down[0]):
                for j in range(across[0]):
                    column, phase = (
                        (j * across[2], 0) if stride == 1 else divmod(j * across[2], stride)
                    )
                    source = ((row * down[1] + i * down[2]) * stride + phase) * line
                    source, tap = source + column * channels, (i * across[0] + j) * length
                    for k in range(length):
                        if peaks is None:
                            sums[u(place + k)] += cells[u(source + k)] * weights[u(tap + k)]
                        else:
                            term = (cells[u(source + k)] - np.float32(fill)) * weights[u(tap + k)]
                            sums[u(place + k)] += term
                            peaks[k] = max(peaks[k], _peak(np.int32(sums[u(place + k)])))


@kernel
def matmul_sums(x: Array, zero_point: int, w: Array, out: Array, peaks: Array) -> None:
    """`(x - zero_point) @ w` into int32 (N, M), term by term, with the highest running `_peak`s.

    The loops run along the rows, as many at a time as `peaks` is long.
    """
    u, i4, depth = np.uint64, np.int32, len(w)
    columns = np.zeros((depth + 3, len(peaks)), i4)  # zeros fill up the last four terms
    weights = np.zeros(depth + 3, i4)
    for top in range(0, len(x), len(peaks)):
        rows = min(len(peaks), len(x) - top)
        for i in range(rows):
            for k in range(depth):
                columns[k, i] = i4(x[u(top + i), k]) - i4(zero_point)
        for j in range(w.shape[1]):
            weights[:depth] = w[:, j]
            sums = out[j, top : top + rows]
            sums[:] = 0
            for k in range(0, depth, 4):
                xs = columns[k], columns[k + 1], columns[k + 2], columns[k + 3]
                ws = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
                for i in range(rows):
                    acc, peak = sums[i], peaks[i]
                    for term in range(4):
                        acc = i4(acc + xs[term][i] * ws[term])
                        peak = max(peak, _peak(acc))
                    sums[i], peaks[i] = acc, peak


@kernel
def look_up_pairs(a: Array, b: Array, values: Array, flags: Array, out: Array) -> int:
    """From tables of 256 by 256 bytes. It counts the flags."""
    count = 0
    for j in range(len(out)):
        index = np.uint64(a[j]) << np.uint64(8) | np.uint64(b[j])
        out[j] = values[index]
        count += flags[index]
    return count
