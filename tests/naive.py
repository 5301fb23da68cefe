"""Expected values in exact fractions, which no overflow or float rounding can touch."""

import math
from fractions import Fraction

HALF = Fraction(1, 2)


def limits(bits, signed=True):
    return (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)


def rounded(value, rounding):
    below = math.floor(value)
    if rounding == "floor":
        return below
    if rounding == "toward-zero":
        return math.trunc(value)
    if value - below != HALF:
        return below if value - below < HALF else below + 1
    up = {"half-up": True, "half-away": value > 0, "half-even": below % 2 == 1}[rounding]
    return below + up


def fit(value, bits, signed, overflow):
    low, high = limits(bits, signed)
    if low <= value <= high:
        return value, False
    if overflow == "saturate":
        return (low if value < low else high), True
    return (value - low) % 2**bits + low, True


def to_float(value, significand_bits, least_exponent):
    """The nearest binary float, ties to even. It is never too large to hold."""
    value = Fraction(value)
    if value == 0:
        return value
    exponent = abs(value.numerator).bit_length() - value.denominator.bit_length() - 1
    while abs(value) >= Fraction(2) ** exponent:
        exponent += 1
    step = Fraction(2) ** max(exponent - significand_bits, least_exponent)
    return rounded(value / step, "half-even") * step


def f32(value):
    return to_float(value, 24, -149)


def f64(value):
    return to_float(value, 53, -1074)


def quantize(r, scale, zero_point, bits, signed, method, rounding, overflow, nan_to_qmax):
    if math.isnan(r):
        return limits(bits, signed)[nan_to_qmax], True
    reciprocal, late_zero_point = f32(1 / Fraction(scale)), zero_point
    r = Fraction(r) if math.isfinite(r) else Fraction(math.copysign(2**400, r))
    if method == "divide":
        value = f32(r / Fraction(scale))
    elif method == "multiply":
        value = f32(r * reciprocal)
    else:
        value, late_zero_point = f32(r * reciprocal + zero_point), 0
    whole, _ = fit(rounded(value, rounding), 32, True, "saturate")
    return fit(whole + late_zero_point, bits, signed, overflow)


def calibrate(values, scheme, bits, signed):
    qmin, qmax = limits(bits, signed)
    low, high = Fraction(min(0, *values)), Fraction(max(0, *values))
    if scheme == "absmax":
        return f32(max(-low, high) / qmax) or 1, 0
    scale = f32(f32(high - low) / (qmax - qmin)) or 1
    zero_point = rounded(f32(qmin - f32(low / scale)), "half-even")
    return scale, fit(zero_point, bits, signed, "saturate")[0]


def accumulate(terms, bits, overflow):
    acc, flagged = 0, False
    for term in terms:
        acc, overflowed = fit(acc + term, bits, True, overflow)
        flagged |= overflowed
    return acc, flagged


def rescale(acc, m, n, method, rounding, scale=None):
    if method == "single":
        return rounded(Fraction(acc * m, 2**n), rounding)
    if method == "double":
        t = min(n, 31)
        return rounded(
            Fraction(rounded(Fraction(acc * m, 2**t), "half-up"), 2 ** (n - t)), rounding
        )
    if method == "float32":
        return rounded(f32(f32(acc) * m) / 2**n, rounding)
    return rounded(f64(acc * Fraction(scale)), rounding)


def multiplier_and_shift(scale):
    fraction, exponent = math.frexp(scale)
    m = rounded(Fraction(fraction) * 2**31, "half-away")
    if m == 2**31:
        m, exponent = m // 2, exponent + 1
    return (0, 31) if exponent < -31 else (m, 31 - exponent)
