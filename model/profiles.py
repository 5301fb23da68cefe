"""Profiles: which arithmetic each runtime uses, as rows of data."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, scales
from .errors import InputError
from .formats import Choice, QuantizeMethod, RequantizeMethod, Rounding


class ScaleRule(Choice):
    """How a matmul's three scales become one."""

    FLOAT64 = "float64"
    FLOAT32 = "float32"
    FLOAT32_RECIPROCAL = "float32-reciprocal"

    def combine(self, x_scale: ArrayLike, w_scale: ArrayLike, y_scale: ArrayLike) -> Array:
        """`Sx Sw / Sy`, rounded as this rule does, as float64."""
        sx, sw, sy = (
            scales(f"{name}_scale", scale).astype("f8" if self is ScaleRule.FLOAT64 else "f4")
            for name, scale in (("x", x_scale), ("w", w_scale), ("y", y_scale))
        )
        with np.errstate(over="ignore", under="ignore"):
            combined = sx * sw * (1 / sy) if self is ScaleRule.FLOAT32_RECIPROCAL else sx * sw / sy
        return np.asarray(combined, np.float64)


@dataclass(frozen=True)
class Profile:
    name: str
    scale_rule: ScaleRule
    requantize_method: RequantizeMethod
    requantize_rounding: Rounding
    quantize_method: QuantizeMethod
    quantize_rounding: Rounding
    nan_to_qmax: bool
    convolution_profile: str | None = None
    """The profile that requantizes a network's convolutions, if it is another."""

    def override(self, method: str | None = None, rounding: str | None = None) -> "Profile":
        """A copy with `rounding` for both steps, and `method` for the step that has it."""
        profile = self
        if rounding is not None:
            mode = Rounding(rounding)
            profile = replace(profile, requantize_rounding=mode, quantize_rounding=mode)
        if method in tuple(QuantizeMethod):
            return replace(profile, quantize_method=QuantizeMethod(str(method)))
        if method is not None:
            return replace(profile, requantize_method=RequantizeMethod(method))
        return profile


_TABLE = """
lecture           float64             single   half-even  divide        half-even  qmin
tflite-micro      float64             double   half-away  divide        half-away  qmin
litert            float64             float64  half-away  divide        half-away  qmin tflite-micro
litert-optimized  float64             double   half-up    multiply      half-even  qmin
tosa              float64             single   half-up    divide        half-even  qmin
onnxruntime       float32             float32  half-even  divide        half-even  qmin
xnnpack           float32             float32  half-even  multiply      half-even  qmax
fbgemm            float32             float32  half-even  multiply-add  half-even  qmax
qnnpack           float32-reciprocal  float32  half-even  multiply-add  half-even  qmax
"""


def _parse(row: str) -> Profile:
    name, rule, requantize, requantize_rounding, quantize, rounding, nan, *rest = row.split()
    return Profile(
        name,
        ScaleRule(rule),
        RequantizeMethod(requantize),
        Rounding(requantize_rounding),
        QuantizeMethod(quantize),
        Rounding(rounding),
        nan == "qmax",
        *rest,
    )


PROFILES = {profile.name: profile for profile in map(_parse, _TABLE.strip().splitlines())}
DEFAULT_PROFILE = "lecture"


def get_profile(profile: Profile | str) -> Profile:
    if isinstance(profile, Profile):
        return profile
    if profile not in PROFILES:
        raise InputError(f"unknown profile {profile!r}: choose from {', '.join(PROFILES)}")
    return PROFILES[profile]
