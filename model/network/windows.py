"""The geometry of a window that slides over images, as convolutions and pools have."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Array, require_size
from ..errors import InputError
from .graph import Operator

_SAME, _VALID = range(2)


class Slide(NamedTuple):
    """A window's way along one axis of an image."""

    size: int = 1
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    """Cells of padding ahead of the image."""
    outputs: int = 1

    @property
    def span(self) -> int:
        """Cells from the first tap to the last."""
        return (self.taps - 1) * self.dilation + 1

    @property
    def padded(self) -> int:
        return max(self.before + self.size, (self.outputs - 1) * self.stride + self.span)


@dataclass(frozen=True)
class Window:
    down: Slide
    across: Slide

    @classmethod
    def of(cls, op: Operator, height: int, width: int) -> "Window":
        """The operator's window of `height` by `width` taps, over its first input."""
        op.input().require_rank(4)
        images, rows, columns, channels = op.input().shape
        window = cls(_slide(op, "H", rows, height), _slide(op, "W", columns, width))
        padded_rows, padded_columns = window.padded
        require_size("its padded input", images * padded_rows * padded_columns * channels)
        require_size("a row of its windows", window.across.outputs * height * width * channels)
        return window

    @cached_property
    def outputs(self) -> tuple[int, int]:
        return self.down.outputs, self.across.outputs

    @cached_property
    def padded(self) -> tuple[int, int]:
        return self.down.padded, self.across.padded

    def pad(self, images: Array, fill: int, dtype: type = np.int8) -> Array:
        """(images, rows, columns, channels) with all the cells that the window reaches."""
        if images.shape[1:3] == self.padded:
            return np.ascontiguousarray(images, dtype)
        padded: Array = np.empty((len(images), *self.padded, images.shape[3]), dtype)
        padded.fill(fill)
        top, left = self.down.before, self.across.before
        padded[:, top : top + self.down.size, left : left + self.across.size] = images
        return padded

    def over(self, padded: Array) -> Array:
        """A view by image, output row, output column, tap row, tap column and channel."""
        down, across = self.down, self.across
        images, _, columns, channels = padded.shape
        column = channels * padded.itemsize
        row = columns * column
        shape = (images, down.outputs, across.outputs, down.taps, across.taps, channels)
        steps = (row * down.stride, column * across.stride)
        taps = (row * down.dilation, column * across.dilation)
        strides = (row * padded.shape[1], *steps, *taps, padded.itemsize)
        return np.ndarray(shape, padded.dtype, padded, 0, strides)


def _slide(op: Operator, axis: str, size: int, taps: int) -> Slide:
    stride, dilation = (
        op.options.get(f"Stride{axis}", 0),
        op.options.get(f"Dilation{axis}Factor", 1),
    )
    padding = op.options.get("Padding", _SAME)
    if min(taps, stride, dilation) < 1 or padding not in (_SAME, _VALID):
        raise InputError("its window, strides and dilation must be positive, and SAME or VALID")
    slide = Slide(size, taps, stride, dilation)
    starts = size if padding == _SAME else size - slide.span + 1
    if starts < 1:
        raise InputError(f"its window spans {slide.span} cells, but the image has only {size}")
    outputs = -(-starts // stride)
    # An odd cell of padding goes behind the image.
    before = max(0, (outputs - 1) * stride + slide.span - size) // 2
    return slide._replace(before=before, outputs=outputs)
