"""AVERAGE_POOL_2D, MAX_POOL_2D and MEAN."""

from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ...formats import INT8, INT32, MAX_SHIFT
from ...overflow import clamp
from ...requantization import BlockRequantizer
from ...rounding import round_float
from ..graph import Operator, axis_of
from ..steps import FIXED_POINT, Outcome, Settings, Step, activation_range, count, output_stage
from ..windows import Window

_TAPS = (3, 4)


def pool(op: Operator, settings: Settings) -> Step:
    """Pools work on raw codes, and on the cells inside the image only."""
    window = Window.of(op, op.options.get("FilterHeight", 0), op.options.get("FilterWidth", 0))
    (images, *image), limits = op.input().shape, activation_range(op)
    op.require_output_shape((images, *window.outputs, image[2]))

    def windows(x: Array, fill: int) -> Array:
        return window.over(window.pad(x, fill))

    cells = windows(np.ones((1, *image[:2], 1), np.int8), 0).sum(_TAPS)

    def step(x: Array) -> Outcome:
        if op.kind == "MAX_POOL_2D":
            y = windows(x.reshape(-1, *image), INT8.qmin).max(_TAPS)
        else:
            # A quotient of such small integers is a tie in float64 only if it truly is one.
            means = windows(x.reshape(-1, *image), 0).sum(_TAPS, np.int32) / cells
            y = round_float(means, FIXED_POINT.requantize_rounding).astype(np.int8)
        return Outcome(clamp(y, *limits).reshape(len(x), *op.output.shape))

    return step


def mean(op: Operator, settings: Settings) -> Step:
    x, rank = op.input().quantization(), len(op.input().shape)
    axes = tuple({1 + axis_of(axis, rank) for axis in op.integers(1).flat})
    cells = int(np.prod([op.input().shape[axis - 1] for axis in axes]))
    if cells << INT8.bits > INT32.qmax:
        raise InputError(f"the sum of {cells:,} cells may not fit the runtimes' int32")
    stage = output_stage(op, settings, float(x.scale) / float(op.output.quantization().scale))
    # The division by the count goes into the multiplier, rounded down.
    more = min(cells.bit_length() - 1, MAX_SHIFT - int(stage.shift))
    multiplier = (stage.multiplier << more) // cells
    requantize = BlockRequantizer(replace(stage, multiplier=multiplier, shift=stage.shift + more))

    def step(values: Array) -> Outcome:
        sums = values.sum(axes, np.int32, keepdims=bool(op.options.get("KeepDims")))
        codes, flags = requantize(sums - cells * int(x.zero_point))
        return Outcome(codes.reshape(sums.shape), count(flags))

    return step
