"""Faults in a MAC unit's operands, products and accumulator, which any of its sums can show."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..formats import Format, Overflow
from .behaviour import narrowed
from .matmuls import ObservedMatmul, Terms
from .output_faults import VERBS

_INT16 = Format(16)
_TILE_DEPTHS = (2, 4, 8, 16, 32, 64)
_TREE_SIZES = (3, 4, 8, 9, 16, 32)  # 3 and 9 are a row and the whole of a 3x3 window


class SumFault(NamedTuple):
    text: str
    sums: Callable[[Terms], Array]
    constants: int = 0
    of_sum: Callable[[Array], Array] = lambda acc: acc
    """What it makes of a sum whose terms are not known."""


def sum_faults(matmuls: Sequence[ObservedMatmul], positions: Sequence[int]) -> Iterator[SumFault]:
    """`positions` are the values of k at which a single term may be at fault."""
    first = matmuls[0]
    yield from _accumulator_faults(first.acc_format)
    yield from _signedness_faults(first)
    for name in "xw":
        yield from _zero_point_faults(name, matmuls)
    if any(matmul.bias.any() for matmul in matmuls):
        yield _changed("the bias is left out", lambda t: replace(t, bias=0 * t.bias))
        yield _changed(
            "the bias wraps at 16 bits", lambda t: replace(t, bias=narrowed(t.bias, _INT16))
        )
    full_bits, deepest = first.x_format.bits + first.w_format.bits, max(len(m.w) for m in matmuls)
    yield from _product_faults(full_bits)
    yield from _adder_tree_faults(full_bits, deepest)
    if first.x_format.bits == first.w_format.bits == 8:
        yield from _pair_faults(first.x_format)
    yield from _term_faults(deepest, positions)


def _changed(text: str, change: Callable[[Terms], Terms]) -> SumFault:
    return SumFault(text, lambda terms: change(terms).total())


def _accumulator_faults(declared: Format) -> Iterator[SumFault]:
    def fault(format: Format, overflow: Overflow) -> SumFault:
        return SumFault(
            f"the accumulator {VERBS[overflow]} at {format.bits} bits",
            lambda terms: terms.in_accumulator(format, overflow),
            int(format.bits != 32),
            lambda acc: narrowed(acc, format, overflow),
        )

    for bits in range(min(8, declared.bits), max(32, declared.bits) + 1):
        yield from (fault(Format(bits, declared.signed), overflow) for overflow in Overflow)


def _read_as(format: Format) -> tuple[Format, str]:
    return Format(format.bits, not format.signed), f"read as {'un' * format.signed}signed"


def _signedness_faults(matmul: ObservedMatmul) -> Iterator[SumFault]:
    (as_x, x_words), (as_w, w_words) = _read_as(matmul.x_format), _read_as(matmul.w_format)
    yield _changed(f"x is {x_words}", lambda t: replace(t, x=narrowed(t.x, as_x)))
    yield _changed(f"w is {w_words}", lambda t: replace(t, w=narrowed(t.w, as_w)))
    yield _changed(
        f"x and w are {x_words}" if x_words == w_words else f"x is {x_words}, and w is {w_words}",
        lambda t: replace(t, x=narrowed(t.x, as_x), w=narrowed(t.w, as_w)),
    )


def _zero_point_faults(name: str, matmuls: Sequence[ObservedMatmul]) -> Iterator[SumFault]:
    zero_point, format = f"{name}_zero_point", getattr(matmuls[0], f"{name}_format")
    other, as_other = _read_as(format)

    def fault(text: str, change: Callable[[Array, Array], tuple[Array, Array]]) -> SumFault:
        def changed(terms: Terms) -> Terms:
            q, z = change(getattr(terms, name), getattr(terms, zero_point))
            if name == "x":
                return replace(terms, x=q, x_zero_point=z)
            return replace(terms, w=q, w_zero_point=z)

        return _changed(text, changed)

    given = np.hstack([getattr(matmul, zero_point) for matmul in matmuls])
    if not given.any():
        return
    if (narrowed(given, other) != given).any():
        yield fault(
            f"{name} and its zero point are {as_other}",
            lambda q, z: (narrowed(q, other), narrowed(z, other)),
        )
        yield fault(f"the zero point of {name} is {as_other}", lambda q, z: (q, narrowed(z, other)))
    yield fault(f"the zero point of {name} is left out", lambda q, z: (q, 0 * z))
    yield fault(f"the zero point of {name} is added, not subtracted", lambda q, z: (q, -z))
    yield fault(
        f"{name} less its zero point wraps at {format.bits} bits",
        lambda q, z: (narrowed(q - z, Format(format.bits)), 0 * z),
    )


def _product_faults(full_bits: int) -> Iterator[SumFault]:
    def narrow(words: str, format: Format, overflow: Overflow) -> SumFault:
        text = f"each product {words.format(format.bits)}"
        return SumFault(text, lambda t: t.total(narrowed(t.products, format, overflow)), 1)

    def coarse(lost: int) -> SumFault:
        text = f"each product loses its low {f'{lost} bits' if lost > 1 else 'bit'}"
        return SumFault(text, lambda t: t.total(t.products >> lost << lost), 1)

    for bits in range(max(2, full_bits // 2 - 1), full_bits + 2):
        yield narrow("is cut to {} bits", Format(bits), Overflow.WRAP)
        yield narrow("is cut to {} bits, read as unsigned", Format(bits, False), Overflow.WRAP)
        yield narrow("saturates at {} bits", Format(bits), Overflow.SATURATE)
    yield from map(coarse, range(1, full_bits // 2 + 1))


def _adder_tree_faults(full_bits: int, deepest: int) -> Iterator[SumFault]:
    """Of a unit that adds a group of products on each clock, and then accumulates that."""

    def fault(size: int, bits: int) -> SumFault:
        def sums(t: Terms) -> Array:
            groups = np.add.reduceat(t.products, np.arange(0, t.products.shape[1], size), axis=1)
            products = np.zeros_like(t.products)
            products[:, ::size] = narrowed(groups, Format(bits))
            return t.total(products)

        return SumFault(f"the sum of each {size} products wraps at {bits} bits", sums, 2)

    for size in _TREE_SIZES:
        if size < deepest:
            exact_bits = full_bits + (size - 1).bit_length()
            yield from (fault(size, bits) for bits in range(full_bits, exact_bits))


def _pair_faults(x_format: Format) -> Iterator[SumFault]:
    """x86's PMADDUBSW. It multiplies codes as they are stored; zero points come off later."""

    def fault(text: str, offset: int, overflow: Overflow) -> SumFault:
        def sums(t: Terms) -> Array:
            stored = (t.x + offset) * t.w
            pairs = stored[:, :-1:2] + stored[:, 1::2]
            products = t.products.copy()
            products[:, 1::2] += narrowed(pairs, _INT16, overflow) - pairs
            return t.total(products)

        return SumFault(text, sums)

    saturating = "pair sums saturate at 16 bits"
    yield fault(f"{saturating}, as on x86 without VNNI", 0, Overflow.SATURATE)
    yield fault("pair sums wrap at 16 bits", 0, Overflow.WRAP)
    if x_format.signed:
        yield fault(f"{saturating}, as on x86 with x moved up by 128", 128, Overflow.SATURATE)


def _term_faults(deepest: int, positions: Sequence[int]) -> Iterator[SumFault]:
    def counted(text: str, times: int, which: Callable[[Terms], Array], constants: int) -> SumFault:
        return SumFault(
            text, lambda t: t.total(t.products * np.where(which(t), times, 1)), constants
        )

    def both(subject: str, which: Callable[[Terms], Array], constants: int) -> list[SumFault]:
        return [
            counted(f"{subject} is dropped", 0, which, constants),
            counted(f"{subject} is added twice", 2, which, constants),
        ]

    def at(k: int) -> list[SumFault]:
        return both(f"the term at k = {k}", lambda t: t.k == k, 1)

    def of_tiles(depth: int) -> list[SumFault]:
        rest = f"the terms after the last whole group of {depth} are dropped"
        return [
            *both(f"the first term of every {depth}", lambda t: t.k % depth == 0, 1),
            *both(f"the last term of every {depth}", lambda t: t.k % depth == depth - 1, 1),
            *both(f"each of the first {depth} terms", lambda t: t.k < depth, 1),
            *both(f"each of the last {depth} terms", lambda t: t.k >= t.depth - depth, 1),
            counted(rest, 0, lambda t: t.k >= t.depth // depth * depth, 1),
        ]

    def beyond(depth: int) -> SumFault:
        return counted(f"terms after the first {depth} are dropped", 0, lambda t: t.k >= depth, 1)

    yield from both("the first term", lambda t: t.k == 0, 0)
    yield from both("the last term", lambda t: t.k == t.depth - 1, 0)
    yield from (fault for k in positions if 0 < k < deepest - 1 for fault in at(k))
    yield from (fault for depth in _TILE_DEPTHS if depth + 1 < deepest for fault in of_tiles(depth))
    yield from (beyond(1 << power) for power in range(1, max(deepest - 2, 0).bit_length()))
