"""Operators that move codes and change none."""

from typing import Any

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ..graph import Operator, axis_of
from ..steps import Outcome, Settings, Step


def reshape(op: Operator, settings: Settings) -> Step:
    """RESHAPE, SQUEEZE and EXPAND_DIMS. The file gives the shape that each arrives at."""
    x, y = op.input(), op.output
    if x.size != y.size:
        raise InputError(f"{x} of shape {x.shape} cannot become {y} of shape {y.shape}")
    return lambda values: Outcome(values.reshape(len(values), *y.shape))


def transpose(op: Operator, settings: Settings) -> Step:
    rank = len(op.input().shape)
    order = [axis_of(axis, rank) for axis in op.integers(1).flat]
    if sorted(order) != list(range(rank)):
        raise InputError(f"{order} is no order of {rank} axes")
    return lambda values: Outcome(values.transpose(0, *(axis + 1 for axis in order)))


def pad(op: Operator, settings: Settings) -> Step:
    """PAD and PADV2, which may give the code to fill with."""
    x, amounts = op.input(), op.integers(1)
    if amounts.shape != (len(x.shape), 2) or (amounts < 0).any():
        raise InputError(f"{op.input(1)} must hold two sizes, 0 or more, for each axis of {x}")
    sides = list(zip(x.shape, amounts.tolist(), strict=True))
    op.require_output_shape(tuple(size + sum(both) for size, both in sides))
    inside = (slice(None), *(slice(before, before + size) for size, (before, _) in sides))
    if given := op.optional_input(2):
        fill = given.constant(x.type)
        if fill.size != 1:
            raise InputError(f"{given} must hold the one value to fill with")
    else:
        fill = np.zeros(()) if x.type == "float32" else op.output.quantization().zero_point

    def step(values: Array) -> Outcome:
        padded = np.full((len(values), *op.output.shape), fill.item(), values.dtype)
        padded[inside] = values
        return Outcome(padded)

    return step


def strided_slice(op: Operator, settings: Settings) -> Step:
    shape = op.input().shape
    begins, ends, strides = (op.integers(position).ravel().tolist() for position in (1, 2, 3))
    if not len(begins) == len(ends) == len(strides) or 0 in strides:
        raise InputError("it needs as many begins, ends and strides, and no stride of 0")

    def masked(name: str, position: int) -> bool:
        return bool(op.options.get(f"{name}Mask", 0) >> position & 1)

    positions = range(len(begins))
    named = sum(not (masked("Ellipsis", i) or masked("NewAxis", i)) for i in positions)
    if named > len(shape) or sum(masked("Ellipsis", i) for i in positions) > 1:
        raise InputError(f"it slices more axes than {op.input()} has")
    index: list[Any] = [slice(None)]
    axis = 0
    for i, (begin, end, stride) in enumerate(zip(begins, ends, strides, strict=True)):
        if masked("Ellipsis", i):
            index.append(Ellipsis)
            axis += len(shape) - named
        elif masked("NewAxis", i):
            index.append(np.newaxis)
        else:
            way = slice(None if masked("Begin", i) else begin, None, stride)
            start = way.indices(shape[axis])[0]
            if masked("ShrinkAxis", i):
                if stride < 0 or start >= shape[axis]:
                    raise InputError(f"it takes no cell of axis {axis}")
                index.append(start)
            else:
                stop = start + end if op.options.get("Offset") else end
                index.append(slice(way.start, None if masked("End", i) else stop, stride))
            axis += 1
    return lambda values: Outcome(values[tuple(index)])


def concatenation(op: Operator, settings: Settings) -> Step:
    y = op.output
    axis = axis_of(op.options.get("Axis", 0), len(y.shape))
    if op.options.get("FusedActivationFunction"):
        raise InputError("it has a fused activation, which neither runtime applies")
    for x in map(op.input, range(len(op.inputs))):
        x.require_rank(len(y.shape))
        if np.delete(np.subtract(x.shape, y.shape), axis).any():
            raise InputError(f"{x} of shape {x.shape} is no part of shape {y.shape}")
        if not (np.array_equal(x.scale, y.scale) and np.array_equal(x.zero_point, y.zero_point)):
            raise InputError(f"{x} must have the scale and zero point of {y}")
    return lambda *parts: Outcome(np.concatenate(parts, axis + 1))
