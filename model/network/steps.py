"""What all operators share: the run's settings, and the form of a prepared operator.

A step takes and gives tensors with one more axis, in front, which counts the inferences.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import InputError
from ..formats import Format, Overflow
from ..profiles import Profile, get_profile
from ..quantization import quantize
from ..requantization import Requantization
from .graph import Operator

NETWORK_PROFILES = ("tflite-micro", "litert")
"""The runtimes of which every operator is modelled. The first is the default."""
# Outside their dense layers, both runtimes scale in the same fixed point.
FIXED_POINT = get_profile("tflite-micro")

# The real limits of each fused activation, by its number in the schema.
NO_ACTIVATION, RELU, RELU_N1_TO_1, RELU6 = range(4)
_LIMITS = {
    NO_ACTIVATION: (-np.inf, np.inf),
    RELU: (0, np.inf),
    RELU_N1_TO_1: (-1, 1),
    RELU6: (0, 6),
}


@dataclass(frozen=True)
class Settings:
    profile: Profile
    accumulator: Format
    acc_overflow: Overflow
    overflow: Overflow


class Outcome(NamedTuple):
    """A step's output, and how many of its codes and accumulators overflowed."""

    values: Array
    overflowed: int = 0
    acc_overflowed: int = 0


Step = Callable[..., Outcome]


def activation_range(op: Operator, activation: int | None = None) -> tuple[int, int]:
    """The lowest and highest code that the operator's fused activation lets through."""
    if activation is None:
        activation = op.options.get("FusedActivationFunction", NO_ACTIVATION)
    if activation not in _LIMITS:
        raise InputError("its fused activation is none of RELU, RELU6 and RELU_N1_TO_1")
    low, high = quantize(_LIMITS[activation], op.output.quantization(), FIXED_POINT).values
    return int(low), int(high)


def output_stage(
    op: Operator,
    settings: Settings,
    scale: Any,
    profile: Profile = FIXED_POINT,
    activation: int | None = None,
) -> Requantization:
    """Scaling by the real `scale` into the operator's output, through its activation."""
    y, (low, high) = op.output.quantization(), activation_range(op, activation)
    return Requantization.from_scale(
        scale,
        profile,
        zero_point=y.zero_point,
        format=y.format,
        overflow=settings.overflow,
        activation_min=low,
        activation_max=high,
    )


def count(flags: Array) -> int:
    return int(np.count_nonzero(flags))
