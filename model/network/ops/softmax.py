"""Softmax in fixed point, as the TFLite family computes it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...arrays import Array
from ...formats import INT32, MULTIPLIER_BITS
from ...requantization import multiplier_and_shift
from ...rounding import shift_round
from ..operators import Computed, Operator
from .fixed_point import ONE, exp_of_negative, reciprocal_of_one_plus, times

DIFFERENCE_BITS = 26
"""A scaled distance from the largest input is Q5.26."""
_SUM_BITS = 19  # the sum of the exponentials is Q12.19
_CODE_BITS = 8
_MOST_SUM = 512
_TOO_FLAT = (
    f"The exponentials of a row add up to {_MOST_SUM} or more. The runtime shifts by more than "
    "31 bits there, and aborts or gives nonsense; qmac gives the true shares."
)


@dataclass(frozen=True, eq=False)
class Softmax(Operator):
    """Along the last axis. The output counts 256ths, from the lowest code of the input's type."""

    step: float
    """The exponent's growth from one code to the next: beta times the input's scale."""

    @cached_property
    def exponentials(self) -> Array:
        """`exp(-d step)` in Q0.31 for each distance d of two codes; 0 where Q5.26 is too short."""
        m, n = multiplier_and_shift(min(self.step * 2**DIFFERENCE_BITS, INT32.qmax))
        left = MULTIPLIER_BITS - int(n)
        farthest = min(255, (31 << DIFFERENCE_BITS) >> left)
        table = np.zeros(256, np.int64)
        exponents = times(-np.arange(farthest + 1) << left, m)
        table[: farthest + 1] = exp_of_negative(exponents, DIFFERENCE_BITS)
        return table

    @cached_property
    def _addends(self) -> Array:
        return shift_round(self.exponentials, 31 - _SUM_BITS, "half-away")

    def prepare(self, *operands: Array) -> None:
        _ = self._addends

    def differences(self, *operands: Array) -> list[str]:
        [x] = operands
        if x.shape[-1] < _MOST_SUM:
            return []
        totals = self._addends.take(_distances(x)).sum(axis=-1)
        return [_TOO_FLAT] if totals.max() >= _MOST_SUM << _SUM_BITS else []

    def compute(self, *operands: Array) -> Computed:
        [x] = operands
        distances = _distances(x)
        total = self._addends.take(distances).sum(axis=-1, keepdims=True)
        # total = (1 + fraction) 2^(length - 1)
        significand, length = np.frexp(total)
        fraction = (significand * (2 * ONE)).astype(np.int64) - ONE
        # For a single row, Python's own integers are quicker than arrays.
        fractions: Any = fraction.item() if fraction.size == 1 else fraction
        reciprocal = reciprocal_of_one_plus(fractions)
        shares = times(self.exponentials.take(distances), reciprocal)
        steps = (shares >> length + (29 - _SUM_BITS - _CODE_BITS)) + 1 >> 1
        # Certainty, 256 steps, has no code. Giving it the top one is no overflow.
        return Computed((np.minimum(steps, 255) + np.iinfo(x.dtype).min).astype(x.dtype))


def _distances(x: Array) -> Array:
    return np.asarray(np.subtract(x.max(axis=-1, keepdims=True), x, dtype=np.intp))
