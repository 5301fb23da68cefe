"""Layers that are other operators in disguise, or that are settled only at run time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ...formats import Format, Overflow
from ...requantization import Requantization
from ..operators import Call, Composite, Expansion, Operator, Recorded, expand, joined
from ..tape import Tape
from ..windows import Slide, Window, as_images
from .elementwise import same_rank
from .mac_layers import Convolution, MatMul, scales_up
from .stacked import LARGEST_PRODUCT, StackedProduct


@dataclass(frozen=True, eq=False)
class Late(Composite):
    """An operator whose constants come from the operands, anew for each inference.

    `bind` takes the tensors of one inference, and gives the operator and its operands. None of
    these has the axis that counts inferences.
    """

    bind: Callable[..., tuple[Operator | Composite, Sequence[Array]]]

    def expand(self, *operands: Array) -> Expansion:
        bound = (self.bind(*(x[i, ...] for x in operands)) for i in range(len(operands[0])))
        parts = [expand(operator, [x[None] for x in own]) for operator, own in bound]
        return joined(parts, np.concatenate)


@dataclass(frozen=True, eq=False)
class ChannelsFirst(Composite):
    """A window's operator on (batch, channels, rows, columns), or on (batch, channels, columns)."""

    operator: Operator | Composite

    def expand(self, *operands: Array) -> Expansion:
        [x] = operands
        one_row = x.ndim == 4
        inner = expand(self.operator, [np.moveaxis(x[:, :, :, None] if one_row else x, 2, -1)])

        def assemble(arrays: list[Array]) -> Array:
            y = np.moveaxis(inner.assemble(arrays), -1, 2)
            return y[:, :, :, 0] if one_row else y

        return Expansion(inner.calls, assemble)


@dataclass(frozen=True, eq=False)
class Reshaped(Composite):
    """An operator that sees its operand in the shape `operand`, and whose output gets `shape`."""

    operator: Operator | Composite
    operand: tuple[int, ...]
    shape: tuple[int, ...]

    def expand(self, *operands: Array) -> Expansion:
        [x] = operands
        inner = expand(self.operator, [x.reshape(len(x), *self.operand)])
        return Expansion(inner.calls, lambda y: inner.assemble(y).reshape(len(x), *self.shape))


@dataclass(frozen=True, eq=False)
class BatchMatMul(Composite):
    """(..., M, K) times (..., K, N). The axes in front broadcast, and either may be transposed."""

    x_zero_point: int = 0
    w_zero_point: Array | int = 0
    output: Requantization | None = None
    acc_bits: int = 32
    acc_overflow: Overflow = Overflow.SATURATE
    transpose_x: bool = False
    transpose_w: bool = False
    constant_w: bool = False
    x_zero_point_varies: bool = False

    def expand(self, *operands: Array) -> Expansion:
        x, w = self._aligned(*operands)
        batch = np.broadcast_shapes(x.shape[:-2], w.shape[:-2])
        x, w = (np.broadcast_to(a, (*batch, *a.shape[-2:])) for a in (x, w))
        calls = [Call(self.by(w[at]), (x[at][None],)) for at in np.ndindex(batch)]
        return Expansion(calls, lambda y: np.concatenate(y).reshape(*batch, *y[0].shape[1:]))

    def merged(self, *operands: Array) -> Expansion | None:
        x, w = self._aligned(*operands)
        if scales_up(self.output) or LARGEST_PRODUCT * x.shape[-1] > Format(self.acc_bits).qmax:
            return None
        return Expansion([Call(self._stacked, (x, w[:1] if self.constant_w else w))])

    def record(self, tape: Tape, *operands: Array) -> Recorded:
        merged = self.merged(*operands)
        return merged and self._stacked.record(tape, *merged.calls[0].operands)

    @cached_property
    def _stacked(self) -> StackedProduct:
        return StackedProduct(self.x_zero_point, self.w_zero_point, self.output)

    def _aligned(self, x: Array, w: Array) -> tuple[Array, Array]:
        """Views of one rank, with the matrices as they are multiplied."""
        if min(x.ndim, w.ndim) < 3:
            raise InputError(f"shapes {x.shape[1:]} and {w.shape[1:]} are not both matrices")
        x, w = same_rank(x.mT if self.transpose_x else x, w.mT if self.transpose_w else w)
        fits = all(m == n or 1 in (m, n) for m, n in zip(x.shape[:-2], w.shape, strict=False))
        if not fits or x.shape[-1] != w.shape[-2]:
            raise InputError(f"shapes {x.shape[1:]} and {w.shape[1:]} do not multiply")
        return x, w

    def by(self, w: Array) -> MatMul:
        """The product with one matrix, which is (K, N)."""
        return MatMul(
            w=w,
            x_zero_point=self.x_zero_point,
            w_zero_point=self.w_zero_point,
            output=self.output,
            acc_bits=self.acc_bits,
            acc_overflow=self.acc_overflow,
            w_varies=not self.constant_w,
            x_zero_point_varies=self.x_zero_point_varies,
        )


@dataclass(frozen=True, eq=False)
class TransposedConvolution(Composite):
    """Each input cell adds its window of products to the output, `stride` cells from the last.

    The outputs in one phase of the stride all use the same taps. So each phase is an ordinary
    convolution, and no product is wasted on the gaps between inputs.
    """

    layer: Convolution
    """The weights and arithmetic. Its window's `before` is cut from the front of the output."""
    size: tuple[int, int]
    """The output's rows and columns."""

    def expand(self, *operands: Array) -> Expansion:
        [x] = operands
        images, (down, across) = as_images(x), self.layer.window
        w = np.full(np.add(self.layer.w.shape, [1, 1, 0, 0]), 0, self.layer.w.dtype)
        w[...], w[:-1, :-1] = self.layer.w_zero_point, self.layer.w  # tap -1 adds nothing
        calls, places = [], []
        for row, column in product(
            _phases(down, images.shape[1], self.size[0]),
            _phases(across, images.shape[2], self.size[1]),
        ):
            taps, window = w[row.taps][:, column.taps], Window(row.slide, column.slide)
            phase = replace(self.layer, w=taps, window=window)
            calls.append(Call(phase, (images[:, row.inputs, column.inputs],)))
            places.append((slice(None), row.outputs, column.outputs))

        def assemble(parts: list[Array]) -> Array:
            y = np.empty((len(images), *self.size, self.layer.channels), parts[0].dtype)
            for place, part in zip(places, parts, strict=True):
                y[place] = part
            return y.reshape(*x.shape[:-3], *y.shape[1:])

        return Expansion(calls, assemble)


@dataclass(frozen=True)
class _Phase:
    outputs: slice
    inputs: slice
    taps: list[int]
    slide: Slide


def _phases(slide: Slide, inputs: int, outputs: int) -> list[_Phase]:
    """Along one axis, where output `o` gets input `i` by tap `o + before - i * stride`."""
    phases = []
    for first in range(min(slide.stride, outputs)):
        newest, tap = divmod(first + slide.before, slide.stride)
        taps = list(range(tap, slide.taps, slide.stride))[::-1]
        count = len(range(first, outputs, slide.stride))
        start, stop = newest + 1 - len(taps), newest + count
        if not taps or start >= inputs:
            taps, start, stop = [-1], 0, count
        padded = Slide(len(taps), before=max(0, -start), after=max(0, stop - inputs))
        places = slice(first, None, slide.stride)
        phases.append(_Phase(places, slice(max(0, start), stop), taps, padded))
    return phases
