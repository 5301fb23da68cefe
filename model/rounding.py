"""The five roundings, of a float and of an integer over a power of two."""

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array
from .formats import Rounding


def round_float(values: Array, rounding: Rounding | str) -> Array:
    """Round floats to whole numbers, exactly, keeping their type."""
    rounded: Array
    match Rounding(rounding):
        case Rounding.FLOOR:
            rounded = np.floor(values)
        case Rounding.TOWARD_ZERO:
            rounded = np.trunc(values)
        case Rounding.HALF_EVEN:
            rounded = np.rint(values)
        case Rounding.HALF_AWAY:
            # Adding a full half would carry the float just below 0.5 up to 1.
            under_half = np.nextafter(values.dtype.type(0.5), values.dtype.type(0))
            rounded = np.trunc(values + np.copysign(under_half, values))
        case Rounding.HALF_UP:
            rounded = np.floor(values)
            with np.errstate(invalid="ignore"):
                rounded += values - rounded >= 0.5
    return rounded


def shift_round(values: Array, shift: ArrayLike, rounding: Rounding | str) -> Array:
    """`values / 2**shift`, rounded, for int64 values up to 2**62 in magnitude."""
    return ShiftRounder(shift, rounding)(np.asarray(values + np.zeros_like(shift, np.int64)))


class ShiftRounder:
    """`shift_round` with its constants worked out once. It overwrites the array it is given.

    Each rounding is a floor after adding a nudge that is less than one step. The values are of
    `dtype`, and must leave room in it for that.
    """

    def __init__(self, shift: ArrayLike, rounding: Rounding | str, dtype: str = "i8") -> None:
        rounding = Rounding(rounding)
        shift = np.asarray(shift, np.int64)
        largest = (1 << shift) - 1  # the largest nudge; 0 when there is nothing to round
        nudge: ArrayLike = 0
        extra: ArrayLike = 0  # added to negative values, or under `half-even` to odd ones
        match rounding:
            case Rounding.TOWARD_ZERO:
                extra = largest
            case Rounding.HALF_UP:
                nudge = largest + 1 >> 1
            case Rounding.HALF_AWAY:
                nudge, extra = largest + 1 >> 1, -(largest & 1)
            case Rounding.HALF_EVEN:
                nudge, extra = largest >> 1, largest & 1
        self._shift, self._nudge, self._extra = (_compact(c, dtype) for c in (shift, nudge, extra))
        sign_bit = np.array(8 * self._shift.itemsize - 1, dtype)
        self._deciding_bit = self._shift if rounding is Rounding.HALF_EVEN else sign_bit
        self._has_extra, self._masks = bool(self._extra.any()), bool((self._extra != -1).any())

    def __call__(self, values: Array) -> Array:
        if self._has_extra:
            extra = values >> self._deciding_bit
            if self._masks:
                extra &= self._extra
            values += extra
        values += self._nudge
        values >>= self._shift
        return values


def _compact(constants: ArrayLike, dtype: str) -> Array:
    """One value in place of many that are the same: an array fewer to read."""
    array = np.asarray(constants, dtype)
    same = array.size > 1 and array.min() == array.max()
    return np.asarray(array.flat[0]) if same else array
