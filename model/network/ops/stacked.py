"""Products of two stacks of matrices, all at once. Only the model takes them so."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Array
from ...fast import EXACT_IN_FLOAT32, BlockRequantizer
from ...headroom import width_of
from ...requantization import Requantization
from ..compiled import loops, tape_loops
from ..operators import Computed, Operator, Recorded
from ..tape import AtOnce, Tape

LARGEST_PRODUCT = 255 * 255  # of two codes less their zero points
_FEW_MACS = 1 << 13  # a plain loop is done with these before BLAS has started


@dataclass(frozen=True, eq=False)
class StackedProduct(Operator):
    """(..., M, K) times (..., K, N), where no sum can overflow. The axes in front broadcast."""

    x_zero_point: int
    w_zero_point: Array | int
    output: Requantization | None

    def compute(self, *operands: Array) -> Computed:
        x, w = operands
        self._by_blas(x, w, sums := _room(x, w))
        if not self._requantizer:
            return Computed(sums)
        return Computed(*self._requantizer.counted(sums, compiled=bool(loops())))

    def record(self, tape: Tape, *operands: Array) -> Recorded:
        x, w = operands
        sums = _room(x, w)
        if sums.size * x.shape[-1] <= _FEW_MACS:
            tape.do(tape_loops().stacked_sums, *self._for_loop(tape, x, w, sums))
        else:
            tape.do(self._by_blas, x, w, sums)
        if tape.measuring:
            self._measure(tape, x, w)
        if not self._requantizer:
            return [sums]
        y = np.empty(sums.shape, self._requantizer.requantization.format.dtype)
        constants = self._requantizer.constants
        tape.count(loops().requantize_rows, sums.ravel(), *constants, y.ravel(), None)
        return [y]

    def needed_bits(self, x: Array, w: Array, at_least: int = 1) -> int:
        if loops():
            self._measure(at_once := AtOnce(), x, w)
            return max(at_least, at_once.bits)
        sums, (x, w) = np.zeros_like(_room(x, w)), self._centred(x, w, np.int32)
        for k in range(x.shape[-1]):
            sums += x[..., k, None] * w[..., k, None, :]
            at_least = max(at_least, width_of(sums))
        return at_least

    @cached_property
    def _requantizer(self) -> BlockRequantizer | None:
        return BlockRequantizer(self.output) if self.output else None

    def _centred(self, x: Array, w: Array, type: type) -> tuple[Array, Array]:
        x = np.subtract(x, self.x_zero_point, dtype=type)
        return x, np.subtract(w, self.w_zero_point, dtype=type)

    def _by_blas(self, x: Array, w: Array, sums: Array) -> None:
        exact = np.float32 if LARGEST_PRODUCT * x.shape[-1] <= EXACT_IN_FLOAT32 else np.float64
        sums[...] = np.matmul(*self._centred(x, w, exact))

    def _measure(self, tape: Tape, x: Array, w: Array) -> None:
        tape.measure(tape_loops().stacked_sums, *self._for_loop(tape, x, w, _room(x, w)))

    def _for_loop(self, tape: Tape, x: Array, w: Array, sums: Array) -> tuple[object, ...]:
        numbers = (np.arange(math.prod(a.shape[:-2])).reshape(a.shape[:-2]) for a in (x, w))
        pairing = np.stack(np.broadcast_arrays(*numbers)).reshape(2, -1)
        zero_points = int(self.x_zero_point), np.full(w.shape[-1], self.w_zero_point, np.int32)
        x, w, sums = (tape.in_order(a).reshape(-1, *a.shape[-2:]) for a in (x, w, sums))
        return x, w, pairing, *zero_points, sums


def _room(x: Array, w: Array) -> Array:
    batch = np.broadcast_shapes(x.shape[:-2], w.shape[:-2])
    return np.empty((*batch, x.shape[-2], w.shape[-1]), np.int32)
