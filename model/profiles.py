"""Profiles: which arithmetic each runtime uses, as rows of data."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, scales, set_fields
from .errors import InputError
from .formats import (
    ACCUMULATOR_BITS,
    INT32,
    Choice,
    Overflow,
    QuantizeMethod,
    RequantizeMethod,
    Rounding,
    require_within,
)


class ScaleRule(Choice):
    """How a matmul's three scales become one."""

    FLOAT64 = "float64"
    FLOAT32 = "float32"
    FLOAT32_PRODUCT = "float32-product"
    FLOAT32_RECIPROCAL = "float32-reciprocal"

    def combine(self, x_scale: ArrayLike, w_scale: ArrayLike, y_scale: ArrayLike) -> Array:
        """`Sx Sw / Sy`, rounded as this rule does, as float64."""
        sx, sw, sy = (
            scales("x_scale", x_scale),
            scales("w_scale", w_scale),
            scales("y_scale", y_scale),
        )
        if sw.size > 1 and sy.size > 1 and sw.shape != sy.shape:
            raise InputError(f"w_scale has shape {sw.shape}, but y_scale has shape {sy.shape}")
        with np.errstate(over="ignore", under="ignore"):
            match self:
                case ScaleRule.FLOAT64:
                    combined = sx.astype(np.float64) * sw / sy
                case ScaleRule.FLOAT32:
                    combined = sx * sw / sy
                case ScaleRule.FLOAT32_PRODUCT:
                    combined = (sx * sw).astype(np.float64) / sy
                case ScaleRule.FLOAT32_RECIPROCAL:
                    combined = sx * sw * (1 / sy)
        return np.asarray(combined, np.float64)


@dataclass(frozen=True)
class Profile:
    name: str
    scale_rule: ScaleRule
    requantize_method: RequantizeMethod
    requantize_rounding: Rounding
    quantize_method: QuantizeMethod
    quantize_rounding: Rounding
    nan_to_qmax: bool = False
    convolution_profile: str | None = None
    """The profile that requantizes a network's convolutions, if it is another."""
    int32_overflow: Overflow = Overflow.WRAP
    """What a 32-bit accumulator does with a sum that does not fit."""
    per_channel_scale_rule: ScaleRule | None = None
    """The rule for weights with a scale for each channel, if it is another."""

    def __post_init__(self) -> None:
        own_rule = self.per_channel_scale_rule
        set_fields(
            self,
            scale_rule=ScaleRule(self.scale_rule),
            requantize_method=RequantizeMethod(self.requantize_method),
            requantize_rounding=Rounding(self.requantize_rounding),
            quantize_method=QuantizeMethod(self.quantize_method),
            quantize_rounding=Rounding(self.quantize_rounding),
            int32_overflow=Overflow(self.int32_overflow),
            per_channel_scale_rule=None if own_rule is None else ScaleRule(own_rule),
        )

    def rule_for(self, w_scale: ArrayLike) -> ScaleRule:
        """The scale rule for weights that have the scale, or the scales, `w_scale`."""
        if self.per_channel_scale_rule and np.size(w_scale) > 1:
            return self.per_channel_scale_rule
        return self.scale_rule

    def combined_scale(self, x_scale: ArrayLike, w_scale: ArrayLike, y_scale: ArrayLike) -> Array:
        """A matmul's `Sx Sw / Sy`, rounded as the runtime does, as float64."""
        return self.rule_for(scales("w_scale", w_scale)).combine(x_scale, w_scale, y_scale)

    def override(self, method: str | None = None, rounding: str | None = None) -> Profile:
        """A copy with `rounding` for both steps, and `method` for the step that has it."""
        profile = self
        if rounding is not None:
            mode = Rounding(rounding)
            profile = replace(profile, requantize_rounding=mode, quantize_rounding=mode)
        if isinstance(method, str) and method in tuple(QuantizeMethod):
            return replace(profile, quantize_method=QuantizeMethod(method))
        if method is not None:
            return replace(profile, requantize_method=RequantizeMethod(method))
        return profile


# The steps that the rows below are made of: a method, and its rounding.
_SINGLE_EVEN = RequantizeMethod.SINGLE, Rounding.HALF_EVEN
_SINGLE_UP = RequantizeMethod.SINGLE, Rounding.HALF_UP
_DOUBLE_AWAY = RequantizeMethod.DOUBLE, Rounding.HALF_AWAY
_DOUBLE_UP = RequantizeMethod.DOUBLE, Rounding.HALF_UP
_FLOAT32_EVEN = RequantizeMethod.FLOAT32, Rounding.HALF_EVEN
_FLOAT64_AWAY = RequantizeMethod.FLOAT64, Rounding.HALF_AWAY
_DIVIDE_EVEN = QuantizeMethod.DIVIDE, Rounding.HALF_EVEN
_DIVIDE_AWAY = QuantizeMethod.DIVIDE, Rounding.HALF_AWAY
_MULTIPLY_EVEN = QuantizeMethod.MULTIPLY, Rounding.HALF_EVEN
_FUSED_EVEN = QuantizeMethod.MULTIPLY_ADD, Rounding.HALF_EVEN

_ROWS = (
    Profile(
        "lecture", ScaleRule.FLOAT64, *_SINGLE_EVEN, *_DIVIDE_EVEN, int32_overflow=Overflow.SATURATE
    ),
    Profile("tflite-micro", ScaleRule.FLOAT64, *_DOUBLE_AWAY, *_DIVIDE_AWAY),
    Profile(
        "tflite-legacy",
        ScaleRule.FLOAT32_PRODUCT,
        *_DOUBLE_AWAY,
        *_DIVIDE_AWAY,
        convolution_profile="tflite-micro",
        per_channel_scale_rule=ScaleRule.FLOAT64,
    ),
    Profile(
        "litert",
        ScaleRule.FLOAT64,
        *_FLOAT64_AWAY,
        *_DIVIDE_AWAY,
        convolution_profile="tflite-micro",
    ),
    Profile("litert-optimized", ScaleRule.FLOAT64, *_DOUBLE_UP, *_MULTIPLY_EVEN),
    Profile("tosa", ScaleRule.FLOAT64, *_SINGLE_UP, *_DIVIDE_EVEN),
    Profile("onnxruntime", ScaleRule.FLOAT32, *_FLOAT32_EVEN, *_DIVIDE_EVEN),
    Profile("xnnpack", ScaleRule.FLOAT32, *_FLOAT32_EVEN, *_MULTIPLY_EVEN, nan_to_qmax=True),
    Profile("fbgemm", ScaleRule.FLOAT32, *_FLOAT32_EVEN, *_FUSED_EVEN, nan_to_qmax=True),
    Profile(
        "qnnpack", ScaleRule.FLOAT32_RECIPROCAL, *_FLOAT32_EVEN, *_FUSED_EVEN, nan_to_qmax=True
    ),
)
PROFILES = {profile.name: profile for profile in _ROWS}
DEFAULT_PROFILE = "lecture"


def get_profile(profile: Profile | str) -> Profile:
    if isinstance(profile, Profile):
        return profile
    if not isinstance(profile, str) or profile not in PROFILES:
        raise InputError(f"unknown profile {profile!r}: choose from {', '.join(PROFILES)}")
    return PROFILES[profile]


def accumulator_overflow(
    profile: Profile | str, acc_bits: int = 32, chosen: Overflow | str | None = None
) -> Overflow:
    """What an accumulator does with a sum that does not fit: what was `chosen`, if anything.

    Otherwise one of 32 bits does as its runtime's does, and a narrower one saturates.
    """
    require_within("acc_bits", acc_bits, ACCUMULATOR_BITS)
    profile = get_profile(profile)
    if chosen is not None:
        return Overflow(chosen)
    return profile.int32_overflow if acc_bits == INT32.bits else Overflow.SATURATE
