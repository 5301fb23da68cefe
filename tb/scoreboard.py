"""Comparing what hardware gave with what the model says."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ..model import Job, MatmulJob, QuantizeJob, Requantization, Result
from ..model.arrays import Array, integers
from ..model.comparison import first_mismatch
from ..model.jobs import as_job

_SHOWN = 16  # operands to print from each end of a long sum


class MismatchError(AssertionError):
    """The hardware differs from the model, or nothing was compared."""


@dataclass(frozen=True, eq=False)
class Mismatch:
    """The first element of a job that differs."""

    job: Job
    field: str
    """`y`, `overflowed` or `acc_overflowed`."""
    index: tuple[int, ...]
    model: int
    rtl: int
    count: int
    """How many of the job's elements differ, in any field."""

    def __str__(self) -> str:
        return (
            f"{self.field}{list(self.index)}: the model gives {self.model}, the RTL {self.rtl} "
            f"({self.count} of {np.prod(self.job.shape, dtype=int)} elements differ)\n"
            + "\n".join(f"  {line}" for line in describe_inputs(self.job, self.index))
        )


@dataclass
class Scoreboard:
    checked: int = 0
    """Elements compared so far."""
    failures: list[Mismatch] = field(default_factory=list)
    """One for each job that differed."""

    @property
    def mismatches(self) -> int:
        """Elements that differed so far."""
        return sum(failure.count for failure in self.failures)

    def compare(self, job: Job, observed: Result | ArrayLike) -> Mismatch | None:
        """Check a result, flags included, or just the values `y`, against the model."""
        expected = as_job(job).compute()
        if isinstance(observed, Result):
            fields = {f: getattr(observed, f) for f in ("y", "overflowed", "acc_overflowed")}
        else:
            fields = {"y": integers("y", observed, -(1 << 63), (1 << 63) - 1)}
        for name, values in fields.items():
            if values.shape != job.shape:
                raise MismatchError(f"{name} has shape {values.shape}, not {job.shape}")
        self.checked += expected.y.size
        for name, values in fields.items():
            if found := first_mismatch(getattr(expected, name), values):
                differs = [v != getattr(expected, other) for other, v in fields.items()]
                count = int(np.count_nonzero(np.any(differs, axis=0)))
                model, rtl = int(found.expected), int(found.observed)
                self.failures.append(Mismatch(job, name, found.at, model, rtl, count))
                return self.failures[-1]
        return None

    def require_agreement(self) -> None:
        """Raise unless something was compared and all of it agreed."""
        if self.failures:
            raise MismatchError(str(self.failures[0]))
        if not self.checked:
            raise MismatchError("nothing was compared")


def describe_inputs(job: Job, index: tuple[int, ...]) -> list[str]:
    """All that decides one element of a job."""
    if isinstance(job, QuantizeJob):
        q, profile = job.quantization, job.profile
        scale, zero_point = (
            np.broadcast_to(q.spread(name, job.shape), job.shape)[index]
            for name in ("scale", "zero_point")
        )
        r = job.x[index]
        return [
            f"r = {r!s} (0x{r.view(np.uint32):08x}), S = {scale!s}, Z = {zero_point}",
            f"{q.format}, {profile.quantize_method}, {profile.quantize_rounding}, {job.overflow}",
        ]
    if not isinstance(job, MatmulJob):
        return [f"accumulator = {job.acc[index]}", *_describe_output(job.output, index[-1])]
    row, column = index
    accumulators = job.compute().accumulators
    assert accumulators is not None
    return [
        f"x = {listed(job.x[row])}, {job.x.dtype}, Zx = {job.x_zero_point}",
        f"w = {listed(job.w[:, column])}, {job.w.dtype}, Zw = {_at(job.w_zero_point, column)}",
        f"bias = {_at(job.bias, column)}; the model's accumulator = {accumulators[index]} "
        f"({job.acc_bits} bits, {job.acc_overflow})",
        *(_describe_output(job.output, column) if job.output else []),
    ]


def _describe_output(r: Requantization, column: int) -> list[str]:
    return [
        f"m = {_at(r.multiplier, column)}, n = {_at(r.shift, column)}, Zy = {r.zero_point}",
        f"{r.format}, {r.method}, {r.rounding}, {r.overflow}, "
        f"activation {r.activation_min}..{r.activation_max}",
    ]


def _at(per_channel: Array, column: int) -> int:
    return int(per_channel[column] if per_channel.ndim else per_channel)


def listed(values: Array) -> str:
    return np.array2string(values, 10**6, separator=", ", threshold=2 * _SHOWN, edgeitems=_SHOWN)
