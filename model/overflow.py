"""Saturate and wrap."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, whole_numbers
from .formats import Format, FormatLike, Overflow, as_format


class Flagged(NamedTuple):
    """Values, and for each whether it overflowed on the way."""

    values: Array
    overflowed: Array


def confine(exact: Array, format: Format, overflow: Overflow) -> Flagged:
    """Integers brought into the range of `format`. Those that were outside it are flagged."""
    if overflow is Overflow.SATURATE:
        kept = clamp(exact, format.qmin, format.qmax)
    else:
        low_bits = (1 << format.bits) - 1
        kept = ((exact - format.qmin) & low_bits) + format.qmin
    return Flagged(kept, kept != exact)


def clamp(values: Array, low: int, high: int, out: Array | None = None) -> Array:
    # Limits of the array's own type spare NumPy a slow range check of Python integers.
    clamped: Array = values.clip(values.dtype.type(low), values.dtype.type(high), out=out)
    return clamped


def fit(values: ArrayLike, format: FormatLike, overflow: Overflow | str = "saturate") -> Flagged:
    """`confine` for whole numbers of any type and size. The result has the format's own type."""
    exact, format = whole_numbers("values", values), as_format(format)
    kept, overflowed = confine(np.atleast_1d(exact), format, Overflow(overflow))
    return Flagged(kept.astype(format.dtype).reshape(exact.shape), overflowed.reshape(exact.shape))
