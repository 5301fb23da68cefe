"""Pools, and the mean along axes."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ...fast import requantize
from ...formats import Rounding
from ...requantization import Requantization
from ...rounding import round_float
from ..operators import Computed, Operator, count
from ..windows import Window, as_images

_TAPS = (3, 4)


@dataclass(frozen=True, eq=False)
class Pool(Operator):
    """On (..., rows, columns, channels): on raw codes, and on the cells inside the image only."""

    window: Window
    low: int
    """The result is clamped to `low..high`."""
    high: int

    def _windows(self, x: Array, fill: int) -> Array:
        return self.window.over(self.window.pad(as_images(x), fill))

    def _clamped(self, x: Array, y: Array) -> Computed:
        codes = np.minimum(np.maximum(y, self.low), self.high).astype(x.dtype)
        return Computed(codes.reshape(*x.shape[:-3], *y.shape[1:]))


class MaxPool(Pool):
    def compute(self, *operands: Array) -> Computed:
        [x] = operands
        return self._clamped(x, self._windows(x, np.iinfo(x.dtype).min).max(_TAPS))


class AveragePool(Pool):
    """Ties round away from zero."""

    def compute(self, *operands: Array) -> Computed:
        [x] = operands
        cells = self._windows(np.ones((*x.shape[-3:-1], 1), np.int8), 0).sum(_TAPS)
        # A quotient of such small integers is a tie in float64 only if it truly is one.
        means = self._windows(x, 0).sum(_TAPS, np.int32) / cells
        return self._clamped(x, round_float(means, Rounding.HALF_AWAY))


@dataclass(frozen=True, eq=False)
class Mean(Operator):
    """The sum of the centred codes along `axes`. The division is part of `output`'s scale."""

    axes: tuple[int, ...]
    keep_axes: bool
    x_zero_point: int
    output: Requantization

    def compute(self, *operands: Array) -> Computed:
        [x] = operands
        sums = x.sum(tuple(axis + 1 for axis in self.axes), np.int32, keepdims=self.keep_axes)
        codes, flags = requantize(sums - x.size // sums.size * self.x_zero_point, self.output)
        return Computed(codes, count(flags))
