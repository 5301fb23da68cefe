"""Readers of activations. All but softmax become a table of the answer for every code."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ....arrays import Array
from ....errors import InputError
from ....formats import INT32, MULTIPLIER_BITS, Format, Overflow, Rounding
from ....overflow import fit
from ....quantization import quantize
from ....requantization import multiplier_and_shift, requantize
from ....rounding import round_float, shift_round
from ...ops import fixed_point
from ...ops.elementwise import Lookup, every_code
from ...ops.softmax import DIFFERENCE_BITS, Softmax
from .elementwise import centred_codes, rescaling
from .reading import (
    FIXED_POINT,
    RELU,
    RELU6,
    NotModelled,
    Op,
    Translated,
    scale_of,
    within_int32,
    zero_point_of,
)

_INT16 = Format(16)


def relu(op: Op) -> Translated:
    op.require_codes(0)
    x = op.input()
    if op.kind == "RELU6" and op.micro:
        # TFLite Micro clamps the input's codes, and takes no notice of the output's scale.
        low, high = quantize([0, 6], x.quantization(), FIXED_POINT).values
        return Translated(Lookup(every_code(x.type).clip(low, high)), x.shape)
    real = np.float32 if op.legacy else np.float64
    scale = real(scale_of(x)) / real(scale_of(op.output))
    return rescaling(op, op.output_stage(scale, activation=RELU6 if op.kind == "RELU6" else RELU))


def leaky_relu(op: Op) -> Translated:
    op.require_codes(0)
    given = scale_of(op.input()), scale_of(op.output), op.options.get("Alpha", 0)
    x, y, alpha = np.array(given, np.float32 if op.legacy else np.float64)
    if not alpha >= 0:
        raise NotModelled("its slope below zero is negative")
    centred = centred_codes(op)
    above, below = (
        requantize(centred, within_int32(op.output_stage(scale), 255))
        for scale in (x / y, x * alpha / y)
    )
    return Translated(
        Lookup(*map(np.where, [centred >= 0] * 2, above, below, strict=True)), op.input().shape
    )


def logistic(op: Op) -> Translated:
    op.require_codes(0)
    if not op.micro:
        return _in_float32(op, lambda x: 1 / (1 + np.exp(-x, dtype=np.float64).astype(np.float32)))
    if zero_point_of(op.output) != -128:
        raise NotModelled(f"{op.output} does not have zero point -128")
    return _in_fixed_point(op, fixed_point.logistic, steps=256, zero_point=-128)


def tanh(op: Op) -> Translated:
    op.require_codes(0)
    if not op.micro:
        return _in_float32(op, lambda x: np.tanh(x, dtype=np.float64).astype(np.float32))
    return _in_fixed_point(op, fixed_point.tanh, steps=128, zero_point=0)


def _in_float32(op: Op, function: Callable[[Array], Array]) -> Translated:
    """LiteRT fills its table from the real function."""
    x, y = op.input().quantization(), op.output.quantization()
    with np.errstate(over="ignore", under="ignore"):
        steps = function(x.scale * centred_codes(op).astype(np.float32)) * y.reciprocal
    whole = round_float(steps, Rounding.HALF_AWAY) + y.zero_point
    return Translated(Lookup(fit(whole, y.format).values), op.input().shape)


def _in_fixed_point(
    op: Op, function: Callable[[Array], Array], steps: int, zero_point: int
) -> Translated:
    """TFLite Micro goes through Q4.27, and takes the output's scale to be 1 / `steps`."""
    m, n = multiplier_and_shift(min(scale_of(op.input()) * 2**27, INT32.qmax))
    left, centred = MULTIPLIER_BITS - int(n), centred_codes(op).astype(np.int64)
    if not 0 <= left < MULTIPLIER_BITS:
        raise NotModelled(f"the scale of {op.input()} is extreme")
    radius = (15 << 27) >> left
    inside = function(fixed_point.times(centred.clip(-radius, radius) << left, m))
    whole = shift_round(inside * steps, 31, Rounding.HALF_AWAY) + zero_point
    whole = np.select([centred <= -radius, centred >= radius], [-128, 127], whole)
    return Translated(Lookup(fit(whole, Format(8)).values), op.input().shape)


def hard_swish(op: Op) -> Translated:
    """`x relu6(x + 3) / 6` in 16-bit fixed point, where x has 7 more bits than its code."""
    op.require_codes(0)
    x, y = centred_codes(op).astype(np.int64) << 7, op.output.quantization()
    step = np.float32(scale_of(op.input())) / 128

    def scaled(values: Array, scale: ArrayLike) -> tuple[Array, int]:
        """`values` times the scale's significand; and its exponent."""
        m, n = multiplier_and_shift(scale)
        short = min((int(m) + (1 << 15)) >> 16, _INT16.qmax)
        return (values * short + (1 << 14)) >> 15, MULTIPLIER_BITS - int(n)

    def shifted(values: Array, exponent: int) -> Array:
        if exponent < 0:
            return shift_round(values, -exponent, Rounding.HALF_AWAY)
        return fit(values << exponent, _INT16, Overflow.SATURATE).values.astype(np.int64)

    # The gate runs from -1 at x = -3 to 1 at x = 3. All but one bit of a left shift comes first.
    gate_scale = step / np.float32(3 / 32768)
    _, exponent = scaled(x, gate_scale)
    early = max(exponent - 1, 0)
    gate = shifted(scaled(shifted(x, early), gate_scale)[0], exponent - early)
    output, output_exponent = scaled(x, step / y.scale)
    if not (-15 < output_exponent <= 0 and -15 < exponent < 15):
        raise NotModelled("its scales are extreme")
    gated = shift_round(((gate + (1 << 15)) >> 1) * output, 15, Rounding.TOWARD_ZERO)
    whole = shifted(gated, output_exponent) + y.zero_point
    return Translated(Lookup(*fit(whole, y.format, op.settings.overflow)), op.input().shape)


def softmax(op: Op) -> Translated:
    op.require_codes(0)
    x, y = op.input(), op.output.quantization()
    if y.zero_point != y.format.qmin or not math.isclose(y.scale * 256, 1, rel_tol=1e-3):
        raise NotModelled(f"{op.output} does not count 256ths from its lowest code")
    if not x.shape:
        raise InputError(f"{x} has no axis to normalize along")
    step = op.options.get("Beta", 0.0) * scale_of(x)
    if not step * 2**DIFFERENCE_BITS > 1:
        raise InputError(f"beta times the input's scale is {step:g}, but must be above 2^-26")
    return Translated(Softmax(step), x.shape)
