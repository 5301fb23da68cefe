"""Operators that work element by element. Those on codes become tables of every answer."""

from abc import abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Array
from ...differences import quantize_differences, sentences
from ...errors import InputError
from ...formats import Overflow
from ...jobs import QuantizeJob
from ...overflow import Flagged
from ...profiles import Profile
from ...quantization import Quantization
from ...requantization import Requantization, requantize, rescale
from ..compiled import loops, tape_loops
from ..operators import Computed, Operator, Recorded, count
from ..tape import AtOnce, OffTapeError, Tape


def every_code(type: Any) -> Array:
    """Of int8 or uint8, in the order of their bytes, which index the tables."""
    return np.asarray(np.arange(256, dtype=np.uint8).view(type))


def broadcast_shape(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(a, b)
    except ValueError as error:
        raise InputError(f"shapes {a} and {b} do not broadcast") from error


def same_rank(*operands: Array) -> list[Array]:
    """Ready to broadcast: axes of 1 go in behind the one that counts the inferences."""
    rank = max(x.ndim for x in operands)
    return [x.reshape(len(x), *[1] * (rank - x.ndim), *x.shape[1:]) for x in operands]


@dataclass(frozen=True, eq=False)
class Quantize(Operator):
    """Float32 to codes, which the hardware's quantizer can do."""

    quantization: Quantization
    profile: Profile
    overflow: Overflow = Overflow.SATURATE

    def job(self, x: Array) -> QuantizeJob:
        return QuantizeJob(x, self.quantization, self.profile, self.overflow)

    def compute(self, *operands: Array) -> Computed:
        [x] = operands
        if not x.size:
            return Computed(np.empty(x.shape, self.quantization.format.dtype))
        with suppress(OffTapeError):
            if loops() and (codes := self.record(at_once := AtOnce(), x)):
                return Computed(codes[0], at_once.overflowed)
        result = self.job(x).compute()
        return Computed(result.y, count(result.overflowed))

    def record(self, tape: Tape, *operands: Array) -> Recorded:
        [x], q = operands, self.quantization
        if not (self._has_loop and x.dtype == np.float32):
            return None
        constants = q.scale.flatten(), q.zero_point.astype(np.float32).reshape(-1), q.format.qmin
        reals = tape.in_order(x).reshape(q.scale.size, -1)
        codes = np.empty(reals.shape, np.uint8)
        tape.count(tape_loops().quantize_numbers, reals, *constants, codes)
        return [codes.view(q.format.dtype).reshape(x.shape)]

    @property
    def _has_loop(self) -> bool:
        """ONNX Runtime's way has one, for a scale for the tensor or for each inference."""
        q, usual = self.quantization, self.profile.name == "onnxruntime"
        by_row = q.scale.shape == q.zero_point.shape and (q.axis == 0 or not q.scale.ndim)
        return usual and by_row and q.format.bits == 8 and self.overflow is Overflow.SATURATE

    def differences(self, *operands: Array) -> list[str]:
        [x] = operands
        return sentences(quantize_differences(x, self.quantization, self.profile))


@dataclass(frozen=True, eq=False)
class Lookup(Operator):
    """Any function of one code. The tables are in the order of `every_code`."""

    values: Array
    overflowed: Array | None = None

    def compute(self, *operands: Array) -> Computed:
        [x] = operands
        return _look_up(self.values, self.overflowed, x.view(np.uint8).astype(np.intp))


@dataclass(frozen=True, eq=False)
class Pairwise(Operator):
    """A function of two codes, whose tensors broadcast."""

    _tables: dict[Any, Flagged] = field(default_factory=dict, init=False, repr=False)

    @abstractmethod
    def formula(self, a: Array, b: Array) -> Flagged:
        """For int32 codes that broadcast."""

    def prepare(self, *operands: Array) -> None:
        self._table(*(x.dtype for x in operands))

    def compute(self, *operands: Array) -> Computed:
        a, b = operands
        if loops() and (y := self.record(at_once := AtOnce(), a, b)):
            return Computed(y[0], at_once.overflowed)
        values, overflowed = self._table(a.dtype, b.dtype)
        a, b = same_rank(a, b)
        row = a.view(np.uint8).astype(np.uint16)
        row <<= 8
        return _look_up(values, overflowed, (row | b.view(np.uint8)).astype(np.intp))

    def record(self, tape: Tape, *operands: Array) -> Recorded:
        a, b = operands
        values, overflowed = self._table(a.dtype, b.dtype)
        if a.shape != b.shape or values.itemsize > 1:
            return None
        y = np.empty(a.shape, values.dtype)
        bytes_ = (tape.flat(x).view(np.uint8) for x in (a, b, values, overflowed, y))
        tape.count(loops().look_up_pairs, *bytes_)
        return [y]

    def _table(self, *types: Any) -> Flagged:
        if types not in self._tables:
            every_a, every_b = (every_code(type).astype(np.int32) for type in types)
            self._tables[types] = self.formula(every_a[:, None], every_b)
        return self._tables[types]


class Aligned(NamedTuple):
    """How an operand of `Add` comes to the common scale."""

    zero_point: int
    multiplier: int
    shift: int


@dataclass(frozen=True, eq=False)
class Add(Pairwise):
    """Each operand is centred, given `spare_bits` and scaled; `output` scales their sum.

    The operands are scaled by the method and rounding of `output`.
    """

    a: Aligned
    b: Aligned
    output: Requantization
    subtract: bool = False
    spare_bits: int = 20

    def formula(self, a: Array, b: Array) -> Flagged:
        def aligned(codes: Array, way: Aligned) -> Array:
            spread = (codes - way.zero_point) << self.spare_bits
            m, n = np.array(way.multiplier), np.array(way.shift)
            return rescale(spread, m, n, self.output.method, self.output.rounding)

        a, b = aligned(a, self.a), aligned(b, self.b)
        return requantize(a - b if self.subtract else a + b, self.output)


@dataclass(frozen=True, eq=False)
class Multiply(Pairwise):
    a_zero_point: int
    b_zero_point: int
    output: Requantization

    def formula(self, a: Array, b: Array) -> Flagged:
        return requantize((a - self.a_zero_point) * (b - self.b_zero_point), self.output)


@dataclass(frozen=True, eq=False)
class Extreme(Operator):
    """The larger or the smaller of two codes as they are, whatever their scales."""

    larger: bool

    def compute(self, *operands: Array) -> Computed:
        return Computed((np.maximum if self.larger else np.minimum)(*same_rank(*operands)))


def _look_up(values: Array, overflowed: Array | None, index: Array) -> Computed:
    return Computed(values.take(index), 0 if overflowed is None else count(overflowed.take(index)))
