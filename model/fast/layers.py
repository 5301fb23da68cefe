"""Compiled loops for a network's layers. Import this only if `worth_compiling` says so.

Codes come as their bytes. Indices are unsigned, which spares Numba a check for negative ones
that would keep the loops from running in vectors.
"""

import numpy as np

from ..arrays import Array
from .kernels import kernel
from .kernels import requantize_rows as requantize_rows
from .kernels import specialized as specialized
from .tiles import COLUMNS, ROWS, add_tile, peak_by_pairs, peak_by_terms

Slide = tuple[int, int, int, int, int]
"""Taps, stride, dilation, and the padding before and after."""
Way = tuple[int, int, Slide, Slide]
"""The `sign` of `_lay_out`, the code to pad with, and the slides down and across."""


def packed(w: Array, offsets: Array) -> tuple[Array, Array]:
    """The `pairs` and `w` that `add_tile` takes, for (K, N) weights whose cells lie at `offsets`.

    Terms pair up within a run of neighbouring cells. Weight 0 fills up what is left over.
    """
    run = int(np.argmax(np.diff(offsets, append=-1) != 1)) + 1
    run = run if len(offsets) % run == 0 and (np.diff(offsets.reshape(-1, run)) == 1).all() else 1
    channels = w.shape[1]
    whole = np.zeros((len(w) // run, run + run % 2, channels + -channels % COLUMNS), np.int16)
    whole[:, :run, :channels] = w.reshape(-1, run, channels)
    tiles = whole.reshape(-1, 2, whole.shape[2] // COLUMNS, COLUMNS).transpose(2, 0, 3, 1)
    return offsets.reshape(-1, run)[:, ::2].flatten(), np.array(tiles, order="C")


@kernel
def peak_of(acc: np.int32) -> np.int32:
    """The number from 0 up that needs as many bits."""
    return np.int32(acc ^ np.int32(acc >> 31))


@kernel
def bits_for(peak: np.int32) -> int:
    bits = 1
    while peak >> bits - 1:
        bits += 1
    return bits


@kernel
def _lay_out(image: Array, sign: int, top: int, left: int, padded: Array) -> None:
    """Into (rows, phases, columns, channels), where column c is number c // phases of its phase.

    `sign` is 128 for the bytes of int8, and 0 for uint8 and for centred codes, which are int16.
    """
    u, i4, codes, out = np.uint64, np.int32, image.reshape(-1), padded.reshape(-1)
    (height, width, channels), (_, phases, columns, _) = image.shape, padded.shape
    run = width if phases == 1 else 1
    for row in range(height):
        column, phase = divmod(left, phases)
        for first in range(0, width, run):
            source = (row * width + first) * channels
            place = (((top + row) * phases + phase) * columns + column) * channels
            for j in range(run * channels):
                out[u(place + j)] = i4(i4(codes[u(source + j)] ^ sign) - i4(sign))
            column, phase = (column + 1, 0) if phase + 1 == phases else (column, phase + 1)


@kernel
def _windows(
    images: Array, sign: int, fill: int, down: Slide, across: Slide, top: int, rows: int
) -> tuple[Array, Array, int]:
    """For `rows` of outputs from `top` on: int16 cells, each window's first, and how many."""
    count, height, width, channels = images.shape
    first, reach = top * down[1] - down[3], (rows - 1) * down[1] + (down[0] - 1) * down[2] + 1
    start = min(max(first, 0), height)
    stop, line = max(min(first + reach, height), start), across[3] + width + across[4]
    columns = (line - (across[0] - 1) * across[2] - 1) // across[1] + 1
    size, windows = reach * line * channels, count * rows * columns
    cells = np.full(count * size + 1, fill, np.int16)  # the last pair may reach one further
    corners = np.zeros(windows + ROWS, np.intp)
    for image in range(count):
        padded = cells[image * size : (image + 1) * size].reshape(reach, 1, line, channels)
        _lay_out(images[image, start:stop], sign, start - first, across[3], padded)
        for row in range(rows):
            for column in range(columns):
                corner = image * size + (row * down[1] * line + column * across[1]) * channels
                corners[(image * rows + row) * columns + column] = corner
    return cells, corners, windows


@kernel
def spill(channels: int) -> int:
    """How many elements past its last sum `convolution_sums` may write."""
    return ROWS * channels + COLUMNS


@kernel
def convolution_sums(
    images: Array, way: Way, top: int, rows: int, pairs: Array, w: Array, channels: int, sums: Array
) -> None:
    """The int32 sums of `rows` of outputs from `top` on, end to end. `w` is `packed`."""
    cells, corners, windows = _windows(images, *way, top, rows)
    # A last tile that is too wide spills into the next row, so the others come after it.
    for column in range((len(w) - 1) * COLUMNS, -1, -COLUMNS):
        for row in range(0, windows, ROWS):
            add_tile(cells, corners, pairs, w, sums, row, column, channels)


@kernel
def depthwise_sums(images: Array, way: Way, taps: Array, sums: Array, peaks: Array | None) -> None:
    """The float32 sums, end to end. Each of `taps` is repeated along a row of outputs.

    With `peaks`, the codes are centred, and it keeps there the highest `peak_of` each sum.
    """
    (sign, fill, down, across), (count, height, width, channels) = way, images.shape
    u, weights, length, stride = np.uint64, taps.reshape(-1), taps.shape[2], across[1]
    height, width = down[3] + height + down[4], -(-(across[3] + width + across[4]) // stride)
    rows, line = (height - (down[0] - 1) * down[2] - 1) // down[1] + 1, width * channels
    # In phases of the stride, the cells that one tap reads along a row are neighbours.
    padded = np.full((height, stride, width, channels), fill, np.float32)
    cells = padded.reshape(-1)
    sums.fill(0)
    for image in range(count):
        _lay_out(images[image], sign, down[3], across[3], padded)
        for row in range(rows):
            place = (image * rows + row) * length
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
                            peaks[k] = max(peaks[k], peak_of(np.int32(sums[u(place + k)])))


@kernel
def convolution_bits(
    images: Array,
    way: Way,
    top: int,
    rows: int,
    pairs: Array,
    w: Array,
    largest_w: int,
    bias: Array,
) -> int:
    """That the running sums of the centred codes need, if 32 hold them. `bias` fills up its tiles.

    Between pairs a sum strays by one term at most, so where sums are much larger than terms,
    few tiles need a look at each.
    """
    cells, corners, windows = _windows(images, *way, top, rows)
    largest_x = np.int16(0)
    for j in range(len(cells)):
        cells[j] -= way[1]
        largest_x = max(largest_x, np.int16(abs(cells[j])))
    bits, term = 1, largest_x * largest_w
    for column in range(0, len(bias), COLUMNS):
        for row in range(0, windows, ROWS):
            tile = cells, corners, pairs, w, bias, row, column, 0
            if (3 * term) >> bits - 1 or (peak_by_pairs(*tile) + term) >> bits - 1:
                bits = max(bits, bits_for(peak_by_terms(*tile)))
    return bits


@kernel
def depthwise_bits(images: Array, way: Way, taps: Array, room: Array, bias: Array) -> int:
    """As `convolution_bits`. `bias` is repeated as the taps are, and `room` is for the sums."""
    peaks = np.zeros(len(bias), np.int32)
    depthwise_sums(images, way, taps, room, peaks)
    for start in range(0, len(room), len(bias)):
        sums = room[start:]
        for j in range(len(bias)):
            peaks[j] = max(peaks[j], peak_of(np.int32(np.int32(sums[j]) + bias[j])))
    return bits_for(peaks.max())


@kernel
def add_to_rows(row: Array, sums: Array, y: Array) -> None:
    for i in range(len(sums)):
        for j in range(len(row)):
            y[i, j] = np.int32(sums[i, j]) + row[j]


@kernel
def look_up_pairs(a: Array, b: Array, values: Array, flags: Array, out: Array) -> int:
    """From tables of 256 by 256 bytes. It counts the flags."""
    count = 0
    for j in range(len(out)):
        index = np.uint64(a[j]) << np.uint64(8) | np.uint64(b[j])
        out[j] = values[index]
        count += flags[index]
    return count
