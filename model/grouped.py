"""Many matmuls of one shape as one job, since a depthwise layer is hundreds of tiny ones."""

from copy import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, operand, set_fields
from .errors import InputError
from .fast import EXACT_IN_FLOAT32, requantize
from .formats import Format, Overflow
from .jobs import Engine, MatmulJob, Result
from .requantization import Requantization

_LARGEST_PRODUCT = 255 * 255


class GroupedMatmul(MatmulJob):
    """x is (G, M, K) and w is (K, G N). Group g multiplies `x[g]` by its own N columns.

    The result is (M, G N), and whatever is per channel is given for all G N columns.
    """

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
        x = operand("x", x, x_zero_point)
        if x.ndim != 3 or not len(x):
            raise InputError(f"x must be (groups, M, K), not {x.shape}")
        super().__init__(x[0], w, x_zero_point, w_zero_point, bias, output, acc_bits, acc_overflow)
        if self.w.shape[1] % len(x):
            raise InputError(f"{len(x)} groups cannot share {self.w.shape[1]} columns equally")
        set_fields(self, x=x)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.x.shape[1], self.w.shape[1]

    @property
    def macs(self) -> int:
        return int(self.x.shape[1] * self.w.size)

    def parts(self) -> list[MatmulJob]:
        """An ordinary job for each group."""
        width = self.w.shape[1] // len(self.x)
        return [self._part(x, slice(g * width, (g + 1) * width)) for g, x in enumerate(self.x)]

    def _part(self, x: Array, columns: slice) -> MatmulJob:
        def own(values: Array) -> Array:
            return values[columns] if values.ndim else values

        if output := copy(self.output):
            names = ("multiplier", "shift", "scale")
            set_fields(output, **{name: own(getattr(output, name)) for name in names})
        w, zw, bias = self.w[:, columns], own(self.w_zero_point), own(self.bias)
        return MatmulJob(
            x, w, self.x_zero_point, zw, bias, output, self.acc_bits, self.acc_overflow
        )

    def needed_bits(self) -> int:
        return max(part.needed_bits() for part in self.parts())

    def compute(self) -> Result:
        reach = _LARGEST_PRODUCT * len(self.w)
        if reach + max(int(self.bias.max()), -int(self.bias.min())) > Format(self.acc_bits).qmax:
            return joined([part.compute() for part in self.parts()])
        # No sum can overflow, so the order of its terms does not matter.
        x, w = (a.astype("f4" if reach <= EXACT_IN_FLOAT32 else "f8") for a in self.centred())
        products = x @ w.reshape(len(w), len(x), -1).swapaxes(0, 1)
        acc = products.swapaxes(0, 1).astype(np.int32, order="C").reshape(self.shape) + self.bias
        unflagged = np.zeros(self.shape, bool)
        y, overflowed = requantize(acc, self.output) if self.output else (acc, unflagged)
        return Result(y, overflowed, unflagged, acc)

    def split(self, result: Result) -> list[Result]:
        """The result of each of `parts`."""
        arrays = (result.y, result.overflowed, result.acc_overflowed)
        return list(map(Result, *(np.hsplit(array, len(self.x)) for array in arrays), strict=True))


def run_grouped(engine: Engine, job: GroupedMatmul) -> Result:
    """Run it whole on an engine that `takes_groups`, and group by group on any other."""
    if getattr(engine, "takes_groups", False):
        return engine.run([job])[0]
    return joined(engine.run(job.parts()))


def joined(results: list[Result]) -> Result:
    """Results side by side, with their counts summed. What some of them lack, it lacks."""
    fields: dict[str, Any] = {}
    for name in vars(results[0]):
        values = [getattr(result, name) for result in results]
        if all(value is not None for value in values):
            fields[name] = np.hstack(values) if np.ndim(values[0]) else sum(values)
    return Result(**fields)
