"""Layers as jobs for an engine, and the results as the layers' outputs."""

from collections.abc import Callable
from itertools import product
from math import ceil
from typing import NamedTuple, Protocol

import numpy as np

from ..arrays import Array
from ..jobs import Job, MatmulJob
from ..requantization import Requantization
from .ops.elementwise import Quantize
from .ops.mac_layers import Dense, Depthwise, MacLayer
from .steps import Step
from .windows import Slide, Window


class ArraySize(Protocol):
    """What lowering needs to know of the hardware."""

    @property
    def rows(self) -> int: ...

    @property
    def cols(self) -> int: ...

    def drain_beats(self, cols: int) -> int: ...


class Lowered(NamedTuple):
    jobs: list[Job]
    gather: Callable[[list[Array]], Array]
    """From an array for each job, of its codes or flags, to the layer's output in order."""


def lower(step: Step, x: Array, array: ArraySize | None) -> Lowered | None:
    """The jobs that compute `step(x)`, or None if the hardware has no part in it."""
    if isinstance(step, Depthwise):
        return _lower_depthwise(step, x.reshape(-1, *step.image), array)
    if isinstance(step, Dense):
        images = step.window.pad(x.reshape(-1, *step.image), step.x_zero_point)
        rows = step.window.over(images).reshape(-1, len(step.w))
        return Lowered([_job(step, rows, step.w, step.bias, step.output)], np.concatenate)
    if isinstance(step, Quantize):
        return Lowered([step.job(x)], np.concatenate)
    return None


def _job(layer: MacLayer, x: Array, w: Array, bias: Array, output: Requantization) -> Job:
    bits, overflow = layer.settings.accumulator.bits, layer.settings.acc_overflow
    return MatmulJob(x, w, layer.x_zero_point, layer.w_zero_point, bias, output, bits, overflow)


class _Run(NamedTuple):
    """Neighbouring outputs along one axis, which go side by side in the array's columns."""

    outputs: int
    slide: Slide
    """The way of the window that covers a whole run."""
    cells: Array
    """The cells of that window that matter: some tap reads them, and not only padding."""
    taps: Array
    """For each of `cells` and each output, the tap that reads the cell, or -1."""

    @classmethod
    def of(cls, slide: Slide, outputs: int) -> "_Run":
        reads = np.arange(outputs)[:, None] * slide.stride + np.arange(slide.taps) * slide.dilation
        runs, cells = ceil(slide.outputs / outputs), np.unique(reads)
        if runs == 1:
            inside = (cells >= slide.before) & (cells < slide.before + slide.size)
            cells = cells[inside] if inside.any() else cells[:1]
        tap, between = np.divmod(cells[:, None] - reads[:, 0], slide.dilation)
        taps = np.where((between == 0) & (tap >= 0) & (tap < slide.taps), tap, -1)
        span, stride = int(reads.max()) + 1, outputs * slide.stride
        return cls(outputs, Slide(slide.size, span, stride, 1, slide.before, runs), cells, taps)


def _best_patch(layer: Depthwise, images: int, array: ArraySize | None) -> tuple[_Run, _Run]:
    """The patch of outputs, down and across, that takes the fewest cycles."""
    if array is None:
        return _Run.of(layer.window.down, 1), _Run.of(layer.window.across, 1)

    def cycles(patch: tuple[_Run, _Run]) -> int:
        down, across = patch
        depth = len(down.cells) * len(across.cells)
        columns = down.outputs * across.outputs * layer.multiplier
        used = (min(array.cols, columns - first) for first in range(0, columns, array.cols))
        strip = sum(max(depth, array.drain_beats(cols)) for cols in used)
        return ceil(images * down.slide.outputs * across.slide.outputs / array.rows) * strip

    downs, acrosses = (
        [_Run.of(slide, n + 1) for n in range(min(slide.outputs, array.cols))]
        for slide in (layer.window.down, layer.window.across)
    )
    fitting = ((d, a) for d, a in product(downs, acrosses) if d.outputs * a.outputs <= array.cols)
    return min(fitting, key=cycles)


def _lower_depthwise(layer: Depthwise, images: Array, array: ArraySize | None) -> Lowered:
    """A job for each input channel. Its rows are patches, and its columns a patch's outputs.

    k runs over the cells under a patch, row by row, with weight 0 where an output does not read
    a cell. Adding 0 changes no accumulator, so each sees its own terms in their own order.
    """
    down, across = _best_patch(layer, len(images), array)
    channels, multiplier = images.shape[3], layer.multiplier
    patch, depth = down.outputs * across.outputs, len(down.cells) * len(across.cells)

    window = Window(down.slide, across.slide)
    cells = window.over(window.pad(images, layer.x_zero_point))
    cells = cells[:, :, :, down.cells[:, None], across.cells]
    x = np.moveaxis(cells, 5, 0).reshape(channels, -1, depth)

    taps = layer.w.reshape(layer.window.down.taps, -1, channels, multiplier)
    taps = np.pad(taps, [(0, 1), (0, 1), (0, 0), (0, 0)])  # what tap -1 finds
    banded = taps[down.taps[:, None, :, None], across.taps[None, :, None, :]]
    w = np.moveaxis(banded, 4, 0).reshape(channels, depth, patch * multiplier)

    r = layer.output
    bias, m, n = (
        np.tile(np.broadcast_to(values, channels * multiplier).reshape(channels, -1), patch)
        for values in (layer.bias, r.multiplier, r.shift)
    )
    modes = (r.zero_point, r.format, r.method, r.rounding, r.overflow)
    limits = (r.activation_min, r.activation_max)
    jobs = [
        _job(layer, x[c], w[c], bias[c], Requantization(m[c], n[c], *modes, *limits))
        for c in range(channels)
    ]

    def gather(parts: list[Array]) -> Array:
        patches = np.reshape(
            parts, (channels, -1, *window.outputs, down.outputs, across.outputs, multiplier)
        )
        whole = patches.transpose(1, 2, 4, 3, 5, 0, 6).reshape(
            len(images), down.slide.outputs * down.outputs, -1, channels * multiplier
        )
        rows, columns = layer.window.outputs
        return whole[:, :rows, :columns]

    return Lowered(jobs, gather)
