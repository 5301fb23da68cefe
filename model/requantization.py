"""Accumulators to codes: scale, round, add the zero point, saturate or wrap, clamp."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .arrays import (
    BLOCK,
    Array,
    codes,
    integers,
    numbers,
    per_channel,
    refuse_any,
    scalar,
    set_fields,
    unbuffered,
)
from .errors import InputError
from .formats import (
    CODE_BITS,
    INT8,
    INT32,
    MAX_SHIFT,
    MULTIPLIER_BITS,
    Format,
    Overflow,
    RequantizeMethod,
    Rounding,
    require_within,
)
from .overflow import Fitter, Flagged, clamp
from .profiles import DEFAULT_PROFILE, Profile, get_profile
from .rounding import ShiftRounder, round_float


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
        format: Format = INT8,
        method: RequantizeMethod | str = "single",
        rounding: Rounding | str = "half-even",
        overflow: Overflow | str = "saturate",
        activation_min: ArrayLike | None = None,
        activation_max: ArrayLike | None = None,
        scale: ArrayLike | None = None,
        profile: Profile | str = DEFAULT_PROFILE,
    ) -> None:
        def code(name: str, value: ArrayLike | None, default: int = 0) -> int:
            return default if value is None else int(scalar(name, codes(name, value, format)))

        require_within("bits", format.bits, CODE_BITS)
        m = per_channel("multiplier", integers("multiplier", multiplier, 0, INT32.qmax))
        n = integers("shift", shift, 0, MAX_SHIFT)
        m, n = np.broadcast_arrays(m, per_channel("shift", n, m.size if m.ndim else None))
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
            scale=np.asarray(m / 2.0**n if scale is None else np.reshape(scale, m.shape), "f8"),
            profile=get_profile(profile),
        )

    @classmethod
    def from_scale(
        cls, scale: ArrayLike, profile: Profile | str = DEFAULT_PROFILE, **settings: Any
    ) -> "Requantization":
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
    ) -> "Requantization":
        """A matmul's `Sx Sw / Sy`, combined and applied as the profile does."""
        scale = get_profile(profile).combined_scale(x_scale, w_scale, y_scale)
        return cls.from_scale(scale, profile, **settings)


def multiplier_and_shift(scale: ArrayLike) -> tuple[Array, Array]:
    """The 31-bit `m` and the `n` for which `m / 2**n` is nearest to `scale`."""
    name, real = "the combined scale", numbers("scale", scale).astype(np.float64)
    refuse_any(name, real, ~(np.isfinite(real) & (real >= 0)), "is negative or not finite")
    fraction, exponent = np.frexp(real)
    m = round_float(np.asarray(fraction * 2.0**MULTIPLIER_BITS), "half-away").astype(np.int64)
    carried = m >> MULTIPLIER_BITS
    m, n = m >> carried, MULTIPLIER_BITS - exponent - carried
    refuse_any(name, real, np.asarray(n < 0), "is too large: it must be below 2^31")
    return np.where(n > MAX_SHIFT, 0, m), np.where(n > MAX_SHIFT, MULTIPLIER_BITS, n)


def rescale(
    acc: Array,
    multiplier: Array,
    shift: Array,
    method: RequantizeMethod,
    rounding: Rounding,
    scale: Array | None = None,
) -> Array:
    """`acc * multiplier / 2**shift` as the method rounds it, in int64. Arguments broadcast."""
    shape = np.broadcast_shapes(*map(np.shape, (acc, multiplier, shift)))
    return _Rescaler(multiplier, shift, method, rounding, scale)(np.broadcast_to(acc, shape))


class _Rescaler:
    """`rescale` with its constants worked out once, for accumulators of the result's shape."""

    def __init__(
        self,
        multiplier: Array,
        shift: Array,
        method: RequantizeMethod,
        rounding: Rounding,
        scale: Array | None,
        acc_bits: int = INT32.bits,
    ) -> None:
        self.multiplier, self.method, self.rounding = multiplier, method, rounding
        match method:
            case RequantizeMethod.SINGLE:
                self.divide = ShiftRounder(shift, rounding)
            case RequantizeMethod.DOUBLE:
                first = np.minimum(shift, MULTIPLIER_BITS)
                # The high half of a product is no larger than its accumulator.
                narrow = acc_bits < INT32.bits - 1 and (first == MULTIPLIER_BITS).all()
                self.high_type = "i4" if narrow else "i8"
                self.take_high = ShiftRounder(first, Rounding.HALF_UP)
                self.divide = ShiftRounder(shift - first, rounding, self.high_type)
            case RequantizeMethod.FLOAT32:
                self.factor: Array = np.asarray(0.5**shift, np.float32)
            case RequantizeMethod.FLOAT64:
                self.factor = multiplier * 0.5**shift if scale is None else scale

    def __call__(self, acc: Array) -> Array:
        if self.method is RequantizeMethod.FLOAT64:
            return round_float(acc * self.factor, self.rounding).astype(np.int64)
        in_float32 = self.method is RequantizeMethod.FLOAT32
        product = (acc.astype(np.float32) if in_float32 else acc).astype(np.int64, order="C")
        product *= self.multiplier
        if in_float32:
            real = product.astype(np.float32) * self.factor
            return round_float(real, self.rounding).astype(np.int64)
        if self.method is RequantizeMethod.DOUBLE:
            product = self.take_high(product).astype(self.high_type, copy=False)
        return self.divide(product)


class BlockRequantizer:
    """`requantize` for one block of int32 accumulators after another, with nothing checked.

    NumPy is slow on short rows, so `joined` rows of channels are taken as one. A block must hold
    a whole number of those. It is faster if the accumulators are known to fit in `acc_bits`.
    """

    def __init__(
        self, requantization: Requantization, joined: int = 1, acc_bits: int = INT32.bits
    ) -> None:
        r = self.requantization = requantization
        multiplier, shift, scale = (
            np.tile(p, joined) if p.ndim else p for p in (r.multiplier, r.shift, r.scale)
        )
        self.width = multiplier.size
        self._rescale = _Rescaler(multiplier, shift, r.method, r.rounding, scale, acc_bits)
        # Scaling by less than a half leaves room in int32, where the passes that follow are faster.
        small = max(np.abs(r.scale).max(), (r.multiplier * 0.5**r.shift).max()) < 0.5
        self._dtype = np.int32 if small else np.int64
        self._zero_point = np.array(r.zero_point, self._dtype)
        self._fit = Fitter(r.format, r.overflow, self._dtype)
        self._clamps = (r.activation_min, r.activation_max) != (r.format.qmin, r.format.qmax)

    def __call__(self, acc: Array) -> Flagged:
        """The codes and their flags, in rows of `width`."""
        r = self.requantization
        whole: Array = self._rescale(acc.reshape(-1, self.width)).astype(self._dtype, copy=False)
        whole += self._zero_point
        fitted = self._fit(whole)
        if self._clamps:
            clamp(fitted.values, r.activation_min, r.activation_max, out=fitted.values)
        return fitted


def requantize(acc: ArrayLike, requantization: Requantization) -> Flagged:
    """The codes of int32 accumulators, and which of them overflowed."""
    acc, r = codes("accumulator", acc, INT32), requantization
    per_channel("multiplier", r.multiplier, acc.shape[-1] if acc.ndim else 1)
    channels = r.multiplier.size
    joined = math.gcd(acc.size // channels, 1 << (512 // channels).bit_length())
    requantizer = BlockRequantizer(r, joined)
    rows = acc.reshape(-1, requantizer.width)
    y, overflowed = np.empty(rows.shape, r.format.dtype), np.empty(rows.shape, bool)
    step = max(1, BLOCK // requantizer.width)
    with unbuffered():
        for start in range(0, len(rows), step):
            block = slice(start, start + step)
            y[block], overflowed[block] = requantizer(rows[block])
    return Flagged(y.reshape(acc.shape), overflowed.reshape(acc.shape))
