"""The layers that run on the array: sums of products, with a bias and an output stage.

Each adds its terms in the order of its weights, and the bias last. `lowering` turns the same
layers into jobs for the hardware.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from ...arrays import Array, require_size
from ...differences import adds_in_pairs, c_overflows, requantize_differences, sentences
from ...errors import InputError
from ...formats import MULTIPLIER_BITS, Overflow
from ...headroom import width_of
from ...profiles import Profile
from ...requantization import Requantization
from ..kernels import Kernel, Weights
from ..operators import Computed, Operator, Recorded
from ..tape import Tape
from ..windows import Window

_FEW_MACS = 1 << 19


@dataclass(frozen=True, eq=False, kw_only=True)
class MacLayer(Operator):
    """The fields are those of a `MatmulJob`. The last axis of `w` is the output's channels."""

    w: Array
    x_zero_point: int = 0
    w_zero_point: Array | int = 0
    bias: Array | int = 0
    output: Requantization | None = None
    """None gives the int32 accumulators."""
    acc_bits: int = 32
    acc_overflow: Overflow = Overflow.SATURATE
    w_varies: bool = False
    """Whether another input could bring other weights. Only `safe_bits` asks."""
    x_zero_point_varies: bool = False
    _kernels: dict[Any, Kernel] = field(default_factory=dict, init=False, repr=False)
    _safe_bits: dict[Any, int] = field(default_factory=dict, init=False, repr=False)
    """By x's type. The copies that `for_input` makes share it."""

    _axes: ClassVar[int] = 1
    """How many of the last axes one application of the weights takes."""

    @cached_property
    def channels(self) -> int:
        return int(self.w.shape[-1])

    @cached_property
    def depth(self) -> int:
        """The products in each sum."""
        return self.w.size // self.channels

    @cached_property
    def weights(self) -> Weights:
        return Weights(self.w.reshape(self.depth, self.channels), self.w_zero_point)

    def changed(self, **fields: Any) -> Self:
        """A copy with other `fields` around the same weights, which are not prepared again."""
        copy = replace(self, **fields)
        vars(copy)["weights"] = self.weights
        return copy

    def for_input(self, x: Array, zero_point: int) -> Self:
        """A copy for codes `x` that come with their own zero point. It is quick to make."""
        kernel, copy = self._kernel(x)[0], object.__new__(type(self))
        vars(copy).update(vars(self), x_zero_point=zero_point, _kernels={})
        if moved := kernel.for_zero_point(copy):
            copy._kernels[x.shape[-self._axes :], x.dtype] = moved
        return copy

    @abstractmethod
    def output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """For an input of `shape`, which it refuses if it does not suit."""

    def macs(self, shape: tuple[int, ...]) -> int:
        return math.prod(self.output_shape(shape)) * self.depth

    def compute(self, *operands: Array) -> Computed:
        [x] = operands
        kernel, images = self._kernel(x)
        y, overflowed, acc_overflowed = kernel(images)
        shape = x.shape[: -self._axes] + kernel.shape
        return Computed(y.reshape(shape), overflowed, acc_overflowed)

    def record(self, tape: Tape, *operands: Array) -> Recorded:
        [x] = operands
        kernel, images = self._kernel(tape.in_order(x))
        y = None if self._scales_up else kernel.record(tape, images)
        return None if y is None else [y.reshape(self.output_shape(x.shape))]

    def prepare(self, *operands: Array) -> None:
        self._kernel(*operands)

    def differences(self, *operands: Array) -> list[str]:
        [x], stage = operands, self.output
        if self._scales_up and stage and c_overflows(self._kernel(x)[0].extremes, stage).any():
            acc = self.changed(output=None).compute(x).values
            return sentences(requantize_differences(acc, stage, stage.profile))
        return []

    @cached_property
    def _scales_up(self) -> bool:
        return scales_up(self.output)

    def needed_bits(self, x: Array, at_least: int = 1) -> int:
        """The narrowest accumulator in which no addition overflows on this input."""
        kernel, images = self._kernel(x)
        return kernel.needed_bits(images, at_least)

    def may_saturate_pairs(self, x: Array, profile: Profile) -> bool:
        """Whether any input like `x` could make the runtime's sum of two products saturate."""
        if isinstance(self, Depthwise) or not adds_in_pairs(x, self.w, profile):
            return False
        return self.w_varies or any(self._kernel(x)[0].strong_pairs)

    def saturates_pairs(self, x: Array) -> bool:
        kernel, images = self._kernel(x)
        return kernel.saturates_pairs(images)

    def safe_bits(self, x: Array) -> int:
        """The narrowest accumulator in which no input of this type could overflow."""
        if not (self.w_varies or self.x_zero_point_varies):
            return self._kernel(x)[0].safe_bits
        if x.dtype not in self._safe_bits:
            self._safe_bits[x.dtype] = self._safe_bits_whatever_varies(x.dtype)
        return self._safe_bits[x.dtype]

    def _safe_bits_whatever_varies(self, x_type: np.dtype[Any]) -> int:
        low, high = np.iinfo(x_type).min, np.iinfo(x_type).max
        zero_points = (low, high) if self.x_zero_point_varies else (int(self.x_zero_point),)
        spans = [(low - zero_point, high - zero_point) for zero_point in zero_points]
        if self.w_varies:
            ends = np.array([[np.iinfo(self.w.dtype).min], [np.iinfo(self.w.dtype).max]])
            sums = np.multiply.outer(np.ravel(spans), ends - self.w_zero_point) * self.depth
        else:
            sums = np.array([self.weights.extremes(*span) for span in spans])
        return max(width_of(sums), width_of(sums + self.bias))

    def _kernel(self, x: Array) -> tuple[Kernel, Array]:
        key = x.shape[-self._axes :], x.dtype
        if (kernel := self._kernels.get(key)) is None:
            require_size("its output", math.prod(self.output_shape(x.shape)[1:]))
            kernel = self._kernels[key] = Kernel(self, *key)
        return kernel, x.reshape(-1, *kernel.image)


@dataclass(frozen=True, eq=False, kw_only=True)
class MatMul(MacLayer):
    """(..., K) times `w`, which is (K, N)."""

    def output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        if shape[-1:] != (self.depth,):
            raise InputError(f"rows of {shape[-1]} do not suit weights of shape {self.w.shape}")
        return (*shape[:-1], self.channels)

    def lend(self, tape: Tape, x: Array) -> tuple[Array, Array, int] | None:
        """The packed weights, for another loop to multiply `x` by, if no sum can overflow."""
        kernel, images = self._kernel(x)
        if kernel.safe_bits > self.acc_bits:
            return None
        if tape.measuring:
            kernel.measure(tape, images)
        return kernel.compiled.packed


@dataclass(frozen=True, eq=False, kw_only=True)
class SlidingLayer(MacLayer):
    """On (..., rows, columns, channels). Padding holds the zero point."""

    window: Window
    _axes = 3

    @property
    @abstractmethod
    def inputs(self) -> int:
        """The input's channels."""

    def output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        *batch, height, width, channels = shape
        if channels != self.inputs:
            raise InputError(f"its weights do not suit {channels} input channels")
        self.window.require_fit(height, width, channels)
        return (*batch, *self.window.outputs(height, width), self.channels)


@dataclass(frozen=True, eq=False, kw_only=True)
class Convolution(SlidingLayer):
    """`w` is (tap rows, tap columns, input channels of a group, output channels)."""

    groups: int = 1

    @property
    def inputs(self) -> int:
        return int(self.w.shape[2]) * self.groups

    def record(self, tape: Tape, *operands: Array) -> Recorded:
        """A small layer is quicker as one group, in which the other groups' inputs weigh 0."""
        if self.groups == 1 or self.macs(operands[0].shape) * self.groups > _FEW_MACS:
            return super().record(tape, *operands)
        input_group, output_group = (
            np.arange(size) * self.groups // size for size in (self.inputs, self.channels)
        )
        zero = np.asarray(self.w_zero_point, self.w.dtype)
        w = np.where(input_group[:, None] == output_group, np.tile(self.w, (self.groups, 1)), zero)
        return replace(self, w=w, groups=1).record(tape, *operands)


@dataclass(frozen=True, eq=False, kw_only=True)
class Depthwise(SlidingLayer):
    """`w` is (tap rows, tap columns, channels). Output `c * multiplier + j` reads input `c`."""

    multiplier: int = 1

    @property
    def inputs(self) -> int:
        return self.channels // self.multiplier


def scales_up(output: Requantization | None) -> bool:
    """Only then can a runtime overflow where qmac saturates."""
    return bool(output and output.shift.min() < MULTIPLIER_BITS)


def convolution(w: Array, window: Window, groups: int = 1, **fields: Any) -> SlidingLayer:
    """A `Convolution`, or a `Depthwise` if each of several groups is one input channel."""
    if groups < 1 or w.shape[3] % groups:
        raise InputError(f"{w.shape[3]} output channels do not divide into {groups} groups")
    if groups > 1 and w.shape[2] == 1:
        return Depthwise(w=w[:, :, 0], window=window, multiplier=w.shape[3] // groups, **fields)
    return Convolution(w=w, window=window, groups=groups, **fields)
