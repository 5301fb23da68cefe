"""Operators as jobs for an engine, and the jobs' results as the operators' outputs."""

from collections.abc import Callable
from copy import copy
from functools import lru_cache
from itertools import product
from math import ceil, prod
from typing import NamedTuple, Protocol
from weakref import WeakKeyDictionary

import numpy as np

from ..arrays import Array, set_fields
from ..grouped import GroupedMatmul
from ..jobs import Job, MatmulJob
from .operators import Operator
from .ops.elementwise import Quantize
from .ops.mac_layers import Convolution, Depthwise, MacLayer
from .windows import Slide, Window, as_images
from .workloads import Workload


class ArraySize(Protocol):
    """What lowering needs to know of the hardware."""

    @property
    def rows(self) -> int: ...

    @property
    def cols(self) -> int: ...

    def drain_beats(self, cols: int) -> int: ...

    def __hash__(self) -> int: ...


class Lowered(NamedTuple):
    job: Job
    arrange: Callable[[Array], Array] = np.asarray
    """From the job's codes or flags to the layer's output in order."""


class _JobTemplate(NamedTuple):
    """All that does not depend on the input's values, so that a layer is checked only once."""

    like: MatmulJob
    """The job, with zeros for its `x`."""
    rows_of: Callable[[Array], Array]
    arrange: Callable[[Array], Array] = np.asarray


_lowerings = WeakKeyDictionary[MacLayer, dict[object, _JobTemplate]]()


def lower(operator: Operator, x: Array, array: ArraySize | None) -> Lowered | None:
    """The job that computes the operator on `x`, or None if the hardware has no part in it."""
    if isinstance(operator, Quantize):
        return Lowered(operator.job(x))
    if not isinstance(operator, MacLayer):
        return None
    known, key = _lowerings.setdefault(operator, {}), (x.shape, x.dtype, array)
    if key not in known:
        known[key] = _lowering(operator, x, array)
    like, rows_of, arrange = known[key]
    set_fields(job := copy(like), x=rows_of(x).reshape(like.x.shape))
    return Lowered(job, arrange)


def matmul_shapes(work: Workload, array: ArraySize) -> list[tuple[int, int, int]]:
    """(M, K, N) of each matmul that `lower` makes of a layer that sums products."""
    if work.window is None:
        return [(work.x[0], work.x[1], work.channels)]
    (images, height, width, channels), columns = work.x, work.channels // work.groups
    if work.operator is Depthwise:
        down, across = _best_patch(work.window, (images, height, width), columns, array)
        rows, depth = images * down.runs * across.runs, len(down.cells) * len(across.cells)
        return [(rows, depth, down.outputs * across.outputs * columns)] * channels
    (rows, per_row), (taps_down, taps_across) = work.window.outputs(height, width), work.window
    depth = taps_down.taps * taps_across.taps * channels // work.groups
    return [(images * rows * per_row, depth, columns)] * work.groups


def _lowering(layer: MacLayer, x: Array, array: ArraySize | None) -> _JobTemplate:
    if isinstance(layer, Depthwise):
        return _lower_depthwise(layer, as_images(x), array)
    w, groups = layer.w.reshape(layer.depth, layer.channels), getattr(layer, "groups", 1)
    rows = prod(layer.output_shape(x.shape)[:-1])
    job = _job(layer, np.broadcast_to(x.dtype.type(0), (groups, rows, layer.depth)), w)
    if not isinstance(layer, Convolution):
        return _JobTemplate(job, np.asarray)
    window, fill = layer.window, layer.x_zero_point

    def rows_of(x: Array) -> Array:
        """A matrix for each group, with a row for each output position."""
        windows = window.over(window.pad(as_images(x), fill))
        return windows.reshape(*windows.shape[:5], groups, -1).transpose(5, 0, 1, 2, 3, 4, 6)

    return _JobTemplate(job, rows_of)


def _job(layer: MacLayer, x: Array, w: Array, channels: Array | None = None) -> MatmulJob:
    """`x` has a matrix for each group. `channels` are the layer's, for each column of `w`."""

    def by_column(values: Array | int) -> Array:
        values = np.asarray(values)
        return values if channels is None or not values.ndim else values[channels]

    if (output := layer.output) and channels is not None:
        output, names = copy(output), ("multiplier", "shift", "scale")
        set_fields(output, **{name: by_column(getattr(output, name)) for name in names})
    rest = (by_column(layer.w_zero_point), by_column(layer.bias), output)
    kind, x = (MatmulJob, x[0]) if len(x) == 1 else (GroupedMatmul, x)
    return kind(x, w, layer.x_zero_point, *rest, layer.acc_bits, layer.acc_overflow)


class _PatchSide(NamedTuple):
    """Neighbouring outputs along one axis, which go side by side in the array's columns."""

    outputs: int
    runs: int
    slide: Slide
    """The way of the window that covers a whole run."""
    cells: Array
    """The cells of that window that matter: some tap reads them, and not only padding."""
    taps: Array
    """For each of `cells` and each output, the tap that reads the cell, or -1."""

    @classmethod
    def of(cls, slide: Slide, size: int, outputs: int) -> _PatchSide:
        reads = np.arange(outputs)[:, None] * slide.stride + np.arange(slide.taps) * slide.dilation
        runs, cells = ceil(slide.outputs(size) / outputs), np.unique(reads)
        if runs == 1:
            inside = (cells >= slide.before) & (cells < slide.before + size)
            cells = cells[inside] if inside.any() else cells[:1]
        tap, between = np.divmod(cells[:, None] - reads[:, 0], slide.dilation)
        taps = np.where((between == 0) & (tap >= 0) & (tap < slide.taps), tap, -1)
        span, stride = int(reads.max()) + 1, outputs * slide.stride
        after = max(0, (runs - 1) * stride + span - slide.before - size)
        return cls(outputs, runs, Slide(span, stride, 1, slide.before, after), cells, taps)


@lru_cache(1024)
def _best_patch(
    window: Window, shape: tuple[int, ...], multiplier: int, array: ArraySize | None
) -> tuple[_PatchSide, _PatchSide]:
    """The patch of outputs, down and across, that takes the fewest cycles."""
    images, height, width = shape
    if array is None:
        return _PatchSide.of(window.down, height, 1), _PatchSide.of(window.across, width, 1)

    def cycles(patch: tuple[_PatchSide, _PatchSide]) -> int:
        down, across = patch
        depth = len(down.cells) * len(across.cells)
        columns = down.outputs * across.outputs * multiplier
        used = (min(array.cols, columns - first) for first in range(0, columns, array.cols))
        strip = sum(max(depth, array.drain_beats(cols)) for cols in used)
        return ceil(images * down.runs * across.runs / array.rows) * strip

    downs, acrosses = (
        [_PatchSide.of(slide, size, n + 1) for n in range(min(slide.outputs(size), array.cols))]
        for slide, size in zip(window, (height, width), strict=True)
    )
    fitting = ((d, a) for d, a in product(downs, acrosses) if d.outputs * a.outputs <= array.cols)
    return min(fitting, key=cycles)


def _lower_depthwise(layer: Depthwise, images: Array, array: ArraySize | None) -> _JobTemplate:
    """A matmul for each input channel. Its rows are patches, and its columns a patch's outputs.

    k runs over the cells under a patch, row by row, with weight 0 where an output does not read
    a cell. Adding 0 changes no accumulator, so each sees its own terms in their own order.
    """
    channels, multiplier = layer.inputs, layer.multiplier
    down, across = _best_patch(layer.window, images.shape[:3], multiplier, array)
    patch, depth = down.outputs * across.outputs, len(down.cells) * len(across.cells)

    window, fill, count = Window(down.slide, across.slide), layer.x_zero_point, len(images)
    height, width = layer.window.outputs(*images.shape[1:3])

    def rows_of(x: Array) -> Array:
        cells = window.over(window.pad(as_images(x), fill))[:, : down.runs, : across.runs]
        return cells[:, :, :, down.cells[:, None], across.cells].transpose(5, 0, 1, 2, 3, 4)

    taps = np.empty(np.add(layer.w.shape, [1, 1, 0]), layer.w.dtype)
    taps[...], taps[:-1, :-1] = layer.w_zero_point, layer.w  # tap -1 finds weight 0
    banded = taps[down.taps[:, None, :, None], across.taps[None, :, None, :]]
    w = banded.reshape(depth, patch, channels, multiplier).swapaxes(1, 2).reshape(depth, -1)
    columns = np.arange(layer.channels).reshape(channels, 1, multiplier).repeat(patch, axis=1)

    def arrange(y: Array) -> Array:
        patches = y.reshape(
            -1, down.runs, across.runs, channels, down.outputs, across.outputs, multiplier
        )
        whole = patches.transpose(0, 1, 4, 2, 5, 3, 6).reshape(
            count, down.runs * down.outputs, -1, channels * multiplier
        )
        return whole[:, :height, :width]

    x = np.broadcast_to(images.dtype.type(0), (channels, count * down.runs * across.runs, depth))
    return _JobTemplate(_job(layer, x, w, columns.ravel()), rows_of, arrange)
