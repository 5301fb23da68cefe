"""A tile of sums of 16-bit products, in vector instructions, which Numba cannot spell.

Processors multiply 16-bit integers and add them in pairs, at twice the rate of float32 in BLAS.
"""

from functools import partial, reduce
from typing import Any

import numba
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils
from numba.extending import intrinsic

# The tile stays in vector registers while its terms are added.
ROWS, COLUMNS = 4, 16
_LANES = 8


def _emit(watched: int, context: Any, code: Any, signature: Any, arguments: Any) -> Any:
    """`add_tile(cells, corners, pairs, w, sums, row, column, width)`. For each r and c of the tile,

        sums[(row + r) * width + column + c] = the sum, over each pair p and t in (0, 1), of
            cells[corners[row + r] + pairs[p] + t] * w[column // COLUMNS, p, c, t]

    It stores the rows in ascending order. If sums are `watched`, 1 or 2 in each pair, it stores
    none, and `sums` is the bias to add last. It then gives the highest `peak_of` any.
    """
    arrays = zip(signature.args[:5], arguments, strict=False)
    cells, corners, pairs, w, sums = (context.make_array(t)(context, code, a) for t, a in arrays)
    row, column, width = arguments[5:]
    index, word, short = row.type, ir.IntType(32), ir.IntType(16)
    words, shorts = ir.VectorType(word, _LANES), ir.VectorType(short, 2 * _LANES)
    tile = [(r, c) for r in range(ROWS) for c in range(0, COLUMNS, _LANES)]
    running = {at: cgutils.alloca_once_value(code, words(None)) for at in tile}
    ends = {order: cgutils.alloca_once_value(code, words(None)) for order in "<>"}

    def at(pointer: Any, offset: Any, type: Any = None) -> Any:
        moved = code.gep(pointer, [offset])
        return code.bitcast(moved, type.as_pointer()) if type else moved

    def widened(vector: Any) -> Any:
        return code.sext(code.bitcast(vector, shorts), ir.VectorType(word, 2 * _LANES))

    def in_every_lane(value: Any) -> Any:
        first = code.insert_element(words(None), value, word(0))
        return code.shuffle_vector(first, first, words(None))

    def of_pairs(x: Any, weights: Any) -> Any:
        each = code.mul(widened(x), weights)
        halves = (words([*range(t, 2 * _LANES, 2)]) for t in (0, 1))
        return code.add(*(code.shuffle_vector(each, each, half) for half in halves))

    def beyond(order: str, a: Any, b: Any) -> Any:
        return code.select(code.icmp_signed(order, a, b), a, b)

    def watch(acc: Any) -> None:
        for order, end in ends.items() if watched else ():
            code.store(beyond(order, acc, code.load(end)), end)

    # As a constant, LLVM would see through this mask and choose far slower instructions.
    first_of_pair = code.asm(ir.FunctionType(word, [word]), "", "=r,0", [word(0xFFFF)], False)
    first_of_pair = in_every_lane(first_of_pair)
    rows = [code.add(row, index(r)) for r in range(ROWS)]
    windows = [at(cells.data, code.load(at(corners.data, r))) for r in rows]
    own = at(w.data, code.mul(column, code.mul(pairs.nitems, index(2))))
    with cgutils.for_range(code, pairs.nitems) as loop:
        offset = code.load(at(pairs.data, loop.index))
        both = at(own, code.mul(loop.index, index(2 * COLUMNS)))
        for r, c in tile:
            x = in_every_lane(code.load(at(windows[r], offset, word), align=2))
            weights = widened(code.load(at(both, index(2 * c), shorts), align=2))
            before = code.load(running[r, c])
            if watched == 2:
                watch(code.add(before, of_pairs(code.and_(x, first_of_pair), weights)))
            code.store(after := code.add(before, of_pairs(x, weights)), running[r, c])
            watch(after)
    for r, c in tile:
        place, acc = code.add(column, index(c)), code.load(running[r, c])
        if watched:
            watch(code.add(acc, code.load(at(sums.data, place, words), align=4)))
        else:
            place = code.add(code.mul(rows[r], width), place)
            code.store(acc, at(sums.data, place, words), align=4)
    highest, lowest = code.load(ends[">"]), code.not_(code.load(ends["<"]))
    lanes = [code.extract_element(end, word(i)) for end in (highest, lowest) for i in range(_LANES)]
    return reduce(lambda a, b: beyond(">", a, b), lanes)


def _tile(watched: int) -> Any:
    def typed(
        typing: Any, cells: Any, corners: Any, pairs: Any, w: Any, sums: Any, r: Any, c: Any, n: Any
    ) -> Any:
        sizes = [numba.intp] * 3
        return numba.int32(cells, corners, pairs, w, sums, *sizes), partial(_emit, watched)

    return intrinsic(typed)


add_tile, peak_by_pairs, peak_by_terms = map(_tile, range(3))
