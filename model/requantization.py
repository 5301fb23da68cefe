"""Accumulators to codes: scale, round, add the zero point, saturate or wrap, clamp."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .arguments import instance
from .arrays import (
    Array,
    codes,
    integers,
    numbers,
    per_channel,
    refuse_any,
    scalar,
    set_fields,
)
from .errors import InputError
from .formats import (
    CODE_BITS,
    INT8,
    INT32,
    MAX_SHIFT,
    MULTIPLIER_BITS,
    Format,
    FormatLike,
    Overflow,
    RequantizeMethod,
    Rounding,
    as_format,
    require_within,
)
from .overflow import Flagged, clamp, confine
from .profiles import DEFAULT_PROFILE, Profile, get_profile
from .rounding import round_float, shift_round

_TOO_LARGE = "is too large: it must be below 2^31"


def requantize(acc: ArrayLike, r: Requantization) -> Flagged:
    """The codes of int32 accumulators, and which of them overflowed."""
    acc = accumulators_for(acc, r)
    return to_codes(rescale(acc, r.multiplier, r.shift, r.method, r.rounding, r.scale), r)


def rescale(
    acc: Array,
    m: Array,
    n: Array,
    method: RequantizeMethod,
    rounding: Rounding,
    scale: Array | None = None,
) -> Array:
    """`acc * m / 2**n` as the method rounds it, in int64. Only `float64` reads `scale`."""
    a = acc.astype(np.int64, copy=False)
    match method:
        case RequantizeMethod.SINGLE:
            return shift_round(a * m, n, rounding)
        case RequantizeMethod.DOUBLE:
            t = np.minimum(n, MULTIPLIER_BITS)
            return shift_round(shift_round(a * m, t, Rounding.HALF_UP), n - t, rounding)
        case RequantizeMethod.FLOAT32:
            product = a.astype(np.float32).astype(np.int64) * m  # exact, and then rounded once
            real: Array = product.astype(np.float32) * np.asarray(0.5**n, np.float32)
        case RequantizeMethod.FLOAT64:
            real = a * (m * 0.5**n if scale is None else scale)
    return round_float(real, rounding).astype(np.int64)


def to_codes(scaled: Array, r: Requantization) -> Flagged:
    """Add the zero point, saturate or wrap, and apply the activation, which raises no flag."""
    kept, overflowed = confine(scaled + r.zero_point, r.format, r.overflow)
    activated = clamp(kept, r.activation_min, r.activation_max)
    return Flagged(activated.astype(r.format.dtype), overflowed)


def multiplier_and_shift(scale: ArrayLike) -> tuple[Array, Array]:
    """The 31-bit `m` and the `n` for which `m / 2**n` is nearest to `scale`."""
    real = _real_scale(scale)
    fraction, exponent = np.frexp(real)
    m = round_float(np.asarray(fraction * 2.0**MULTIPLIER_BITS), "half-away").astype(np.int64)
    carried = m >> MULTIPLIER_BITS
    m, n = m >> carried, MULTIPLIER_BITS - exponent - carried
    refuse_any("the combined scale", real, np.asarray(n < 0), _TOO_LARGE)
    return np.where(n > MAX_SHIFT, 0, m), np.where(n > MAX_SHIFT, MULTIPLIER_BITS, n)


@dataclass(frozen=True, eq=False, init=False)
class Requantization:
    """Scaling by `multiplier / 2**shift`, for a tensor or for each channel of its last axis."""

    multiplier: Array
    shift: Array
    zero_point: int
    format: Format
    method: RequantizeMethod
    rounding: Rounding
    overflow: Overflow
    activation_min: int
    activation_max: int
    scale: Array
    """What the `float64` method multiplies by. The other methods do not read it."""
    profile: Profile
    """Whose arithmetic this follows. A matmul takes its accumulator's default overflow from it."""

    def __init__(
        self,
        multiplier: ArrayLike,
        shift: ArrayLike,
        zero_point: ArrayLike = 0,
        format: FormatLike = INT8,
        method: RequantizeMethod | str = "single",
        rounding: Rounding | str = "half-even",
        overflow: Overflow | str = "saturate",
        activation_min: ArrayLike | None = None,
        activation_max: ArrayLike | None = None,
        scale: ArrayLike | None = None,
        profile: Profile | str = DEFAULT_PROFILE,
    ) -> None:
        format = as_format(format)

        def code(name: str, value: ArrayLike | None, default: int = 0) -> int:
            return default if value is None else int(scalar(name, codes(name, value, format)))

        require_within("bits", format.bits, CODE_BITS)
        m = per_channel("multiplier", integers("multiplier", multiplier, 0, INT32.qmax))
        n = integers("shift", shift, 0, MAX_SHIFT)
        m, n = np.broadcast_arrays(m, per_channel("shift", n, m.size if m.ndim else None))
        real = m / 2.0**n if scale is None else _real_scale(scale)
        if real.size != m.size:
            raise InputError(f"there are {real.size} scales for {m.size} multipliers")
        low = code("activation_min", activation_min, format.qmin)
        high = code("activation_max", activation_max, format.qmax)
        if low > high:
            raise InputError(f"activation_min {low} is above activation_max {high}")
        set_fields(
            self,
            multiplier=m,
            shift=n,
            zero_point=code("y_zero_point", zero_point),
            format=format,
            method=RequantizeMethod(method),
            rounding=Rounding(rounding),
            overflow=Overflow(overflow),
            activation_min=low,
            activation_max=high,
            scale=np.reshape(np.asarray(real), m.shape),
            profile=get_profile(profile),
        )

    @classmethod
    def from_scale(
        cls, scale: ArrayLike, profile: Profile | str = DEFAULT_PROFILE, **settings: Any
    ) -> Requantization:
        """Scaling by a real number, with the profile's method and rounding."""
        profile = get_profile(profile)
        modes: dict[str, Any] = {
            "method": profile.requantize_method,
            "rounding": profile.requantize_rounding,
        }
        return cls(*multiplier_and_shift(scale), scale=scale, profile=profile, **(modes | settings))

    @classmethod
    def from_scales(
        cls,
        x_scale: ArrayLike,
        w_scale: ArrayLike,
        y_scale: ArrayLike,
        profile: Profile | str = DEFAULT_PROFILE,
        **settings: Any,
    ) -> Requantization:
        """A matmul's `Sx Sw / Sy`, combined and applied as the profile does."""
        # A scale for each row of x would be taken for one for each column of y.
        x_scale = scalar("x_scale", numbers("x_scale", x_scale))
        scale = get_profile(profile).combined_scale(x_scale, w_scale, y_scale)
        return cls.from_scale(scale, profile, **settings)


def _real_scale(scale: ArrayLike) -> Array:
    name, real = "the combined scale", numbers("scale", scale).astype(np.float64)
    refuse_any(name, real, ~(np.isfinite(real) & (real >= 0)), "is negative or not finite")
    refuse_any(name, real, real >= 2.0**MULTIPLIER_BITS, _TOO_LARGE)
    return real


def accumulators_for(acc: ArrayLike, requantization: Requantization) -> Array:
    """`acc` as int32, once it is known to suit `requantization`."""
    acc = codes("accumulator", acc, INT32)
    instance("requantization", requantization, Requantization)
    per_channel("multiplier", requantization.multiplier, acc.shape[-1] if acc.ndim else 1)
    return acc
