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
    """`values / 2**shift`, rounded, for int64 values up to 2**62 in magnitude.

    Each rounding is a floor after adding a nudge that is less than one step.
    """
    shift = np.asarray(shift, np.int64)
    largest = (1 << shift) - 1  # the largest nudge; 0 when there is nothing to round
    nudged: Array
    match Rounding(rounding):
        case Rounding.FLOOR:
            nudged = values + np.zeros_like(shift)
        case Rounding.TOWARD_ZERO:
            nudged = (values >> 63) & largest
            nudged += values
        case Rounding.HALF_UP:
            nudged = values + ((largest + 1) >> 1)
        case Rounding.HALF_AWAY:
            nudged = values + ((largest + 1) >> 1)
            nudged -= values < np.where(shift, 0, np.iinfo(np.int64).min)
        case Rounding.HALF_EVEN:
            nudged = values >> shift
            nudged &= largest & 1
            nudged += values
            nudged += largest >> 1
    nudged >>= shift
    return np.asarray(nudged)
