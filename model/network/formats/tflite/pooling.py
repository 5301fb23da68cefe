"""Readers of pools and MEAN."""

import math
from dataclasses import replace

from ....formats import INT8, INT32, MAX_SHIFT
from ...graph import axis_of
from ...ops.pooling import AveragePool, MaxPool, Mean
from .reading import NotModelled, Op, Translated, scale_of, within_int32, zero_point_of


def pool(op: Op) -> Translated:
    op.require_codes(0)
    window = op.window(op.options.get("FilterHeight", 0), op.options.get("FilterWidth", 0))
    images, height, width, channels = op.input().shape
    kind = MaxPool if op.kind == "MAX_POOL_2D" else AveragePool
    shape = (images, *window.outputs(height, width), channels)
    return Translated(kind(window, *op.activation_range()), shape)


def mean(op: Op) -> Translated:
    op.require_codes(0)
    x, keep = op.input(), bool(op.options.get("KeepDims"))
    axes = tuple({axis_of(axis, len(x.shape)) for axis in op.integers(1).flat})
    cells = math.prod(x.shape[axis] for axis in axes)
    if cells << INT8.bits > INT32.qmax:
        raise NotModelled(f"the sum of {cells:,} cells may not fit the runtime's int32")
    stage = op.output_stage(scale_of(x) / scale_of(op.output))
    # The division by the count goes into the multiplier, rounded down.
    more = min(cells.bit_length() - 1, MAX_SHIFT - int(stage.shift))
    multiplier, shift = (stage.multiplier << more) // cells, stage.shift + more
    stage = within_int32(replace(stage, multiplier=multiplier, shift=shift), cells << INT8.bits)
    sizes = [1 if a in axes else size for a, size in enumerate(x.shape) if keep or a not in axes]
    return Translated(Mean(axes, keep, zero_point_of(x), stage), tuple(sizes))
