"""Samples of a matmul, whose accumulator can be at fault too."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..arrays import Array, format_of
from ..fast import sum_products
from ..formats import ACCUMULATOR_BITS, Format, Overflow, Rounding
from ..jobs import MatmulJob
from ..profiles import Profile
from .behaviour import Behaviour, Fault, Work, narrowed
from .output_faults import VERBS, narrow
from .requantizing import RequantizeSamples
from .scaling_faults import read_as_unsigned

Change = Callable[[dict[str, Any]], dict[str, Any]]


@dataclass(frozen=True, eq=False)
class MatmulSamples(RequantizeSamples):
    """The columns `row` and `column` say which element of `job` each sample is."""

    job: MatmulJob | None = None
    """None for probes, whose accumulators come from no operands."""

    def accumulator_faults(self) -> Iterator[Fault]:
        assert self.job
        for bits in ACCUMULATOR_BITS:
            for overflow in Overflow:
                yield _narrow_accumulator(Format(bits), overflow)
        yield from narrow(
            "the finished sum", "accumulator", range(8, 32), modes=[Overflow.SATURATE]
        )
        yield from (read_as_unsigned("the accumulator", "acc", bits) for bits in range(8, 33))
        for name in ("x", "w"):
            yield from _operand_faults(name, self.job)
        if self.job.bias.any():
            yield _summed("the bias is left out", lambda terms: {"bias": 0 * terms["bias"]})
            yield _summed(
                "the bias wraps at 16 bits",
                lambda terms: {"bias": narrowed(terms["bias"], Format(16))},
            )

    def sums(self, change: Change) -> Array:
        """The accumulators, after a `change` to what goes into them."""
        job = self.job
        assert job
        rows, row = np.unique(self["row"], return_inverse=True)
        columns, column = np.unique(self["column"], return_inverse=True)
        terms: dict[str, Any] = {
            "x": job.x[rows],
            "w": job.w[:, columns],
            "x_zero_point": np.asarray(job.x_zero_point),
            "w_zero_point": np.broadcast_to(job.w_zero_point, job.shape[1])[columns],
            "bias": np.broadcast_to(job.bias, job.shape[1])[columns],
            "format": Format(job.acc_bits),
            "overflow": job.acc_overflow,
        }
        terms |= change(terms)
        x, w = (np.subtract(terms[n], terms[f"{n}_zero_point"], dtype=np.float32) for n in "xw")
        sums = sum_products(x, w, terms["bias"], terms["format"], terms["overflow"]).values
        return np.asarray(sums[row, column], np.int64)

    def probes(self) -> Iterator[Self]:
        return (replace(probe, job=None) for probe in super().probes())


class SumSamples(MatmulSamples):
    """A matmul whose `y` is its accumulators."""

    def of(self, profile: Profile, overflow: Overflow = Overflow.SATURATE) -> Behaviour:
        return self.behaviours()[0]

    def behaviours(self) -> list[Behaviour]:
        assert self.job
        return [Behaviour(None, Rounding.FLOOR, self.job.acc_overflow)]

    def faults(self) -> Iterator[Fault]:
        return self.accumulator_faults()

    def code(self, work: Work) -> Array:
        return work["accumulator"]

    def probes(self) -> Iterator[Self]:
        powers = 1 << np.arange(31)
        acc = np.concatenate([powers, -powers - 1])
        yield replace(self, columns={"acc": acc, "y": acc, "zero_point": 0 * acc}, job=None)

    def inputs(self) -> dict[str, Any]:
        return {"acc": self["acc"][0]}

    def worked(self, work: Work) -> dict[str, str]:
        return {}


def _summed(
    text: str, change: Change, on_probes: Callable[[Array], Array] = lambda acc: acc
) -> Fault:
    def apply(work: Work) -> Array:
        samples = work.samples
        assert isinstance(samples, MatmulSamples)
        if samples.job is None:
            return on_probes(work.usual("accumulator"))
        return np.asarray(samples.once(text, lambda: samples.sums(change)))

    return Fault(text, "accumulator", apply)


def _narrow_accumulator(format: Format, overflow: Overflow) -> Fault:
    return _summed(
        f"the accumulator {VERBS[overflow]} at {format.bits} bits",
        lambda terms: {"format": format, "overflow": overflow},
        lambda acc: narrowed(acc, format, overflow),
    )


def _operand_faults(name: str, job: MatmulJob) -> Iterator[Fault]:
    zero_point = f"{name}_zero_point"
    other = Format(8, signed=not format_of(getattr(job, name)).signed)
    as_other = f"read as {'signed' if other.signed else 'unsigned'}"

    def misread(*keys: str) -> Change:
        return lambda terms: {key: narrowed(terms[key], other) for key in keys}

    def times(factor: int) -> Change:
        return lambda terms: {zero_point: factor * terms[zero_point].astype(np.int64)}

    def in_8_bits(terms: dict[str, Any]) -> dict[str, Any]:
        difference = terms[name].astype(np.int64) - terms[zero_point]
        return {name: narrowed(difference, Format(8)), zero_point: 0}

    yield _summed(f"{name} is {as_other}", misread(name))
    if not np.any(given := getattr(job, zero_point)):
        return
    if (narrowed(np.asarray(given), other) != given).any():
        yield _summed(f"{name} and its zero point are {as_other}", misread(name, zero_point))
        yield _summed(f"the zero point of {name} is {as_other}", misread(zero_point))
    yield _summed(f"the zero point of {name} is left out", times(0))
    yield _summed(f"the zero point of {name} is added, not subtracted", times(-1))
    yield _summed(f"{name} less its zero point wraps at 8 bits", in_8_bits)
