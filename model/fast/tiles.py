"""A tile of sums of 16-bit products, in vector instructions, which Numba cannot spell.

Processors multiply 16-bit integers and add them in pairs, at twice the rate of float32 in BLAS.
"""

from typing import Any

import numba
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils
from numba.extending import intrinsic

# The tile stays in vector registers while its terms are added.
ROWS, COLUMNS = 4, 16
_LANES = 8


def _emit(context: Any, code: Any, signature: Any, arguments: Any) -> None:
    """`add_tile(cells, corners, pairs, w, sums, row, column, width)`. For each r and c of the tile,

        sums[(row + r) * width + column + c] = the sum, over each pair p and t in (0, 1), of
            cells[corners[row + r] + pairs[p] + t] * w[column // COLUMNS, p, c, t]

    It stores the rows in ascending order.
    """
    arrays = zip(signature.args[:5], arguments, strict=False)
    cells, corners, pairs, w, sums = (context.make_array(t)(context, code, a) for t, a in arrays)
    row, column, width = arguments[5:]
    index, word, short = row.type, ir.IntType(32), ir.IntType(16)
    words, shorts = ir.VectorType(word, _LANES), ir.VectorType(short, 2 * _LANES)
    tile = [(r, c) for r in range(ROWS) for c in range(0, COLUMNS, _LANES)]
    partial = {at: cgutils.alloca_once_value(code, words(None)) for at in tile}

    def at(pointer: Any, offset: Any, type: Any = None) -> Any:
        moved = code.gep(pointer, [offset])
        return code.bitcast(moved, type.as_pointer()) if type else moved

    def widened(vector: Any) -> Any:
        return code.sext(code.bitcast(vector, shorts), ir.VectorType(word, 2 * _LANES))

    def in_every_lane(value: Any) -> Any:
        first = code.insert_element(words(None), value, word(0))
        return code.shuffle_vector(first, first, words(None))

    rows = [code.add(row, index(r)) for r in range(ROWS)]
    windows = [at(cells.data, code.load(at(corners.data, r))) for r in rows]
    own = at(w.data, code.mul(column, code.mul(pairs.nitems, index(2))))
    with cgutils.for_range(code, pairs.nitems) as loop:
        offset = code.load(at(pairs.data, loop.index))
        weights = at(own, code.mul(loop.index, index(2 * COLUMNS)))
        for r, c in tile:
            x = in_every_lane(code.load(at(windows[r], offset, word), align=2))
            each = code.mul(
                widened(x), widened(code.load(at(weights, index(2 * c), shorts), align=2))
            )
            even, odd = (
                code.shuffle_vector(each, each, words([*range(t, 2 * _LANES, 2)])) for t in (0, 1)
            )
            code.store(code.add(code.load(partial[r, c]), code.add(even, odd)), partial[r, c])
    for r, c in tile:
        place = code.add(code.mul(rows[r], width), code.add(column, index(c)))
        code.store(code.load(partial[r, c]), at(sums.data, place, words), align=4)


def _typed(
    typing: Any, cells: Any, corners: Any, pairs: Any, w: Any, sums: Any, r: Any, c: Any, n: Any
) -> Any:
    return numba.void(cells, corners, pairs, w, sums, numba.intp, numba.intp, numba.intp), _emit


add_tile: Any = intrinsic(_typed)
