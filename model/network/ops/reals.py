"""The float arithmetic around an integer product whose scales are found as the network runs."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ...fast.calibration import calibrate_rows
from ...formats import Overflow
from ...profiles import Profile
from ...quantization import Quantization, dequantize
from ..compiled import SMALL, flat, shortcut_loops
from ..operators import Call, Composite, Computed, Expansion, Operator, Shortcut
from .elementwise import Quantize, every_code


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

    def shortcut(self, *operands: Array) -> Shortcut | None:
        [x] = operands
        usual = self.profile.name == "onnxruntime" and self.overflow is Overflow.SATURATE
        if not (usual and 0 < x[0].size <= SMALL):
            return None
        quantize = shortcut_loops().quantize_dynamically

        def compute(x: Array) -> Computed | None:
            found = np.empty(len(x), np.float32), np.empty(len(x), np.uint8)
            codes = np.empty(x.shape, np.uint8)
            overflowed = quantize(flat(x), *found, codes.ravel())
            return Computed(codes, overflowed, 0, found) if overflowed >= 0 else None

        return compute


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

    def shortcut(self, *operands: Array) -> Shortcut | None:
        """For dynamic quantization, in which one Sx for each inference is the other operand."""
        sums, *given = operands
        if [x.size for x in given] != [len(sums)] or self.factors[0] is not None:
            return None
        if self.alpha != 1 or not 0 < sums[0].size <= SMALL:
            return None
        no_bias = np.float32(-0.0)  # the one number that changes none to which it is added
        w_scale, bias = (
            np.broadcast_to(self._aligned(np.asarray(f)[None], sums.ndim), sums[:1].shape).flatten()
            for f in (*self.factors, no_bias)[1:3]
        )
        scale_sums = shortcut_loops().scale_sums

        def compute(sums: Array, x_scale: Array) -> Computed:
            y = np.empty(sums.shape, np.float32)
            scale_sums(flat(sums), flat(x_scale), w_scale, bias, y.ravel())
            return Computed(y)

        return compute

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

    def shortcut(self, *operands: Array) -> Shortcut | None:
        [q], scale, zero_point = operands, self.quantization.scale, self.quantization.zero_point
        if q.itemsize > 1 or not 0 < q[0].size <= SMALL or scale.ndim or zero_point.ndim:
            return None
        table = dequantize(every_code(q.dtype), self.quantization)
        return lambda q: Computed(table.take(q))  # a negative code counts from the end
