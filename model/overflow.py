"""Saturate and wrap."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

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
    return Fitter(format, overflow, exact.dtype)(exact)


class Fitter:
    """`fit` with its constants worked out once, for arrays of `dtype`."""

    def __init__(self, format: Format, overflow: Overflow | str, dtype: DTypeLike) -> None:
        self._format, self._dtype = format, np.dtype(format.dtype)
        self._wraps = Overflow(overflow) is Overflow.WRAP
        self._low, self._high = np.array(format.qmin, dtype), np.array(format.qmax, dtype)

    def __call__(self, exact: Array) -> Flagged:
        if self._wraps:
            qmin, qmax = self._format.qmin, self._format.qmax
            fitted = ((exact.astype(np.int64, copy=False) - qmin) & (qmax - qmin)) + qmin
        else:
            fitted = exact.clip(self._low, self._high)
        return Flagged(fitted.astype(self._dtype), fitted != exact)


def clamp(values: Array, low: int, high: int, out: Array | None = None) -> Array:
    # Limits of the array's own type spare NumPy a slow range check of Python integers.
    clamped: Array = values.clip(values.dtype.type(low), values.dtype.type(high), out=out)
    return clamped
