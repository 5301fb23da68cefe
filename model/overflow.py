"""Saturate and wrap."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array
from .formats import Format, Overflow


class Flagged(NamedTuple):
    """Values, and for each whether it overflowed on the way."""

    values: Array
    overflowed: Array


def fit(values: ArrayLike, format: Format, overflow: Overflow | str = "saturate") -> Flagged:
    """Bring whole numbers into `format`. Those that were outside it are flagged."""
    exact = np.asarray(values)
    if exact.dtype.kind != "f" and (exact.dtype != np.int32 or format.bits > 31):
        exact = exact.astype(np.int64, copy=False)
    if Overflow(overflow) is Overflow.SATURATE:
        fitted = clamp(exact, format.qmin, format.qmax)
    else:
        low_bits = (exact.astype(np.int64, copy=False) - format.qmin) & (format.qmax - format.qmin)
        fitted = low_bits + format.qmin
    return Flagged(fitted.astype(format.dtype), fitted != exact)


def clamp(values: Array, low: int, high: int, out: Array | None = None) -> Array:
    # Limits of the array's own type spare NumPy a slow range check of Python integers.
    clamped: Array = values.clip(values.dtype.type(low), values.dtype.type(high), out=out)
    return clamped
