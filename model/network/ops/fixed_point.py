"""Exponentials and reciprocals in 32-bit fixed point, by the method of gemmlowp.

Qm.n is a signed number with m whole and n fractional bits. Values here are held in int64.
"""

import math

import numpy as np

from ...arrays import Array
from ...formats import INT32
from ...rounding import shift_round

ONE = 1 << 31
"""In Q0.31, which saturates just below it."""


def times(a: Array, b: Array | int) -> Array:
    """The product, in the format of `a` if `b` is Q0.31. Ties go up."""
    product: Array = a * b
    rounded: Array = (product + (1 << 30)) >> 31
    return rounded


def exp_of_negative(a: Array, fraction_bits: int) -> Array:
    """To Q0.31: a series for the last quarter, times a constant for each higher bit."""
    quarter = 1 << fraction_bits - 2
    last = a % quarter - quarter
    quarters = (last - a) // quarter

    # Four terms of the Taylor series around -1/8.
    x = (last << 31 - fraction_bits) + ONE // 8
    square = times(x, x)
    higher = shift_round(times(square, square), 2, "half-away") + times(square, x)
    series = x + shift_round(times(higher, _fixed(1 / 3)) + square, 1, "half-away")
    centre = _fixed(math.exp(-1 / 8))
    result = centre + times(series, centre)

    for bit in range(7):
        factor = _fixed(math.exp(-(2**bit) / 4))
        result = np.where(quarters >> bit & 1, times(result, factor), result)
    return np.where(a == 0, INT32.qmax, result)


def reciprocal_of_one_plus(fraction: Array) -> Array:
    """Q0.31 to Q0.31."""
    return np.asarray(np.minimum(_two_over_one_plus(fraction) << 1, INT32.qmax))


def logistic(a: Array) -> Array:
    """Q4.27 to Q0.31."""
    upper = reciprocal_of_one_plus(exp_of_negative(-np.abs(a), 27))
    return np.select([a > 0, a < 0], [upper, INT32.qmax - upper], ONE // 2)


def tanh(a: Array) -> Array:
    """Q4.27 to Q0.31, as `2 / (1 + exp(-2 a)) - 1`. Read as Q5.26, `a` is twice as large."""
    upper = (_two_over_one_plus(exp_of_negative(-np.abs(a), 26)) - (1 << 29)) << 2
    return np.asarray(np.sign(a) * np.minimum(upper, INT32.qmax))


def _two_over_one_plus(fraction: Array) -> Array:
    """Q0.31 to Q2.29, by three steps of Newton's division."""
    half = (fraction + ONE) >> 1
    x = _fixed(48 / 17, 29) + times(half, _fixed(-32 / 17, 29))
    for _ in range(3):
        x += times(x, (1 << 29) - times(half, x)) << 2
    return x


def _fixed(real: float, fraction_bits: int = 31) -> int:
    return round(real * (1 << fraction_bits))
