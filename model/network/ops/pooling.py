"""Pools, and the mean along axes."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ...arrays import Array
from ...fast import requantize
from ...requantization import Requantization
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

    def _reduced(self, x: Array, function: np.ufunc, fill: int, dtype: Any) -> Array:
        """Down the windows and then across them, which keeps NumPy's inner loops long."""
        (down, across), y = self.window, self.window.pad(as_images(x), fill)
        if y.shape[1:3] == (down.taps, across.taps):
            return np.asarray(function.reduce(y, (1, 2), dtype, keepdims=True))
        for window in (Window(down=down), Window(across=across)):
            y = function.reduce(window.over(np.ascontiguousarray(y)), _TAPS, dtype)
        return y

    def _clamped(self, x: Array, y: Array) -> Computed:
        codes = np.minimum(np.maximum(y, self.low), self.high).astype(x.dtype, copy=False)
        return Computed(codes.reshape(*x.shape[:-3], *y.shape[1:]))


class MaxPool(Pool):
    def compute(self, *operands: Array) -> Computed:
        [x] = operands
        return self._clamped(x, self._reduced(x, np.maximum, np.iinfo(x.dtype).min, x.dtype))


class AveragePool(Pool):
    """Ties round away from zero."""

    def compute(self, *operands: Array) -> Computed:
        [x] = operands
        sums = self._reduced(x, np.add, 0, np.int32)
        cells = _cells_inside(self.window, *x.shape[-3:-1])
        return self._clamped(x, np.sign(sums) * ((np.abs(sums) + cells // 2) // cells))


@lru_cache(256)
def _cells_inside(window: Window, height: int, width: int) -> Array:
    return np.asarray(window.over(window.pad(np.ones((1, height, width, 1), int), 0)).sum(_TAPS))


@dataclass(frozen=True, eq=False)
class Mean(Operator):
    """The sum of the centred codes along `axes`. The division is part of `output`'s scale."""

    axes: tuple[int, ...]
    keep_axes: bool
    x_zero_point: int
    output: Requantization

    def compute(self, *operands: Array) -> Computed:
        [x] = operands
        axes = tuple(axis + 1 for axis in self.axes)
        sums = x.sum(axes, np.int32, keepdims=True)
        sums = sums if self.keep_axes else sums.squeeze(axes)
        codes, flags = requantize(sums - x.size // sums.size * self.x_zero_point, self.output)
        return Computed(codes, count(flags))
