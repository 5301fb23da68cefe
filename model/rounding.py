"""The five roundings, of an integer over a power of two and of a float."""

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array
from .formats import Rounding


def shift_round(values: Array, shift: ArrayLike, rounding: Rounding | str) -> Array:
    """`values / 2**shift`, rounded, for values up to 2**62 in magnitude.

    A shift takes the floor. Every other rounding adds a nudge of less than one step before it.
    """
    shift = np.asarray(shift, np.int64)
    step = 1 << shift
    match Rounding(rounding):
        case Rounding.FLOOR:
            nudge = 0 * step
        case Rounding.TOWARD_ZERO:
            nudge = (step - 1) * (values < 0)
        case Rounding.HALF_UP:
            nudge = step >> 1
        case Rounding.HALF_AWAY:  # a negative value gets just under a half, so its tie goes down
            nudge = (step - (values < 0)) >> 1
        case Rounding.HALF_EVEN:  # and so does a value whose floor is even
            nudge = (step - 1 + (values >> shift & 1)) >> 1
    return np.asarray((values + nudge) >> shift)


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
