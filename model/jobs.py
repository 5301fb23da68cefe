"""Jobs, their results, and the interface of the engines that run them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from .arguments import instance, items, wrong_type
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
from .fast import needed_bits, quantize, requantize, sum_products
from .formats import (
    ACCUMULATOR_BITS,
    INT32,
    Format,
    FormatLike,
    Overflow,
    as_format,
    require_within,
)
from .headroom import safe_bits
from .profiles import DEFAULT_PROFILE, Profile, accumulator_overflow, get_profile
from .quantization import Quantization
from .requantization import Requantization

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
    bytes_read: int | None = None
    """On hardware that has a memory port: the traffic through it."""
    bytes_written: int | None = None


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
        channels, profile = w.shape[1], get_profile(DEFAULT_PROFILE)
        if output is not None:
            profile = instance("output", output, Requantization).profile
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

    def centred(self) -> tuple[Array, Array]:
        """x and w less their zero points, in float32."""
        # Fresh memory costs as much as the arithmetic, and one block is reused better than two.
        both = np.empty(self.x.size + self.w.size, np.float32)
        x, w = both[: self.x.size], both[self.x.size :]
        return (
            np.subtract(self.x, self.x_zero_point, out=x.reshape(self.x.shape), dtype=np.float32),
            np.subtract(self.w, self.w_zero_point, out=w.reshape(self.w.shape), dtype=np.float32),
        )

    def needed_bits(self) -> int:
        """The narrowest accumulator in which no addition overflows on this x."""
        return needed_bits(*self.centred(), self.bias)

    def safe_bits(self, x_format: FormatLike | None = None) -> int:
        """The narrowest in which none overflows on any x: of its type, unless `x_format` says."""
        format = format_of(self.x) if x_format is None else as_format(x_format)
        low, high = format.qmin - self.x_zero_point, format.qmax - self.x_zero_point
        return safe_bits(self.centred()[1], self.bias, low, high)

    def compute(self) -> Result:
        acc, acc_overflowed = sum_products(
            *self.centred(), self.bias, Format(self.acc_bits), self.acc_overflow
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
        instance("quantization", quantization, Quantization, "calibrate")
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
        instance("output", output, Requantization)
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
        return [as_job(job).compute() for job in items("jobs", jobs)]


def as_job(job: object) -> Job:
    if not isinstance(job, Job):
        raise wrong_type("a job", job, "a MatmulJob, a QuantizeJob or a RequantizeJob")
    return job


def engine_or_model(engine: Engine | None) -> Engine:
    if engine is None:
        return ModelEngine()
    if isinstance(engine, type) or not callable(getattr(engine, "run", None)):
        raise wrong_type("engine", engine, 'an engine, such as RtlEngine("icarus")')
    return engine
