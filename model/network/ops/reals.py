"""The float arithmetic around an integer product whose scales are found as the network runs."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ...fast.calibration import calibrate_rows
from ...formats import Overflow
from ...profiles import Profile
from ...quantization import Quantization, dequantize
from ..compiled import tape_loops
from ..operators import Call, Composite, Computed, Expansion, Operator, Recorded
from ..tape import Tape
from .elementwise import Quantize, every_code

_SHORTEST_ROW = 64  # for a loop along it to run in vectors


@dataclass(frozen=True, eq=False)
class DynamicQuantize(Composite):
    """Reals to uint8 codes, on a scale that each inference takes from its own range.

    The outputs are the codes, the scale and the zero point.
    """

    profile: Profile
    overflow: Overflow

    def expand(self, *operands: Array) -> Expansion:
        [x] = operands
        found = calibrate_rows(x if x.size else np.zeros((len(x), 1), x.dtype), "its input")
        return Expansion([Call(_Calibrated(found, self.profile, self.overflow), (x,))])

    @property
    def has_loop(self) -> bool:
        return self.profile.name == "onnxruntime" and self.overflow is Overflow.SATURATE

    def record(self, tape: Tape, *operands: Array) -> Recorded:
        [x] = operands
        if not self.has_loop:
            return None
        rows = tape.in_order(x).reshape(len(x), -1)
        found = np.empty(len(x), np.float32), np.empty(len(x), np.uint8)
        codes = np.empty(rows.shape, np.uint8)
        tape.count(tape_loops().quantize_dynamically, rows, *found, codes)
        return [codes.reshape(x.shape), *found]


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

    def record(self, tape: Tape, *operands: Array) -> Recorded:
        """For one Sx in each inference, with Sw and the bias as constants."""
        sums, *given = operands
        x_scale = self.factors[0]
        if given and (x_scale is not None or [x.size for x in given] != [len(sums)]):
            return None
        if self.alpha != 1 or (x_scale is not None and x_scale.size > 1):
            return None
        x_scale = tape.flat(*given) if x_scale is None else x_scale.flatten()
        y, rows = np.empty(sums.shape, np.float32), self.rows(sums.shape[1:])
        tape.do(tape_loops().scale_sums, tape.flat(sums), x_scale, rows, y.ravel())
        return [y]

    def rows(self, shape: tuple[int, ...]) -> Array:
        """Sw and the bias, as they repeat along sums of this shape."""
        no_bias = np.float32(-0.0)  # the one number that changes none to which it is added
        both = [
            self._aligned(np.asarray(factor)[None], 1 + len(shape))
            for factor in (*self.factors, no_bias)[1:3]
        ]
        by_column = shape[-1:] >= (_SHORTEST_ROW,) and all(f.size == f.shape[-1] for f in both)
        rows = np.empty((2, *(shape[-1:] if by_column else shape)), np.float32)
        rows[:1], rows[1:] = (f.ravel() for f in both) if by_column else both
        return rows.reshape(2, -1)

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

    def record(self, tape: Tape, *operands: Array) -> Recorded:
        [q], scale, zero_point = operands, self.quantization.scale, self.quantization.zero_point
        if q.itemsize > 1 or scale.ndim or zero_point.ndim:
            return None
        table = dequantize(every_code(q.dtype), self.quantization)
        y = np.empty(q.shape, table.dtype)
        tape.do(tape_loops().look_up, table, tape.flat(q).view(np.uint8), y.ravel())
        return [y]
