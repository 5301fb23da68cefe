"""ONNX's convolutions and matrix products, laid out as qmac's MAC layers take them."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ....arrays import Array, require_size, scalar
from ....errors import InputError
from ...compiled import tape_loops
from ...kernels import CENTRED
from ...operators import Call, Composite, Expansion, Recorded, joined
from ...ops.composites import BatchMatMul
from ...ops.mac_layers import MacLayer, MatMul, SlidingLayer, convolution
from ...tape import Tape
from ...windows import Slide, Window

_AUTO_PADS = (b"NOTSET", b"VALID", b"SAME_UPPER", b"SAME_LOWER")


def _one_call(layer: MacLayer, x: Array, zero_point: int | None) -> Expansion:
    """A batch may be empty, as when a detector finds no box. That takes no call."""
    if x.size:
        return Expansion(
            [Call(layer if zero_point is None else layer.for_input(x, zero_point), (x,))]
        )
    y = np.zeros(layer.output_shape(x.shape), layer.output.format.dtype if layer.output else "i4")
    return Expansion([], lambda _: y)


class IntegerProduct(Composite):
    def expand(self, *operands: Array) -> Expansion:
        return self.calls(operands, None)

    @abstractmethod
    def calls(self, operands: Sequence[Array], zero_point: int | None) -> Expansion:
        """`zero_point` is x's, if it comes with x and is no constant."""


@dataclass(frozen=True, eq=False)
class Dynamic(Composite):
    """A product whose last operand is x's zero point, which each inference has for itself."""

    product: IntegerProduct

    def expand(self, *operands: Array) -> Expansion:
        *factors, zero_points = operands
        parts = [
            self.product.calls([x[i : i + 1] for x in factors], scalar("x_zero_point", zero_point))
            for i, zero_point in enumerate(zero_points)
        ]
        return parts[0] if len(parts) == 1 else joined(parts, np.concatenate)

    def merged(self, *operands: Array) -> Expansion | None:
        x, *w, zero_points = operands
        if not x.size or zero_points.size != len(x):
            return None
        centred = np.subtract(x, zero_points.reshape(-1, *[1] * (x.ndim - 1)), dtype=CENTRED)
        return self.product.merged(centred, *w) if w else self.product.expand(centred)

    def multiplications(self, *operands: Array) -> Iterator[Call]:
        """The zero point is among the codes only as a convolution's padding."""
        *factors, zero_points = operands
        if not isinstance(self.product, Conv):
            yield from self.product.calls(factors, None).calls
            return
        for zero_point in np.unique(zero_points).tolist():
            alike = factors[0][zero_points.ravel() == zero_point]
            yield from self.product.calls([alike], zero_point).calls

    def record(self, tape: Tape, *operands: Array) -> Recorded:
        x, *w, zero_points = operands
        codes = tape.in_order(x).reshape(len(x), -1)
        centred = np.empty(codes.shape, CENTRED)
        tape.do(tape_loops().centre, codes, tape.flat(zero_points), centred)
        return self.product.record(tape, centred.reshape(x.shape), *w)


@dataclass(frozen=True, eq=False)
class Conv(IntegerProduct):
    """On (batch, channels, ...), with one to three axes of space.

    The layer slides over the last two. The taps along a third lie side by side as more channels.
    """

    layer: SlidingLayer
    slides: tuple[Slide, ...]
    groups: int
    auto_pad: bytes
    channels_last: bool
    _by_window: dict[Window, SlidingLayer] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, w: Array, attributes: dict[str, Any], **fields: Any) -> Self:
        """`w` is (output channels, input channels of a group, taps...)."""
        axes, groups = w.ndim - 2, attributes.get("group", 1)
        if not 1 <= axes <= 3:
            raise InputError(f"weights of shape {w.shape} are not for 1, 2 or 3 dimensions")
        auto_pad = attributes.get("auto_pad", b"NOTSET") or b"NOTSET"
        if auto_pad not in _AUTO_PADS or not isinstance(groups, int):
            raise InputError(f"its auto_pad {auto_pad!r} or its group {groups!r} has no meaning")

        def sizes(name: str, count: int, least: int) -> list[int]:
            given = attributes.get(name) or [least] * count
            whole = isinstance(given, list) and all(isinstance(n, int) for n in given)
            if not whole or len(given) != count or min(given) < least:
                raise InputError(f"its {name} must be {count} integers from {least}, not {given}")
            return given

        strides, dilations = sizes("strides", axes, 1), sizes("dilations", axes, 1)
        pads = sizes("pads", 2 * axes, 0) if auto_pad == b"NOTSET" else [0] * 2 * axes
        slides = tuple(
            map(Slide, w.shape[2:], strides, dilations, pads[:axes], pads[axes:], strict=True)
        )
        in_3d = w.reshape(*w.shape[:2], *[1] * (3 - axes), *w.shape[2:])
        taps = in_3d.transpose(3, 4, 2, 1, 0).reshape(*in_3d.shape[3:], -1, len(w))
        layer = convolution(taps, Window(*(Slide(), *slides)[-2:]), groups, **fields)
        return cls(layer, slides, groups, auto_pad, bool(attributes.get("channels_last")))

    def calls(self, operands: Sequence[Array], zero_point: int | None) -> Expansion:
        [x] = operands
        if x.ndim != len(self.slides) + 3:
            raise InputError(f"shape {x.shape[1:]} is no batch of {len(self.slides)}-D images")
        x = x if self.channels_last else np.moveaxis(x, 2, -1)
        slides, layer = self.slides, self.layer
        if self.auto_pad.startswith(b"SAME"):
            skipped, slides = zip(*map(self._same, slides, x.shape[2:-1], strict=True), strict=True)
            x = x[:, :, *(slice(cells, None) for cells in skipped)]
        if (window := Window(*(Slide(), *slides)[-2:])) != layer.window:
            if window not in self._by_window:
                self._by_window[window] = layer.changed(window=window)
            layer = self._by_window[window]
        if len(slides) == 3:
            x = self._depth_as_channels(
                x, slides[0], layer.x_zero_point if zero_point is None else zero_point
            )

        inner = _one_call(layer, x[:, :, None] if len(slides) == 1 else x, zero_point)

        def assemble(arrays: list[Array]) -> Array:
            y = inner.assemble(arrays)[:, :, 0] if len(slides) == 1 else inner.assemble(arrays)
            return y if self.channels_last else np.moveaxis(y, -1, 2)

        return Expansion(inner.calls, assemble)

    def record(self, tape: Tape, *operands: Array) -> Recorded:
        """For one or two axes of space, where the layer's operand and output are only views."""
        if len(self.slides) == 3:
            return None
        [(layer, images)], assemble = self.expand(*operands)
        y = layer.record(tape, *images)
        return y and [assemble([*y])]

    def _same(self, slide: Slide, size: int) -> tuple[int, Slide]:
        """The cells to skip at the front, and the padding that gives an output for each stride.

        A stride longer than the window can need less than none. ONNX Runtime then skips cells.
        """
        needed = (size - 1) // slide.stride * slide.stride + slide.span - size
        before = int((needed + (needed < 0) + (self.auto_pad == b"SAME_LOWER")) / 2)
        return max(0, -before), slide._replace(before=max(0, before), after=max(0, needed - before))

    def _depth_as_channels(self, x: Array, deep: Slide, zero_point: int) -> Array:
        """(inference, image, depth, row, column, channel) with a plane for each output depth."""
        depth, channels = x.shape[2], x.shape[-1]
        if channels * deep.taps != self.layer.inputs or deep.outputs(depth) < 1:
            raise InputError(f"its weights do not suit {channels} channels of depth {depth}")
        require_size("its padded input", x[0].size // depth * deep.padded(depth) * deep.taps)
        pads = [(deep.before, deep.after) if axis == 2 else (0, 0) for axis in range(x.ndim)]
        padded = np.pad(x, pads, constant_values=zero_point)
        starts = np.arange(deep.outputs(depth))[:, None] * deep.stride
        planes = padded[:, :, starts + np.arange(deep.taps) * deep.dilation]
        by_group = np.moveaxis(planes.reshape(*planes.shape[:-1], self.groups, -1), 3, -2)
        return by_group.reshape(*by_group.shape[:-3], -1)


@dataclass(frozen=True, eq=False)
class ByMatrix(IntegerProduct):
    """Rows times one matrix of weights, as in most products of MatMul and all of Gemm."""

    layers: Sequence[MatMul]
    """One for all rows, or one for each if the bias differs from row to row."""
    transpose_x: bool = False

    @classmethod
    def gemm(
        cls, w: Array, attributes: dict[str, Any], bias: Array | int = 0, **fields: Any
    ) -> Self:
        if w.ndim != 2:
            raise InputError(f"its weights must be a matrix, not shape {w.shape}")
        layer, rows = (
            MatMul(w=w.T if attributes.get("transB") else w, **fields),
            np.atleast_2d(bias),
        )
        if rows.ndim > 2 or rows.shape[1] not in (1, layer.channels) or not rows.size:
            raise InputError(f"a bias of shape {np.shape(bias)} does not suit its output")
        layers = [layer.changed(bias=np.broadcast_to(row, layer.channels)) for row in rows]
        return cls(layers, bool(attributes.get("transA")))

    def calls(self, operands: Sequence[Array], zero_point: int | None) -> Expansion:
        [x] = operands
        if x.ndim < 2 + self.transpose_x:
            raise InputError(f"shape {x.shape[1:]} has no rows to multiply")
        x = x.mT if self.transpose_x else x
        if len(self.layers) == 1:
            return _one_call(self.layers[0], x, zero_point)
        if x.shape[1:-1] != (len(self.layers),):
            raise InputError(f"a bias of {len(self.layers)} rows does not suit shape {x.shape[1:]}")
        rows = [_one_call(layer, x[:, i], zero_point) for i, layer in enumerate(self.layers)]
        return joined(rows, lambda parts: np.stack(parts, axis=1))

    def record(self, tape: Tape, *operands: Array) -> Recorded:
        plain = len(self.layers) == 1 and not self.transpose_x
        return self.layers[0].record(tape, *operands) if plain else None


@dataclass(frozen=True, eq=False)
class ByTensor(IntegerProduct):
    """NumPy's `matmul` of two operands: vectors, or stacks of matrices that broadcast."""

    product: BatchMatMul

    def calls(self, operands: Sequence[Array], zero_point: int | None) -> Expansion:
        x, w = operands
        if not (x.size and w.size):
            raise InputError(f"an operand is empty: the shapes are {x.shape[1:]} and {w.shape[1:]}")
        added = tuple(axis for axis, operand in ((-2, x), (-1, w)) if operand.ndim == 2)
        x, w = x[:, None] if x.ndim == 2 else x, w[..., None] if w.ndim == 2 else w
        if not self._suit(w):
            raise InputError(f"its scales or zero points do not suit {w.shape[-1]} columns")
        own = {} if zero_point is None else {"x_zero_point": zero_point}
        inner = replace(self.product, **own).expand(x, w)  # type: ignore[arg-type]
        return Expansion(inner.calls, lambda parts: inner.assemble(parts).squeeze(added))

    def merged(self, *operands: Array) -> Expansion | None:
        return self.product.merged(*operands) if self._are_stacks(*operands) else None

    def record(self, tape: Tape, *operands: Array) -> Recorded:
        return self.product.record(tape, *operands) if self._are_stacks(*operands) else None

    def _are_stacks(self, x: Array, w: Array) -> bool:
        return bool(x.size and w.size) and min(x.ndim, w.ndim) > 2 and self._suit(w)

    def _suit(self, w: Array) -> bool:
        """Whether its scales and zero points are one for all columns, or one for each."""
        stages = [np.shape(self.product.output.multiplier)] if self.product.output else []
        return {np.shape(self.product.w_zero_point), *stages} <= {(), w.shape[-1:]}


@dataclass(frozen=True, eq=False)
class ByStack(IntegerProduct):
    """As `ByTensor`, where each matrix of the second operand has its own scales."""

    products: Sequence[IntegerProduct]
    stack: tuple[int, ...]
    """The axes ahead of the matrices."""

    def calls(self, operands: Sequence[Array], zero_point: int | None) -> Expansion:
        x, w = operands
        try:
            batch = (len(x), *np.broadcast_shapes(x.shape[1:-2], self.stack))
            w = w.reshape(len(w), *self.stack, *w.shape[-2:])
            x = x.reshape(len(x), *[1] * (len(batch) + 2 - x.ndim), *x.shape[1:])
        except ValueError as error:
            raise InputError(f"scales for a stack of {self.stack} do not suit it") from error
        x, parts = np.broadcast_to(x, (*batch, *x.shape[-2:])), []
        places: list[tuple[Any, ...]] = []
        for product, at in zip(self.products, np.ndindex(self.stack), strict=True):
            own = (slice(i, i + 1) if n > 1 else slice(None) for i, n in zip(at, self.stack))  # noqa: B905
            places.append((..., *own, slice(None), slice(None)))
            parts.append(product.calls([x[places[-1]], w[places[-1]]], zero_point))

        def join(arrays: list[Array]) -> Array:
            y = np.empty((*batch, *arrays[0].shape[-2:]), arrays[0].dtype)
            for place, array in zip(places, arrays, strict=True):
                y[place] = array
            return y

        return joined(parts, join)
