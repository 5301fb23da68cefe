"""A quantization as the student was set it, beside the job that the hardware makes of it."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...model import INT32, Case, Format, Quantization, QuantizeJob, QuantizeMethod, Scheme
from ...model.arrays import Array, numbers
from ...model.overflow import clamp
from ...model.quantization import factor_name, scaled
from ...model.rounding import round_float
from ...model.scaling import Scaling
from .figures import as_typed

MOST_VALUES = 32


class Float32Working(NamedTuple):
    """The model's stages, for each value."""

    steps: Array
    """What it rounds: r / S, with Z already added if the method is `multiply-add`."""
    rounded: Array
    unclamped: Array
    codes: Array


@dataclass(frozen=True, eq=False)
class Problem:
    """Some values that share one scale and zero point."""

    job: QuantizeJob
    values: list[Fraction | None]
    """The decimals that `job.x` was rounded from. NaN and infinities are None."""
    scheme: Scheme | None
    """None if S and Z were given."""
    low: Fraction
    high: Fraction
    given_scale: Fraction | None = None
    rounding_named: bool = False
    """Whether the student was told how ties round."""

    @property
    def format(self) -> Format:
        return self.job.quantization.format

    @property
    def leaves_out_zero(self) -> bool:
        return self.scheme is Scheme.ZERO_POINT and (self.low > 0 or self.high < 0)

    @property
    def has_unwidened_recipe(self) -> bool:
        """Whether the lectures, which do not widen a range, find another S and Z."""
        return self.leaves_out_zero and self.low != self.high

    @cached_property
    def float32(self) -> Float32Working:
        q, profile = self.job.quantization, self.job.profile
        method = profile.quantize_method
        with np.errstate(all="ignore"):
            factor = getattr(q, factor_name(method))
            steps = scaled(self.job.x, factor, q.zero_point.astype(np.float32), method)
            rounded = round_float(steps, profile.quantize_rounding).astype(np.float64)
        rounded = clamp(rounded, INT32.qmin, INT32.qmax)
        unclamped = rounded if method is QuantizeMethod.MULTIPLY_ADD else rounded + q.zero_point
        return Float32Working(steps, rounded, unclamped, self.job.compute().y)


def pose(case: Case, scaling: Scaling, most: int = MOST_VALUES) -> list[Problem]:
    """A problem for each channel, until they hold `most` values. All of x calibrates them."""
    job = scaling.job(case)
    q, x = job.quantization, numbers("x", case.fields["x"])
    calibrated = scaling.scale is None and (
        "scale" not in case.fields or scaling.scheme or scaling.range or scaling.axis is not None
    )
    named = {"profile", "rounding"} & case.fields.keys() or scaling.profile or scaling.rounding
    channels = np.moveaxis(x, q.axis, 0) if q.scale.ndim or q.zero_point.ndim else x[None]
    scales, zero_points, _ = np.broadcast_arrays(q.scale, q.zero_point, np.empty(len(channels)))

    problems = []
    for channel, scale, zero_point in zip(channels, scales, zero_points, strict=True):
        if most <= 0:
            break
        shown = channel.flat[:most]
        most -= len(shown)
        ends = (scaling.range or (channel.min(), channel.max())) if calibrated else (0, 0)
        problems.append(
            Problem(
                QuantizeJob(
                    shown, Quantization(scale, zero_point, q.format), job.profile, job.overflow
                ),
                [as_typed(value) if np.isfinite(value) else None for value in shown],
                scaling.scheme_for(q.format) if calibrated else None,
                as_typed(ends[0]),
                as_typed(ends[1]),
                None if calibrated else as_typed(scaling.scale or scale),
                bool(named),
            )
        )
    return problems
