"""Sums in an accumulator that saturates or wraps after every addition."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, integers
from .errors import InputError
from .formats import Format, FormatLike, Overflow, as_format
from .overflow import Flagged, confine

_LARGEST = (1 << 62) - 1  # a sum and a term of this size still add up within int64


def additions(terms: Iterable[Array], format: Format, overflow: Overflow) -> Iterator[Flagged]:
    """The accumulator after each term, and whether that addition overflowed."""
    acc: Array = np.zeros((), np.int64)
    for term in terms:
        acc, overflowed = confine(acc + term, format, overflow)
        yield Flagged(acc, overflowed)


def accumulate(terms: Iterable[Array], format: Format, overflow: Overflow) -> Flagged:
    """The accumulator after the last term, and whether any addition overflowed."""
    result = Flagged(np.zeros((), np.int64), np.zeros((), bool))
    for acc, overflowed in additions(terms, format, overflow):
        result = Flagged(acc, result.overflowed | overflowed)
    return result


def matmul_terms(x: Array, w: Array, bias: ArrayLike) -> Iterator[Array]:
    """What a matmul adds up, in order, for operands whose zero points are already taken off."""
    x, w = x.astype(np.int64), w.astype(np.int64)
    for k in range(len(w)):
        yield x[:, k, None] * w[k]
    yield np.asarray(bias, np.int64)


def running_sum(
    terms: ArrayLike, format: FormatLike, overflow: Overflow | str = "saturate"
) -> Flagged:
    """The accumulator after each of `terms` (axis 0), and whether that addition overflowed."""
    terms, format = integers("terms", terms, -_LARGEST, _LARGEST), as_format(format)
    if not terms.ndim:
        raise InputError("terms must be a list of numbers, not a single one")
    if format.qmax > _LARGEST:
        raise InputError(f"{format} is too wide for an accumulator")
    history = Flagged(np.empty_like(terms), np.empty(terms.shape, bool))
    for k, addition in enumerate(additions(terms, format, Overflow(overflow))):
        history.values[k], history.overflowed[k] = addition
    return history
