"""Choosing a scale and a zero point for a tensor, in float32."""

import numpy as np
from numpy.typing import ArrayLike

from .arguments import real_number
from .arrays import Array, numbers, per_channel, reals, refuse_any, scalar, scales
from .errors import InputError
from .formats import INT8, INT32, Format, FormatLike, Scheme, as_format
from .quantization import Quantization, require_axis


def default_scheme(format: Format, ranged: bool = False) -> Scheme:
    """The scheme when none is named. Only `zero-point` suits unsigned codes or a given range."""
    return Scheme.ABSMAX if format.signed and not ranged else Scheme.ZERO_POINT


def calibrate(
    r: ArrayLike,
    scheme: Scheme | str | None = None,
    format: FormatLike = INT8,
    axis: int | None = None,
    *,
    name: str = "x",
) -> Quantization:
    """A quantization that covers `r`: as a whole, or channel by channel along `axis`.

    Errors call the tensor `name`.
    """
    r, format = reals(name, r), as_format(format)
    if not r.size:
        raise InputError(f"{name} is empty, so it cannot be calibrated")
    channels: Array = r.reshape(-1)
    if axis is not None:
        require_axis(axis, r.shape)
        channels = np.ascontiguousarray(np.moveaxis(r, axis, 0)).reshape(r.shape[axis], -1)
    # Starting from 0 widens the range to include it, so that real 0 has a code.
    low, high = channels.min(-1, initial=0), channels.max(-1, initial=0)
    if not (np.isfinite(low).all() and np.isfinite(high).all()):
        refuse_any(name, r, ~np.isfinite(r), "is not a finite float32, so it cannot be calibrated")

    absmax = Scheme(default_scheme(format) if scheme is None else scheme) is Scheme.ABSMAX
    if absmax and not format.signed:
        refuse_any(name, r, r < 0, "is negative, which unsigned absmax cannot hold; use zero-point")
    with np.errstate(over="ignore", under="ignore"):
        span = np.maximum(high, -low) if absmax else high - low
        steps = np.float32(format.qmax if absmax else format.qmax - format.qmin)
        scale = scales(f"the calibrated scale of {name}", np.where(span == 0, 1, span / steps))
    zero_point = 0 if absmax else np.rint(format.qmin - low / scale).clip(format.qmin, format.qmax)
    return Quantization(scale, zero_point, format, -1 if axis is None else axis)


def calibrate_range(
    low: float, high: float, format: FormatLike = INT8, scheme: Scheme | str | None = None
) -> Quantization:
    """A quantization that covers the reals from `low` to `high`."""
    low, high, format = real_number("low", low), real_number("high", high), as_format(format)
    if not (np.isfinite(reals("range", [low, high])).all() and low <= high):
        raise InputError(f"a range is two finite float32s, the lower first, not {low} and {high}")
    return calibrate(
        [low, high], default_scheme(format, True) if scheme is None else scheme, format
    )


def quantize_bias(bias: ArrayLike, x_scale: ArrayLike, w_scale: ArrayLike) -> Array:
    """A real bias as int32 steps of the accumulator."""
    bias, w_scale = numbers("bias", bias), scales("w_scale", w_scale)
    if not bias.size:
        raise InputError("bias is empty")
    if w_scale.size > 1:
        per_channel("w_scale", w_scale, bias.shape[-1] if bias.size > 1 else None)
    step = scalar("x_scale", scales("x_scale", x_scale)) * w_scale.astype(np.float64)
    bias, step = np.broadcast_arrays(bias.astype(np.float64), step)
    steps: Array = np.rint(bias / step)
    fits = (steps >= INT32.qmin) & (steps <= INT32.qmax)
    refuse_any("bias", bias, ~fits, "does not fit int32 at the accumulator's scale")
    return steps.astype(np.int32)
