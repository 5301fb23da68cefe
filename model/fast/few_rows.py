"""Compiled loops for wide layers. Import this only if `worth_compiling` says so.

For a few rows, BLAS spends more time copying the weights than multiplying them. `products` reads
them once, as 16-bit integers, which processors multiply and add in pairs.
"""

from itertools import product
from typing import Any

import numba
import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils
from numba.extending import intrinsic

from ..arrays import Array
from ..headroom import width_of
from . import headroom
from .kernels import kernel

# A tile of sums stays in vector registers while so many terms at a time are added to each.
ROWS, COLUMNS, TERMS = 4, 2, 16
_EXACT_WITH_HALVES = 1 << 22


def packed(w: Array) -> Array:
    """(K, N) as int16 (N, K), padded with zeros to whole tiles."""
    depth, channels = w.shape
    columns = np.zeros((channels + -channels % COLUMNS, depth + -depth % TERMS), np.int16)
    columns[:channels, :depth] = w.astype(np.int16).T
    return columns


@kernel
def products(x: Array, columns: Array, channels: int) -> Array:
    """`x @ w` as int32, for 8-bit codes `x` and `columns = packed(w)`."""
    rows = np.zeros((len(x) + -len(x) % ROWS, columns.shape[1]), np.int16)
    for i in range(len(x)):
        for k in range(x.shape[1]):
            rows[i, k] = x[i, k]
    sums = np.empty((len(rows), len(columns)), np.int32)
    for j in range(0, len(columns), COLUMNS):
        for i in range(0, len(rows), ROWS):
            _tile(rows, columns, sums, i, j)
    return np.ascontiguousarray(sums[: len(x), :channels])


def _emit_tile(context: Any, code: Any, signature: Any, arguments: Any) -> None:
    """`sums[i + r, j + c] = rows[i + r] @ columns[j + c]`, in vectors, which Numba cannot spell."""
    arrays = zip(signature.args[:3], arguments, strict=False)
    rows, columns, sums = (context.make_array(type)(context, code, a) for type, a in arrays)
    (i, j), index, word = arguments[3:], arguments[3].type, ir.IntType(32)
    half = ir.VectorType(word, TERMS // 2)
    tile = list(product(range(ROWS), range(COLUMNS)))
    partial = {at: cgutils.alloca_once_value(code, half(None)) for at in tile}

    def place(array: Any, first: Any, row: int, column: Any) -> Any:
        start = code.mul(code.add(first, index(row)), code.extract_value(array.shape, 1))
        return code.gep(array.data, [code.add(start, column)])

    def terms(pointer: Any) -> Any:
        vector = code.bitcast(pointer, ir.VectorType(ir.IntType(16), TERMS).as_pointer())
        return code.sext(code.load(vector, align=2), ir.VectorType(word, TERMS))

    depth = code.extract_value(rows.shape, 1)
    with cgutils.for_range_slice(code, index(0), depth, index(TERMS)) as (k, _):
        for r, c in tile:
            each = code.mul(terms(place(rows, i, r, k)), terms(place(columns, j, c, k)))
            even, odd = (
                code.shuffle_vector(each, each, half([*range(n, TERMS, 2)])) for n in (0, 1)
            )
            code.store(code.add(code.load(partial[r, c]), code.add(even, odd)), partial[r, c])
    name = f"llvm.vector.reduce.add.v{TERMS // 2}i32"
    total = cgutils.get_or_insert_function(code.module, ir.FunctionType(word, [half]), name)
    for r, c in tile:
        whole = code.call(total, [code.load(partial[r, c])])
        code.store(whole, place(sums, i, r, code.add(j, index(c))))


def _type_tile(typing: Any, rows: Any, columns: Any, sums: Any, i: Any, j: Any) -> Any:
    return numba.void(rows, columns, sums, numba.intp, numba.intp), _emit_tile


_tile: Any = intrinsic(_type_tile)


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


@numba.njit(cache=True, nogil=True, fastmath=True)  # type: ignore[untyped-decorator]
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
