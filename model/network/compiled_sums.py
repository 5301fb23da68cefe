"""A layer's exact sums by the compiled loops, where `kernels` would use BLAS."""

from typing import Any

import numpy as np

from ..arrays import BLOCK, Array
from ..headroom import width_of
from .compiled import loops
from .windows import Window

_BLOCK_OUTPUTS = 2 * BLOCK
_ROWS_IN_STEP = 128


class CompiledSums:
    """For images of one shape. `w` is (K, channels), centred; a depthwise layer has a multiplier.

    `way` is what the loops take of the input's type, its zero point and the window.
    """

    def __init__(
        self, w: Array, window: Window, image: tuple[int, ...], multiplier: int | None
    ) -> None:
        self._w, self._multiplier = w, multiplier
        (down, across), (height, width, inputs) = window, image
        (self._rows, columns), channels = window.outputs(height, width), w.shape[1]
        fitting = max(1, _BLOCK_OUTPUTS // (columns * channels))
        # Each block reads all the weights again, which takes some rows to pay for.
        fitting = max(fitting, min(w.size // BLOCK, 256) * 16 // columns)
        self._band = self._rows if multiplier else min(self._rows, fitting)
        self._images = max(
            1, min(fitting // self._rows, 4 * _BLOCK_OUTPUTS // (height * width * inputs))
        )
        self.in_one_block = self._images if self._band == self._rows else 0
        """So many images can go to `of_block` as they are."""
        if multiplier:
            self._taps = np.tile(w.reshape(down.taps, across.taps, -1), columns)
        else:
            rows = np.arange(down.taps)[:, None] * down.dilation * across.padded(width)
            cells = rows + np.arange(across.taps) * across.dilation
            self._offsets = (cells.reshape(-1, 1) * inputs + np.arange(inputs)).ravel()
            self._packed = *loops().packed(w, self._offsets), channels

    def blocks(self, images: Array) -> list[tuple[Array, int]]:
        """Some images, and the first of the output rows that go with them."""
        return [
            (images[first : first + self._images], top)
            for first in range(0, len(images), self._images)
            for top in range(0, self._rows, self._band)
        ]

    def of_block(self, way: Any, images: Array, top: int = 0) -> Array:
        """The sums of products, end to end and without the bias."""
        codes, rows = self._as_bytes(images), min(self._band, self._rows - top)
        if self._multiplier:
            sums: Array = loops().depthwise_sums(codes, way, self._taps)
        else:
            sums = loops().convolution_sums(codes, way, top, rows, *self._packed)
        return sums

    def needed_bits(self, way: Any, images: Array, bias: Array) -> int:
        """Of running sums that fit 32 bits."""
        ends, length = [], self._taps.shape[2] if self._multiplier else _ROWS_IN_STEP
        peaks = np.zeros(length, np.int32)
        for some, top in self.blocks(images):
            codes, rows = self._as_bytes(some), min(self._band, self._rows - top)
            if self._multiplier:
                sums = loops().depthwise_sums(codes, way, self._taps, peaks).reshape(-1, length)
            else:
                terms = self._offsets, self._w
                sums = loops().running_sums(codes, way, top, rows, *terms, peaks).T
            ends += [sums.min(axis=0), sums.max(axis=0)]
        last = np.array(ends, np.int64).reshape(-1, len(bias)) + bias
        return max(width_of(peaks), width_of(last))

    def _as_bytes(self, images: Array) -> Array:
        """Always in one layout, since each would be compiled anew."""
        if self._multiplier and self._multiplier > 1:
            images = images.repeat(self._multiplier, axis=3)
        return (images if images.flags.carray else images.copy()).view(np.uint8)
