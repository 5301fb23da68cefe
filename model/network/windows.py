"""The geometry of a window that slides over images, as convolutions and pools have."""

from typing import NamedTuple, Self

import numpy as np

from ..arrays import Array, require_size
from ..errors import InputError


class Slide(NamedTuple):
    """A window's way along one axis of an image."""

    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    """Cells of padding ahead of the image."""
    after: int = 0

    @property
    def span(self) -> int:
        """Cells from the first tap to the last."""
        return (self.taps - 1) * self.dilation + 1

    def padded(self, size: int) -> int:
        return self.before + size + self.after

    def outputs(self, size: int) -> int:
        return (self.padded(size) - self.span) // self.stride + 1

    def same(self, size: int) -> Self:
        """Padded to give an output for each stride. An odd cell goes behind the image."""
        padding = max(0, (size - 1) // self.stride * self.stride + self.span - size)
        return self._replace(before=padding // 2, after=padding - padding // 2)


class Window(NamedTuple):
    down: Slide = Slide()
    across: Slide = Slide()

    def outputs(self, height: int, width: int) -> tuple[int, int]:
        return self.down.outputs(height), self.across.outputs(width)

    def require_fit(self, height: int, width: int, channels: int) -> None:
        """Refuse an image in which the window has no place, or that it would blow up."""
        for slide, size in zip(self, (height, width), strict=True):
            if min(slide[:3]) < 1 or min(slide[3:]) < 0:
                raise InputError("its window, strides and dilation must be positive")
            if slide.outputs(size) < 1:
                raise InputError(
                    f"its window spans {slide.span} cells, but the image has only {size}"
                )
        down, across = self
        require_size("its padded input", down.padded(height) * across.padded(width) * channels)
        row = across.outputs(width) * down.taps * across.taps * channels
        require_size("a row of its windows", row)

    def pad(self, images: Array, fill: int, dtype: type | None = None) -> Array:
        """(images, rows, columns, channels), with the padding around each."""
        (down, across), (count, height, width, channels) = self, images.shape
        shape = (count, down.padded(height), across.padded(width), channels)
        if shape == images.shape:
            return np.ascontiguousarray(images, dtype)
        padded: Array = np.empty(shape, dtype or images.dtype)
        padded.fill(fill)
        top, left = down.before, across.before
        padded[:, top : top + height, left : left + width] = images
        return padded

    def over(self, padded: Array) -> Array:
        """A view by image, output row, output column, tap row, tap column and channel."""
        (down, across), (images, rows, columns, channels) = self, padded.shape
        column = channels * padded.itemsize
        row = columns * column
        height = (rows - down.span) // down.stride + 1
        width = (columns - across.span) // across.stride + 1
        shape = (images, height, width, down.taps, across.taps, channels)
        steps = (row * down.stride, column * across.stride)
        taps = (row * down.dilation, column * across.dilation)
        strides = (row * rows, *steps, *taps, padded.itemsize)
        return np.ndarray(shape, padded.dtype, padded, 0, strides)


def as_images(x: Array) -> Array:
    """(..., rows, columns, channels) with the axes in front made one."""
    return x.reshape(-1, *x.shape[-3:])
