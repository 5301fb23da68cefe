"""SOFTMAX in 32-bit fixed point, by the method of gemmlowp, which both runtimes use.

Qm.n is a signed number with m whole and n fractional bits. Values here are held in int64.
"""

import math

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ...formats import INT8, INT32, MULTIPLIER_BITS
from ...overflow import fit
from ...requantization import multiplier_and_shift
from ...rounding import ShiftRounder, shift_round
from ..graph import Operator
from ..steps import Outcome, Settings, Step

_DIFFERENCE_BITS = 26  # a scaled distance from the largest input is Q5.26
_SUM_BITS = 19  # the sum of the exponentials is Q12.19
_ONE = 1 << 31  # in Q0.31, which saturates just below it
_drop_31_bits = ShiftRounder(31, "half-up")


def softmax(op: Operator, settings: Settings) -> Step:
    x, y = op.input().quantization(), op.output.quantization()
    if y.zero_point != INT8.qmin or not math.isclose(y.scale * 256, 1, rel_tol=1e-3):
        raise InputError(f"{op.output} must have scale 1/256 and zero point -128")
    if not op.input().shape:
        raise InputError(f"{op.input()} has no axis to normalize along")
    exponentials = _exponentials(op.options.get("Beta", 0.0) * float(x.scale))
    addends = shift_round(exponentials, 31 - _SUM_BITS, "half-away")

    def step(codes: Array) -> Outcome:
        distances = np.subtract(codes.max(axis=-1, keepdims=True), codes, dtype=np.intp)
        total = addends.take(distances).sum(axis=-1, keepdims=True)
        # total = (1 + fraction) 2^(length - 1)
        significand, length = np.frexp(total)
        fraction = (significand * (2 * _ONE)).astype(np.int64) - _ONE
        shares = _times(exponentials.take(distances), _reciprocal_of_one_plus(fraction))
        steps = shift_round(shares, length + (30 - _SUM_BITS - INT8.bits), "half-up")
        # Certainty, 256 steps, has no code. Giving it 127 is part of the operator, not an overflow.
        return Outcome(fit(steps + INT8.qmin, INT8).values)

    return step


def _exponentials(step: float) -> Array:
    """`exp(-d step)` in Q0.31 for each distance d of two codes; 0 where Q5.26 cannot hold it."""
    if not step * 2**_DIFFERENCE_BITS > 1:
        raise InputError(f"beta times the input's scale is {step:g}, but must be above 2^-26")
    m, n = multiplier_and_shift(min(step * 2**_DIFFERENCE_BITS, INT32.qmax))
    left = MULTIPLIER_BITS - int(n)
    farthest = min(255, (31 << _DIFFERENCE_BITS) >> left)
    table = np.zeros(256, np.int64)
    table[: farthest + 1] = _exp_of_negative(_times(-np.arange(farthest + 1) << left, m))
    return table


def _exp_of_negative(a: Array) -> Array:
    """Q5.26 to Q0.31: a series for the last quarter, times a constant for each higher bit."""
    quarter = 1 << _DIFFERENCE_BITS - 2
    last = a % quarter - quarter
    quarters = (last - a) // quarter

    # Four terms of the Taylor series around -1/8.
    x = (last << 31 - _DIFFERENCE_BITS) + _ONE // 8
    square = _times(x, x)
    higher = shift_round(_times(square, square), 2, "half-away") + _times(square, x)
    series = x + shift_round(_times(higher, _fixed(1 / 3)) + square, 1, "half-away")
    centre = _fixed(math.exp(-1 / 8))
    result = centre + _times(series, centre)

    for bit in range(7):
        factor = _fixed(math.exp(-(2**bit) / 4))
        result = np.where(quarters >> bit & 1, _times(result, factor), result)
    return np.where(a == 0, INT32.qmax, result)


def _reciprocal_of_one_plus(fraction: Array) -> Array:
    """Q0.31 to Q0.31, by three steps of Newton's division in Q2.29."""
    half = (fraction + _ONE) >> 1
    x = _fixed(48 / 17, 29) + _times(half, _fixed(-32 / 17, 29))
    for _ in range(3):
        x += _times(x, (1 << 29) - _times(half, x)) << 2
    return np.asarray(np.minimum(x << 1, INT32.qmax))


def _times(a: Array, b: Array | int) -> Array:
    """The product, in the format of `a` if `b` is Q0.31."""
    return _drop_31_bits(a * b)


def _fixed(real: float, fractional_bits: int = 31) -> int:
    return round(real * (1 << fractional_bits))
