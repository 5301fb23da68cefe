"""Reals to codes and back: r = S (q - Z)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .arguments import instance, whole_number
from .arrays import Array, codes, per_channel, reals, scales, set_fields
from .errors import InputError
from .formats import (
    CODE_BITS,
    INT8,
    INT32,
    Format,
    FormatLike,
    Overflow,
    QuantizeMethod,
    Rounding,
    as_format,
    require_within,
)
from .overflow import Flagged, confine
from .profiles import DEFAULT_PROFILE, Profile, get_profile
from .rounding import round_float


def quantize(
    r: ArrayLike,
    q: Quantization,
    profile: Profile | str = DEFAULT_PROFILE,
    overflow: Overflow | str = "saturate",
) -> Flagged:
    """The codes of `r`, and which of them overflowed or were NaN."""
    r, profile = reals("x", r), get_profile(profile)
    method, nan = profile.quantize_method, np.isnan(r)
    factor, zero_point = q.spread(factor_name(method), r.shape), q.spread("zero_point", r.shape)
    with np.errstate(all="ignore"):
        steps = scaled(r, factor, zero_point.astype(np.float32), method)
        whole = whole_steps(steps, profile.quantize_rounding)
    if method is not QuantizeMethod.MULTIPLY_ADD:
        whole = whole + zero_point
    kept, overflowed = confine(whole, q.format, Overflow(overflow))
    kept = np.where(nan, nan_code(q.format, profile), kept)
    return Flagged(kept.astype(q.format.dtype), overflowed | nan)


def scaled(r: Array, factor: Array, zero_point: Array, method: QuantizeMethod) -> Array:
    """The float32 that `method` rounds to an integer. `factor` is S to divide, R otherwise."""
    match method:
        case QuantizeMethod.DIVIDE:
            return np.asarray(r / factor)
        case QuantizeMethod.MULTIPLY:
            return np.asarray(r * factor)
    return _fused_multiply_add(r, factor, zero_point)


def whole_steps(steps: Array, rounding: Rounding) -> Array:
    """`steps` rounded, and saturated to int32 as a float-to-integer instruction does. NaN is 0."""
    rounded = round_float(steps, rounding).astype(np.float64).clip(INT32.qmin, INT32.qmax)
    return np.where(np.isnan(rounded), 0, rounded).astype(np.int64)


def dequantize(q: ArrayLike, quantization: Quantization) -> Array:
    """The float32 reals that the codes `q` stand for."""
    instance("quantization", quantization, Quantization, "calibrate")
    q = codes("code", q, quantization.format)
    steps = np.subtract(q, quantization.spread("zero_point", q.shape), dtype=np.float32)
    with np.errstate(over="ignore"):
        steps *= quantization.spread("scale", q.shape)
    return np.asarray(steps)


def nan_code(format: Format, profile: Profile) -> int:
    return format.qmax if profile.nan_to_qmax else format.qmin


def factor_name(method: QuantizeMethod) -> str:
    """The attribute of a `Quantization` that `method` divides or multiplies by."""
    return "scale" if method is QuantizeMethod.DIVIDE else "reciprocal"


def _fused_multiply_add(a: Array, b: Array, c: Array) -> Array:
    """`a b + c` rounded once to float32.

    The product is exact in float64, but the sum is not. Rounding the sum to odd keeps the
    evidence that it was inexact, so that the second rounding cannot mistake it for a tie.
    """
    product = a.astype(np.float64) * b
    total = np.asarray(product + c)
    c_part = total - product
    lost = (product - (total - c_part)) + (c - c_part)
    bits = total.view(np.int64)
    bits -= lost * total < 0
    bits |= np.abs(lost) > 0
    return total.astype(np.float32)


@dataclass(frozen=True, eq=False, init=False)
class Quantization:
    """A scale and a zero point: one of each for a tensor, or for each channel along `axis`."""

    scale: Array
    zero_point: Array
    format: Format
    axis: int

    def __init__(
        self, scale: ArrayLike, zero_point: ArrayLike = 0, format: FormatLike = INT8, axis: int = -1
    ) -> None:
        format = as_format(format)
        require_within("bits", format.bits, CODE_BITS)
        set_fields(
            self,
            scale=per_channel("scale", scales("scale", scale)),
            zero_point=per_channel("zero_point", codes("zero_point", zero_point, format)),
            format=format,
            axis=whole_number("axis", axis),
        )

    @property
    def reciprocal(self) -> Array:
        """R, which the `multiply` methods use in place of S."""
        with np.errstate(under="ignore"):
            return np.asarray(np.float32(1) / self.scale)

    def spread(self, name: str, shape: tuple[int, ...]) -> Array:
        """The attribute `name`, shaped to broadcast against a tensor of `shape`."""
        values: Array = getattr(self, name)
        if values.ndim == 0:
            return values
        require_axis(self.axis, shape)
        trailing = len(shape) - 1 - self.axis % len(shape)
        return per_channel(name, values, shape[self.axis]).reshape(-1, *[1] * trailing)


def require_axis(axis: int, shape: tuple[int, ...]) -> None:
    if not -len(shape) <= whole_number("axis", axis) < len(shape):
        raise InputError(f"a tensor of shape {shape} has no axis {axis}")
