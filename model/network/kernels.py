"""The model's way through a layer that sums products.

All that does not depend on the input is worked out once, and the input goes through in blocks
that stay in the cache.
"""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..accumulation import accumulate
from ..arrays import BLOCK, Array
from ..differences import StrongPairs
from ..fast import EXACT_IN_FLOAT32, BlockRequantizer, needed_bits, sum_products
from ..formats import INT32, Format
from ..headroom import extreme_sums, width_of
from ..overflow import Flagged
from .compiled import loops
from .compiled_sums import CompiledSums
from .operators import count
from .tape import AtOnce, Tape
from .windows import Window

if TYPE_CHECKING:
    from .ops.mac_layers import MacLayer

_BLOCK_OUTPUTS = 2 * BLOCK
_BLOCK_OPERANDS = 6 * BLOCK
_LARGEST_CODE = 255
CENTRED = np.dtype(np.int16)
"""The type of 8-bit codes from which their zero points have been taken."""


class Weights:
    """(K, channels), less their zero points, and what follows from them alone."""

    def __init__(self, w: Array, zero_point: Array | int) -> None:
        self.centred: Array = np.subtract(w, zero_point, dtype=np.float32, order="C")
        self.negative, self.positive = extreme_sums(self.centred, 0, 1)
        self.totals = self.positive + self.negative
        self.heaviest = int((self.positive - self.negative).max())
        """The largest sum of a channel's magnitudes."""
        self.compiled: dict[object, CompiledSums] = {}
        self.strong_pairs: list[StrongPairs] = []

    def extremes(self, x_low: int, x_high: int) -> Array:
        """The least and the greatest sum of each channel."""
        ends = np.array([[x_low], [x_high]])
        return np.asarray(ends * self.positive + ends[::-1] * self.negative)

    @cached_property
    def stretch(self) -> int:
        """How many terms at a time have a sum that is exact in float32, in any order."""
        depth, heaviest = len(self.centred), self.heaviest
        while _LARGEST_CODE * heaviest > EXACT_IN_FLOAT32:
            depth = (depth + 1) // 2
            starts = np.arange(0, len(self.centred), depth)
            heaviest = np.add.reduceat(np.abs(self.centred), starts, dtype=np.float64).max()
        return depth


class Kernel:
    """A layer, prepared for images of one shape and type."""

    def __init__(self, layer: MacLayer, shape: tuple[int, ...], type: np.dtype[Any]) -> None:
        self.image, self.shape = (1, 1, *shape)[-3:], layer.output_shape(shape)
        """Of one input as an image, and of one output."""
        self._layer, self._w = layer, layer.weights.centred
        self._window: Window = getattr(layer, "window", Window())
        self._groups: int = getattr(layer, "groups", 1)
        self._multiplier: int | None = getattr(layer, "multiplier", None)
        self._bias = np.zeros(layer.channels, np.int64) + layer.bias
        self._format = Format(layer.acc_bits)

        self._type, zero_point = type, int(layer.x_zero_point)
        most = _LARGEST_CODE * layer.weights.heaviest + np.abs(layer.bias, dtype=np.int64).max()
        self._bits_at_any_zero_point = int(most).bit_length() + 1
        bits = self._format.bits
        self._safe = self._bits_at_any_zero_point <= bits or self.safe_bits <= bits
        # Exact sums take the codes as they are, and the bias makes up for their zero point.
        self._offset = (self._bias - zero_point * layer.weights.totals).astype(np.int32)
        bias = self._offset if self._safe else 0
        self._requantizer = layer.output and BlockRequantizer(layer.output, bias=bias)

        self._size = math.prod(self.shape)
        self._y_type = np.dtype(layer.output.format.dtype if layer.output else np.int32)

        exact_taps = not self._multiplier or layer.weights.stretch == layer.depth
        self._pointwise = self._window == Window() and not self._multiplier and self._groups == 1
        self._compilable = exact_taps and self._groups == 1 and not layer.w_varies
        slides = (tuple(map(int, slide)) for slide in self._window)
        self._way = (128 * (type == np.int8), zero_point, *slides)

        self._outputs = rows, columns = self._window.outputs(*self.image[:2])
        reads = layer.depth * (layer.channels if self._multiplier else self._groups)
        fitting = max(1, min(_BLOCK_OUTPUTS // layer.channels, _BLOCK_OPERANDS // reads) // columns)
        # Each block reads all the weights again, which takes some rows to pay for.
        fitting = max(fitting, min(self._w.size // BLOCK, 256) * 16 // columns)
        self._images_at_once, self._rows_at_once = max(1, fitting // rows), fitting

    def for_zero_point(self, layer: MacLayer) -> Kernel | None:
        """This kernel for a `layer` that differs only in x's zero point, if little else changes."""
        if self._requantizer or self._bits_at_any_zero_point > self._format.bits:
            return None
        kernel, zero_point = object.__new__(Kernel), int(layer.x_zero_point)
        vars(kernel).update(
            vars(self), _layer=layer, _way=(self._way[0], zero_point, *self._way[2:])
        )
        kernel._offset = self._offset + (int(self._layer.x_zero_point) - zero_point) * self._totals
        for stale in ("extremes", "safe_bits"):
            vars(kernel).pop(stale, None)
        kernel._ample_bits = self._bits_at_any_zero_point  # which spares finding its `extremes`
        return kernel

    @cached_property
    def _totals(self) -> Array:
        return np.asarray(self._layer.weights.totals, np.int32)

    @cached_property
    def extremes(self) -> Array:
        """Each channel's least and greatest sum of products, and then the same with the bias."""
        limits, zero_point = np.iinfo(self._type), int(self._layer.x_zero_point)
        low, high = max(limits.min, -_LARGEST_CODE), min(limits.max, _LARGEST_CODE)
        sums = self._layer.weights.extremes(low - zero_point, high - zero_point)
        return np.concatenate([sums, sums + self._bias])

    @cached_property
    def safe_bits(self) -> int:
        return width_of(self.extremes)

    @cached_property
    def _ample_bits(self) -> int:
        """No sum needs more."""
        return self.safe_bits

    def __call__(self, images: Array) -> tuple[Array, int, int]:
        """The output's elements, and how many of its codes and accumulators overflowed."""
        fast, acc_overflowed = loops(), 0
        if not self._safe:
            bounded = list(map(self._bounded_sums, self._blocks(images)))
            acc_overflowed = sum(count(block.overflowed) for block in bounded)
            sums: Iterable[Array] = (block.values for block in bounded)
        elif fast and self._compilable:
            return self._in_loops(at_once := AtOnce(), images), at_once.overflowed, 0
        elif self._pointwise:
            sums = self._pointwise_sums(images.reshape(-1, len(self._w)))
        else:
            sums = map(self._exact_sums, self._blocks(images, centre=False))

        y, done, overflowed = np.empty(len(images) * self._size, self._y_type), 0, 0
        for acc in sums:
            block, done = y[done : done + acc.size], done + acc.size
            if self._requantizer and fast:
                constants = self._requantizer.constants
                overflowed += fast.requantize_rows(acc.ravel(), *constants, block, None)
            elif self._requantizer:
                codes, more = self._requantizer.counted(acc, compiled=False)
                block[:], overflowed = codes.ravel(), overflowed + more
            else:
                rows = acc.reshape(-1, len(self._bias)).astype(np.int32, copy=False)
                np.add(rows, self._offset if self._safe else 0, out=block.reshape(rows.shape))
        return y, overflowed, acc_overflowed

    def record(self, tape: Tape, images: Array) -> Array | None:
        """The output's elements."""
        if not (self._safe and self._compilable):
            return None
        if tape.measuring:
            self.measure(tape, images)
        return self._in_loops(tape, images)

    def measure(self, tape: Tape, images: Array) -> None:
        """Have the tape find the bits needed, where no sum can overflow."""
        self.compiled.measure(tape, self._way, images, self._bias.astype(np.int32))

    def _in_loops(self, tape: Tape, images: Array) -> Array:
        y, done = np.empty(len(images) * self._size, self._y_type), 0
        for acc in self.compiled.sums(tape, self._way, images):
            block, done = y[done : done + len(acc)], done + len(acc)
            if self._requantizer:
                tape.count(loops().requantize_rows, acc, *self._requantizer.constants, block, None)
            elif (len(acc), acc.dtype) == (len(y), y.dtype) and not self._offset.any():
                return acc
            else:
                rows = (each.reshape(-1, len(self._offset)) for each in (acc, block))
                tape.do(loops().add_to_rows, self._offset, *rows)
        return y

    def needed_bits(self, images: Array, at_least: int) -> int:
        if at_least >= self._ample_bits:
            return at_least
        if loops() and self._compilable and self._ample_bits <= INT32.bits:
            self.measure(at_once := AtOnce(), images)
            return max(at_least, at_once.bits)
        for windows in self._blocks(images):
            if at_least >= self._ample_bits:
                break
            if self._multiplier:
                sums = self._terms(windows)
                for k in range(1, len(sums)):  # several times as fast as cumsum down axis 0
                    sums[k] += sums[k - 1]
                at_least = max(at_least, width_of(sums))
            else:
                for x, own in self._by_group(windows):
                    at_least = needed_bits(x, self._w[:, own], self._bias[own], at_least)
        return at_least

    def saturates_pairs(self, images: Array) -> bool:
        for windows in self._blocks(images, centre=False):
            for (x, _), pairs in zip(self._by_group(windows), self.strong_pairs, strict=True):
                if pairs and pairs.saturate(x):
                    return True
        return False

    @property
    def strong_pairs(self) -> list[StrongPairs]:
        """Of each group. They are kept with the weights, which copies of the layer share."""
        weights = self._layer.weights
        if not weights.strong_pairs:
            codes = self._layer.w.reshape(self._w.shape)
            weights.strong_pairs = list(map(StrongPairs, np.hsplit(codes, self._groups)))
        return weights.strong_pairs

    def _blocks(self, images: Array, centre: bool = True) -> Iterator[Array]:
        """Float32 windows, less the zero point if `centre`, in the order of the output."""
        zero_point = self._layer.x_zero_point
        for first in range(0, len(images), self._images_at_once):
            some = images[first : first + self._images_at_once]
            if self._multiplier and self._multiplier > 1:
                some = some.repeat(self._multiplier, axis=3)
            padded = self._window.pad(some, zero_point, np.float32)
            if centre:
                padded -= zero_point
            windows = self._window.over(padded)
            for top in range(0, windows.shape[1], self._rows_at_once):
                yield windows[:, top : top + self._rows_at_once]

    def _by_group(self, windows: Array) -> Iterator[tuple[Array, slice]]:
        """For each group, its windows as rows, and its output channels."""
        inputs, outputs = windows.shape[5] // self._groups, len(self._bias) // self._groups
        for group in range(self._groups):
            rows = windows[..., group * inputs : (group + 1) * inputs].reshape(-1, len(self._w))
            yield rows, slice(group * outputs, (group + 1) * outputs)

    def _exact_sums(self, windows: Array) -> Array:
        """The sums of products, without the bias."""
        stretch = self._layer.weights.stretch
        if self._multiplier and stretch < len(self._w):
            return np.asarray(self._terms(windows)[:-1].sum(axis=0, dtype=np.int32))
        if self._multiplier:
            # Each tap works along a whole row of outputs. At stride 1 that needs no copy.
            rows = windows.transpose(0, 1, 3, 4, 2, 5)
            rows = rows.reshape(*windows.shape[:2], *self._row_of_taps.shape)
            return np.asarray(np.einsum("nhijx,ijx->nhx", rows, self._row_of_taps))
        parts = [_product(x, self._w[:, own], stretch) for x, own in self._by_group(windows)]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def _pointwise_sums(self, x: Array) -> Iterator[Array]:
        """With no window to walk, a cast and BLAS are all there is to do."""
        step, stretch = self._rows_at_once * self._outputs[1], self._layer.weights.stretch
        for first in range(0, len(x), step):
            yield _product(x[first : first + step].astype(np.float32), self._w, stretch)

    @cached_property
    def compiled(self) -> CompiledSums:
        """It is kept with the weights, which copies of the layer share."""
        known, shapes = self._layer.weights.compiled, (self._window, self.image, self._multiplier)
        if shapes not in known:
            known[shapes] = CompiledSums(self._w, *shapes)
        return known[shapes]

    def _bounded_sums(self, windows: Array) -> Flagged:
        """The accumulators, bias included, where some may overflow."""
        modes = self._format, self._layer.acc_overflow
        if self._multiplier:
            sums, flags = accumulate(self._terms(windows), *modes)
            return Flagged(sums.astype(np.int32), flags)
        parts = [
            sum_products(x, self._w[:, own], self._bias[own].astype(np.int32), *modes)
            for x, own in self._by_group(windows)
        ]
        return Flagged(*map(np.hstack, zip(*parts, strict=True)))

    @cached_property
    def _taps(self) -> Array:
        return self._w.reshape(self._window.down.taps, self._window.across.taps, -1)

    @cached_property
    def _row_of_taps(self) -> Array:
        return np.tile(self._taps, self._outputs[1])

    def _terms(self, windows: Array) -> Array:
        """All that is added to each accumulator of a depthwise layer, in order along axis 0."""
        products = np.einsum("nhwijc,ijc->ijnhwc", windows, self._taps, order="C")
        terms = np.empty((len(self._w) + 1, *products.shape[2:]), np.int64)
        terms[:-1], terms[-1] = products.reshape(terms[:-1].shape), self._bias
        return terms


def _product(x: Array, w: Array, stretch: int) -> Array:
    if stretch >= len(w):
        return np.asarray(x @ w)
    total = np.zeros((len(x), w.shape[1]), np.int32)
    for k in range(0, len(w), stretch):
        total += (x[:, k : k + stretch] @ w[k : k + stretch]).astype(np.int32)
    return total
