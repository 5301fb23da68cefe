"""Reals to codes and back: r = S (q - Z)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .arrays import BLOCK, Array, codes, numbers, per_channel, reals, scales, set_fields
from .errors import InputError
from .formats import CODE_BITS, INT8, INT32, Format, Overflow, QuantizeMethod, require_within
from .overflow import Flagged, clamp, fit
from .profiles import DEFAULT_PROFILE, Profile, get_profile
from .rounding import round_float


@dataclass(frozen=True, eq=False, init=False)
class Quantization:
    """A scale and a zero point: one of each for a tensor, or for each channel along `axis`."""

    scale: Array
    zero_point: Array
    format: Format
    axis: int

    def __init__(
        self, scale: ArrayLike, zero_point: ArrayLike = 0, format: Format = INT8, axis: int = -1
    ) -> None:
        require_within("bits", format.bits, CODE_BITS)
        set_fields(
            self,
            scale=per_channel("scale", scales("scale", scale)),
            zero_point=per_channel("zero_point", codes("zero_point", zero_point, format)),
            format=format,
            axis=axis,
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
    if not -len(shape) <= axis < len(shape):
        raise InputError(f"a tensor of shape {shape} has no axis {axis}")


def quantize(
    r: ArrayLike,
    quantization: Quantization,
    profile: Profile | str = DEFAULT_PROFILE,
    overflow: Overflow | str = "saturate",
) -> Flagged:
    """The codes of `r`, and which of them overflowed or were NaN."""
    r, profile, overflow = reals("x", r), get_profile(profile), Overflow(overflow)
    format = quantization.format
    result = Flagged(np.empty(r.shape, format.dtype), np.empty(r.shape, bool))
    operands = [
        r,
        quantization.spread(factor_name(profile.quantize_method), r.shape),
        quantization.spread("zero_point", r.shape).astype(np.float32),
        *result,
    ]
    blocks = np.nditer(
        operands,
        ["external_loop", "buffered", "zerosize_ok"],
        [["readonly"], ["readonly"], ["readonly"], ["writeonly"], ["writeonly"]],
        buffersize=BLOCK,
    )
    with blocks, np.errstate(all="ignore"):
        for block, factor, zero_point, out, flags in blocks:
            steps = scaled(block, factor, zero_point, profile.quantize_method)
            whole = round_float(steps, profile.quantize_rounding)
            if overflow is Overflow.WRAP:
                # Only wrap can see the int32 limit, or the low bits of so large a number.
                whole = clamp(whole.astype(np.float64), INT32.qmin, INT32.qmax)
            if profile.quantize_method is not QuantizeMethod.MULTIPLY_ADD:
                whole += zero_point
            out[...], flags[...] = fit(whole, format, overflow)
            out[np.isnan(block)] = format.qmax if profile.nan_to_qmax else format.qmin
    return result


def factor_name(method: QuantizeMethod) -> str:
    """The attribute of a `Quantization` that `method` divides or multiplies by."""
    return "scale" if method is QuantizeMethod.DIVIDE else "reciprocal"


def scaled(r: Array, factor: Array, zero_point: Array, method: QuantizeMethod) -> Array:
    """The float32 that `method` rounds to an integer. `factor` is S to divide, R otherwise."""
    if method is QuantizeMethod.MULTIPLY_ADD:
        return _fused_multiply_add(r, factor, zero_point)
    return np.asarray(r / factor if method is QuantizeMethod.DIVIDE else r * factor)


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


def dequantize(q: ArrayLike, quantization: Quantization) -> Array:
    """The float32 reals that the codes `q` stand for."""
    q = codes("code", q, quantization.format)
    steps = np.subtract(q, quantization.spread("zero_point", q.shape), dtype=np.float32)
    with np.errstate(over="ignore"):
        steps *= quantization.spread("scale", q.shape)
    return np.asarray(steps)


class Errors(NamedTuple):
    mse: float
    max_abs: float
    sqnr_db: float
    """Signal power over error power, in decibels."""


def measure_errors(exact: ArrayLike, approximate: ArrayLike) -> Errors:
    """How far `approximate` is from `exact`."""
    signal, approximate = numbers("exact", exact), numbers("approximate", approximate)
    if signal.shape != approximate.shape or not signal.size:
        raise InputError(f"cannot compare shape {signal.shape} with shape {approximate.shape}")
    with np.errstate(all="ignore"):
        error = np.subtract(signal, approximate, dtype=np.float64).ravel()
        mse = error @ error / error.size
        ratio = np.square(signal, dtype=np.float64).mean() / mse if mse else np.inf
        largest = np.maximum(error.max(), -error.min())
        return Errors(float(mse), float(abs(largest)), float(10 * np.log10(ratio)))
