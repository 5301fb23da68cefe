"""`requantization.requantize`, a block at a time or in one compiled loop."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import BLOCK, Array, unbuffered
from ..formats import MULTIPLIER_BITS, Overflow, RequantizeMethod, Rounding
from ..overflow import Flagged
from ..requantization import Requantization, accumulators_for, rescale, to_codes
from .compiling import worth_compiling

_SECONDS_EACH = 8e-9
_ROW = 512  # channels are laid end to end up to this length, since short loops are slow


def requantize(acc: ArrayLike, requantization: Requantization) -> Flagged:
    """The codes of int32 accumulators, and which of them overflowed."""
    acc = accumulators_for(acc, requantization)
    requantizer = BlockRequantizer(requantization)
    seconds = acc.size * _SECONDS_EACH
    # A simulation checks small results all along, and would never win the loading back.
    compiled = worth_compiling(seconds, patience=0.01 if seconds > 0.002 else 0.4)
    return requantizer.flagged(acc, compiled)


class BlockRequantizer:
    """Requantizes `sums + bias` for one block of sums after another, with nothing checked.

    The sums are whole, in int32 or float32, with their channels on the last axis. With the bias
    they fit int32. `compiled` chooses the way, and the codes are the same in both.
    """

    def __init__(self, requantization: Requantization, *, bias: ArrayLike = 0) -> None:
        r = self.requantization = requantization
        self._per_channel = np.asarray(bias, np.int32), r.multiplier, r.shift, r.scale
        self._channels = max(self._per_channel[0].size, r.multiplier.size)

    def flagged(self, sums: Array, compiled: bool) -> Flagged:
        """The codes, and which of them overflowed."""
        result = Flagged(self._empty(sums), np.empty(sums.shape, bool))
        if compiled:
            from .kernels import requantize_rows

            flat = (array.reshape(-1) for array in result)
            requantize_rows(sums.ravel(), *self.constants, *flat)
        else:
            self._in_numpy(sums, result)
        return result

    def counted(self, sums: Array, compiled: bool) -> tuple[Array, int]:
        """The codes, and how many of them overflowed."""
        if not compiled:
            codes, overflowed = self.flagged(sums, compiled)
            return codes, int(np.count_nonzero(overflowed))
        from .kernels import requantize_rows

        codes = self._empty(sums)
        return codes, requantize_rows(sums.ravel(), *self.constants, codes.reshape(-1), None)

    @cached_property
    def constants(self) -> tuple[Array, Array, Array, Array, tuple[int, ...]]:
        """What `kernels.requantize_rows` takes between the sums and the codes."""
        from . import kernels

        r, times = self.requantization, max(1, _ROW // self._channels)
        method, rounding = list(RequantizeMethod).index(r.method), list(Rounding).index(r.rounding)
        shift, scale = np.where(r.multiplier, r.shift, MULTIPLIER_BITS + 1), r.scale
        short = shift.min() > MULTIPLIER_BITS
        if short and (method, rounding) == (kernels.DOUBLE, kernels.HALF_AWAY):
            method = kernels.SHORT_DOUBLE_AWAY
        elif method == kernels.FLOAT32:
            scale = 0.5**shift
            exact = (r.multiplier.astype(np.float32) == r.multiplier).all()
            if short and exact and rounding == kernels.HALF_EVEN:
                method, scale = kernels.SHORT_FLOAT32_EVEN, scale * r.multiplier

        def row(values: Array, dtype: Any) -> Array:
            return np.full((times, self._channels), values, dtype).ravel()

        wraps, limits = r.overflow is Overflow.WRAP, (r.format.qmin, r.format.qmax)
        settings = (
            method,
            rounding,
            wraps,
            r.zero_point,
            *limits,
            r.activation_min,
            r.activation_max,
        )
        return (
            row(self._per_channel[0], np.int32),
            row(r.multiplier, np.int32),
            row(shift, np.int32),
            row(scale, np.float64),
            tuple(map(int, settings)),
        )

    def _empty(self, sums: Array) -> Array:
        return np.empty(sums.shape, self.requantization.format.dtype)

    @unbuffered()
    def _in_numpy(self, sums: Array, result: Flagged) -> None:
        r, rows = self.requantization, sums.size // self._channels
        joined = int(np.gcd(rows, 1 << (_ROW // self._channels).bit_length()))
        width = joined * self._channels
        bias, m, n, scale = (np.tile(p, joined) if p.size > 1 else p for p in self._per_channel)
        sums, codes, overflowed = (array.reshape(-1, width) for array in (sums, *result))
        step = max(1, BLOCK // 4 // width)
        for start in range(0, len(sums), step):
            block = slice(start, start + step)
            acc = sums[block].astype(np.int32) + bias
            scaled = rescale(acc, m, n, r.method, r.rounding, scale)
            codes[block], overflowed[block] = to_codes(scaled, r)
