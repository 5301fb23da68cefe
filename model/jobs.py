"""Jobs, their results, and the interface of the engines that run them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from .accumulation import sum_products
from .arrays import (
    Array,
    codes,
    format_of,
    operand,
    per_channel,
    reals,
    require_size,
    scalar,
    set_fields,
)
from .errors import InputError
from .formats import ACCUMULATOR_BITS, INT32, Format, Overflow, require_within
from .profiles import DEFAULT_PROFILE, Profile, accumulator_overflow, get_profile
from .quantization import Quantization, quantize
from .requantization import Requantization, requantize

MAX_MACS = 1 << 40


@dataclass(frozen=True, eq=False)
class Result:
    y: Array
    """Codes, or int32 accumulators for a matmul with no requantization."""
    overflowed: Array
    """Which codes saturated, wrapped or came from NaN."""
    acc_overflowed: Array
    """Which accumulators overflowed in any addition."""
    accumulators: Array | None = None
    """A matmul's sums. Hardware shows them only when the job has no requantization."""
    cycles: int | None = None
    """On hardware: clocks since the previous job's last beat out, or the first beat in."""


@dataclass(frozen=True, eq=False, init=False)
class MatmulJob:
    """`(x - x_zero_point) @ (w - w_zero_point) + bias`, requantized if `output` says how.

    Unless `acc_overflow` is given, the accumulator does as the profile of `output` has it.
    """

    x: Array
    w: Array
    x_zero_point: int
    w_zero_point: Array
    bias: Array
    output: Requantization | None
    acc_bits: int
    acc_overflow: Overflow

    def __init__(
        self,
        x: ArrayLike,
        w: ArrayLike,
        x_zero_point: ArrayLike = 0,
        w_zero_point: ArrayLike = 0,
        bias: ArrayLike = 0,
        output: Requantization | None = None,
        acc_bits: int = 32,
        acc_overflow: Overflow | str | None = None,
    ) -> None:
        x, w = operand("x", x, x_zero_point), operand("w", w, w_zero_point)
        require_matmul_shapes(x, w)
        require_within("acc_bits", acc_bits, ACCUMULATOR_BITS)
        channels, profile = w.shape[1], output.profile if output else DEFAULT_PROFILE
        if output is not None:
            per_channel("the output's scale", output.multiplier, channels)
        zx = codes("x_zero_point", x_zero_point, format_of(x))
        zw = codes("w_zero_point", w_zero_point, format_of(w))
        set_fields(
            self,
            x=x,
            w=w,
            x_zero_point=scalar("x_zero_point", zx),
            w_zero_point=per_channel("w_zero_point", zw, channels),
            bias=per_channel("bias", codes("bias", bias, INT32), channels),
            output=output,
            acc_bits=int(acc_bits),
            acc_overflow=accumulator_overflow(profile, acc_bits, acc_overflow),
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.x), self.w.shape[1]

    @property
    def macs(self) -> int:
        return len(self.x) * self.w.size

    def compute(self) -> Result:
        x = np.subtract(self.x, self.x_zero_point, dtype=np.float32)
        w = np.subtract(self.w, self.w_zero_point, dtype=np.float32)
        acc, acc_overflowed = sum_products(
            x, w, self.bias, Format(self.acc_bits), self.acc_overflow
        )
        if self.output is None:
            return Result(acc, np.zeros(acc.shape, bool), acc_overflowed, acc)
        return Result(*requantize(acc, self.output), acc_overflowed, acc)


def require_matmul_shapes(x: Array, w: Array) -> None:
    if x.ndim != 2 or w.ndim != 2 or x.shape[1] != w.shape[0]:
        raise InputError(f"x must be (M, K) and w (K, N), but x is {x.shape} and w is {w.shape}")
    if not (x.size and w.size):
        raise InputError(f"an operand is empty: x is {x.shape} and w is {w.shape}")
    require_size("the result", len(x) * w.shape[1])
    if len(x) * w.size > MAX_MACS:
        raise InputError(f"the matmul has {len(x) * w.size:,} MACs; the limit is {MAX_MACS:,}")


@dataclass(frozen=True, eq=False, init=False)
class QuantizeJob:
    """Float32 reals to codes."""

    x: Array
    quantization: Quantization
    profile: Profile
    overflow: Overflow

    def __init__(
        self,
        x: ArrayLike,
        quantization: Quantization,
        profile: Profile | str = DEFAULT_PROFILE,
        overflow: Overflow | str = "saturate",
    ) -> None:
        x = reals("x", x)
        if not x.size:
            raise InputError("there are no values to quantize")
        for name in ("scale", "zero_point"):
            quantization.spread(name, x.shape)
        set_fields(
            self,
            x=x,
            quantization=quantization,
            profile=get_profile(profile),
            overflow=Overflow(overflow),
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return self.x.shape

    def compute(self) -> Result:
        y, overflowed = quantize(self.x, self.quantization, self.profile, self.overflow)
        return Result(y, overflowed, np.zeros(self.shape, bool))


@dataclass(frozen=True, eq=False, init=False)
class RequantizeJob:
    """Int32 accumulators to codes."""

    acc: Array
    output: Requantization

    def __init__(self, acc: ArrayLike, output: Requantization) -> None:
        acc = np.atleast_1d(codes("acc", acc, INT32))
        if not acc.size:
            raise InputError("there are no accumulators to requantize")
        per_channel("multiplier", output.multiplier, acc.shape[-1])
        set_fields(self, acc=acc, output=output)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.acc.shape

    def compute(self) -> Result:
        return Result(*requantize(self.acc, self.output), np.zeros(self.shape, bool), self.acc)


Job = MatmulJob | QuantizeJob | RequantizeJob


class Engine(Protocol):
    """Anything that runs jobs: the model, or the RTL on a simulator."""

    @property
    def name(self) -> str: ...

    def run(self, jobs: Iterable[Job]) -> list[Result]:
        """One result for each job, in order."""
        ...


class ModelEngine:
    """The golden model as an engine."""

    name = "model"

    def run(self, jobs: Iterable[Job]) -> list[Result]:
        return [job.compute() for job in jobs]
