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

    Each rounding is a floor after adding a nudge that is less than one step. The lowest `first`
    bits are rounded off beforehand, half-up. Two floors in a row are one, so that costs no pass.
    """

    def __init__(self, shift: ArrayLike, rounding: Rounding | str, first: ArrayLike = 0) -> None:
        self.shift, self.rounding = np.asarray(shift, np.int64), Rounding(rounding)
        first = np.asarray(first, np.int64)
        unit = 1 << first
        largest = (1 << self.shift) - unit  # the largest nudge; 0 when there is nothing to round
        smallest = largest & unit
        self._nudge, self._extra = unit >> 1, smallest
        match self.rounding:
            case Rounding.TOWARD_ZERO:
                self._extra = largest
            case Rounding.HALF_UP | Rounding.HALF_AWAY:
                self._nudge, self._extra = self._nudge + ((largest + smallest) >> 1), -smallest
            case Rounding.HALF_EVEN:
                self._second, self._under_half = self.shift - first, (largest - smallest) >> 1
        if self._extra.size > 1 and (self._extra == self._extra.flat[0]).all():
            self._extra = self._extra.flat[0]  # one array fewer to read

    def __call__(self, values: Array) -> Array:
        if self.rounding in (Rounding.TOWARD_ZERO, Rounding.HALF_AWAY):
            if_negative = values >> 63
            if_negative &= self._extra
            values += if_negative
        values += self._nudge
        if self.rounding is Rounding.HALF_EVEN:
            if_odd = values >> self._second
            if_odd &= self._extra
            values += if_odd
            values += self._under_half
        values >>= self.shift
        return values
