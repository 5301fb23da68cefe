"""The float arithmetic around an integer product whose scales are found as the network runs."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ...fast.calibration import calibrate_rows
from ...formats import Overflow
from ...profiles import Profile
from ...quantization import Quantization, dequantize
from ..operators import Call, Composite, Computed, Expansion, Operator
from .elementwise import Quantize


@dataclass(frozen=True, eq=False)
class DynamicQuantize(Composite):
    """Reals to uint8 codes, on a scale that each inference takes from its own range.

    The outputs are the codes, the scale and the zero point.
    """

    profile: Profile
    overflow: Overflow

    def expand(self, *operands: Array) -> Expansion:
        [x] = operands
        found = calibrate_rows(x, "its input")
        return Expansion([Call(_Calibrated(found, self.profile, self.overflow), (x,))])


class _Calibrated(Quantize):
    def compute(self, *operands: Array) -> Computed:
        found = self.quantization.scale.reshape(-1), self.quantization.zero_point.reshape(-1)
        codes, overflowed, *_ = super().compute(*operands)
        return Computed(codes, overflowed, others=found)

    def differences(self, *operands: Array) -> list[str]:
        return []  # its reals are finite, and its scale covers them


@dataclass(frozen=True, eq=False)
class ScaleSums(Operator):
    """`f32(sums) (alpha Sx Sw) + bias`, rounded to float32 after each step."""

    factors: tuple[Array | None, ...]
    """Sx, Sw and perhaps the bias. One that is None comes as an operand, after the sums."""
    alpha: float = 1.0
    channels_first: bool = False
    """Whether a vector goes along the axis after the batch, and not along the last."""

    def compute(self, *operands: Array) -> Computed:
        sums, given = operands[0], iter(operands[1:])
        x_scale, w_scale, *bias = [
            self._aligned(next(given) if factor is None else factor[None], sums.ndim)
            for factor in self.factors
        ]
        y = sums.astype(np.float32)
        try:
            with np.errstate(all="ignore"):
                y *= self.alpha * x_scale * w_scale
                if bias:
                    y += bias[0]
        except ValueError as error:
            raise InputError(f"its scales or bias do not suit shape {sums.shape[1:]}") from error
        return Computed(y)

    def _aligned(self, factor: Array, rank: int) -> Array:
        if self.channels_first:
            return factor.reshape(len(factor), 1, -1, *[1] * (rank - 3))
        return factor.reshape(len(factor), *[1] * (rank - factor.ndim), *factor.shape[1:])


@dataclass(frozen=True, eq=False)
class Dequantize(Operator):
    """`S (q - Z)`, by tensor or by channel."""

    quantization: Quantization

    def compute(self, *operands: Array) -> Computed:
        [q] = operands
        return Computed(dequantize(q, self.quantization))
