"""A layer's exact sums by the compiled loops, where `kernels` would use BLAS."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import BLOCK, Array
from .compiled import loops
from .tape import Tape
from .windows import Window

_BLOCK_OUTPUTS = 2 * BLOCK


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
        self._row = columns * channels
        if multiplier:
            self._taps = np.tile(w.reshape(down.taps, across.taps, -1), columns)
        else:
            rows = np.arange(down.taps)[:, None] * down.dilation * across.padded(width)
            cells = rows + np.arange(across.taps) * across.dilation
            offsets = (cells.reshape(-1, 1) * inputs + np.arange(inputs)).ravel()
            self.packed = *loops().packed(w, offsets), channels

    def sums(self, tape: Tape, way: Any, images: Array) -> Iterator[Array]:
        """The sums of products without the bias, end to end. Each block overwrites the last."""
        fast, room = loops(), self._room(images)
        for codes, top, rows in self._blocks(tape, images):
            if self._multiplier:
                tape.do(fast.depthwise_sums, codes, way, self._taps, room, None)
            else:
                tape.do(fast.convolution_sums, codes, way, top, rows, *self.packed, room)
            yield room[: len(codes) * rows * self._row]

    def measure(self, tape: Tape, way: Any, images: Array, bias: Array) -> None:
        """Have the tape find the bits needed, which must be at most 32."""
        fast = loops()
        if self._multiplier:
            row = np.tile(bias, self._row // len(bias))
        else:
            row = np.pad(bias, (0, -len(bias) % fast.COLUMNS))
        for codes, top, rows in self._blocks(tape, images):
            if self._multiplier:
                tape.measure(fast.depthwise_bits, codes, way, self._taps, self._room(codes), row)
            else:
                weights = *self.packed[:2], self._largest_weight
                tape.measure(fast.convolution_bits, codes, way, top, rows, *weights, row)

    @cached_property
    def _largest_weight(self) -> int:
        return int(max(self._w.max(), -self._w.min()))

    def _blocks(self, tape: Tape, images: Array) -> Iterator[tuple[Array, int, int]]:
        """The bytes of some images, the first of the output rows for them, and how many."""
        if self._multiplier and self._multiplier > 1:
            each = np.broadcast_to(images[..., None], (*images.shape, self._multiplier))
            images = tape.in_order(each).reshape(*images.shape[:3], -1)
        for first in range(0, len(images), self._images):
            codes = tape.in_order(images[first : first + self._images])
            codes = codes.view(np.uint8) if codes.itemsize == 1 else codes
            for top in range(0, self._rows, self._band):
                yield codes, top, min(self._band, self._rows - top)

    def _room(self, images: Array) -> Array:
        """For the sums of one block."""
        size = min(len(images), self._images) * self._band * self._row
        if self._multiplier:
            return np.empty(size, np.float32)
        return np.empty(size + loops().spill(self._w.shape[1]), np.int32)
