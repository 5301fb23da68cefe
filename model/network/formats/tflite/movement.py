"""Readers of the operators that move elements, of any type."""

import math
from typing import Any

import numpy as np

from ....arrays import Array, require_size
from ....errors import InputError
from ....rounding import round_float
from ...graph import axis_of
from ...ops.movement import (
    Concatenate,
    Pad,
    Resample,
    Reshape,
    ShapeOf,
    Slice,
    Split,
    Stack,
    Transpose,
)
from .reading import NotModelled, Op, Translated, zero_point_of
from .schema import StoredTensor


def reshape(op: Op) -> Translated:
    """RESHAPE, SQUEEZE and EXPAND_DIMS. TFLite Micro goes by the shape that the file declares."""
    [x], y = _unchanged(op, 0), op.output
    declared = op.micro and x.size == y.size
    shape = y.shape if declared else _new_shape(op, x)
    if math.prod(shape) != x.size:
        raise InputError(f"{x} of shape {x.shape} cannot become {y} of shape {shape}")
    return Translated(Reshape(shape), shape)


def _new_shape(op: Op, x: StoredTensor) -> tuple[int, ...]:
    rank = len(x.shape)
    if op.kind == "EXPAND_DIMS":
        axis = _axis(op, 1, rank + 1)
        return (*x.shape[:axis], 1, *x.shape[axis:])
    if op.kind == "SQUEEZE":
        axes = [axis_of(axis, rank) for axis in _listed(op, "SqueezeDims")] or range(rank)
        return tuple(size for axis, size in enumerate(x.shape) if size != 1 or axis not in axes)
    given = op.optional_input(1)
    if given and given.type == "int32" and len(given.shape) == 1:
        sizes = op.integers(1).tolist()
    else:
        sizes = [size for size in _listed(op, "NewShape") if size]  # [0] stood for a scalar
    if sizes.count(-1) > 1 or min(sizes, default=0) < -1 or 0 in sizes:
        raise InputError(f"{x} of shape {x.shape} cannot become shape {tuple(sizes)}")
    return tuple(x.size // -math.prod(sizes) if size == -1 else size for size in sizes)


def transpose(op: Op) -> Translated:
    [x] = _unchanged(op, 0)
    order = [axis_of(axis, len(x.shape)) for axis in op.integers(1).flat]
    if sorted(order) != list(range(len(x.shape))):
        raise InputError(f"{order} is no order of {len(x.shape)} axes")
    return Translated(Transpose(tuple(order)), tuple(x.shape[axis] for axis in order))


def pad(op: Op) -> Translated:
    """PAD and PADV2, which may give the value to fill with."""
    [x], amounts = _unchanged(op, 0), op.integers(1)
    if amounts.shape != (len(x.shape), 2) or (amounts < 0).any():
        raise InputError(f"{op.input(1)} must hold two sizes, 0 or more, for each axis of {x}")
    if given := op.optional_input(2):
        if given.size != 1:
            raise InputError(f"{given} must hold the one value to fill with")
        fill = op.constant(2, x.type).item()
    else:
        fill = zero_point_of(op.output) if x.scale.size and "int8" in x.type else 0
    if x.type == "int16" and op.output.zero_point.any():
        raise NotModelled(f"{op.output} is int16 with a zero point")
    sides = tuple(map(tuple, amounts.tolist()))
    return Translated(Pad(sides, fill), tuple((x.shape + amounts.sum(axis=1)).tolist()))


def strided_slice(op: Op) -> Translated:
    [x] = _unchanged(op, 0)
    begins, ends, strides = (op.integers(position).ravel().tolist() for position in (1, 2, 3))
    if not len(begins) == len(ends) == len(strides) or 0 in strides:
        raise InputError("it needs as many begins, ends and strides, and no stride of 0")

    def masked(name: str, position: int) -> bool:
        return bool(op.options.get(f"{name}Mask", 0) >> position & 1)

    positions = range(len(begins))
    named = sum(not (masked("Ellipsis", i) or masked("NewAxis", i)) for i in positions)
    if named > len(x.shape) or sum(masked("Ellipsis", i) for i in positions) > 1:
        raise InputError(f"it slices more axes than {x} has")
    index: list[Any] = []
    axis = 0
    for i, (begin, end, stride) in enumerate(zip(begins, ends, strides, strict=True)):
        if masked("Ellipsis", i):
            index.append(Ellipsis)
            axis += len(x.shape) - named
        elif masked("NewAxis", i):
            index.append(np.newaxis)
        else:
            way = slice(None if masked("Begin", i) else begin, None, stride)
            start = way.indices(x.shape[axis])[0]
            if masked("ShrinkAxis", i):
                if stride < 0 or start >= x.shape[axis]:
                    raise InputError(f"it takes no cell of axis {axis}")
                index.append(start)
            else:
                stop = start + end if op.options.get("Offset") else end
                index.append(slice(way.start, None if masked("End", i) else stop, stride))
            axis += 1
    return Translated(Slice(tuple(index)), np.broadcast_to(0, x.shape)[tuple(index)].shape)


def concatenation(op: Op) -> Translated:
    positions = tuple(range(len(op.inputs) or 1))
    parts, y = _unchanged(op, *positions), op.output
    shape = list(parts[0].shape)
    axis = axis_of(op.options.get("Axis", 0), len(shape))
    if op.options.get("FusedActivationFunction"):
        raise NotModelled("it has a fused activation")
    for x in parts:
        if len(x.shape) != len(shape) or np.delete(np.subtract(x.shape, shape), axis).any():
            raise InputError(f"{x} of shape {x.shape} does not join shape {tuple(shape)}")
        alike = np.array_equal(x.scale, y.scale) and np.array_equal(x.zero_point, y.zero_point)
        if not alike and x.type in ("int8", "uint8", "int16"):
            raise NotModelled(f"{x} does not have the scale and zero point of {y}")
    shape[axis] = sum(x.shape[axis] for x in parts)
    return Translated(Concatenate(axis), tuple(shape), positions)


def pack(op: Op) -> Translated:
    positions = tuple(range(len(op.inputs) or 1))
    shapes = {x.shape for x in _unchanged(op, *positions)}
    if len(shapes) > 1:
        raise InputError(f"its inputs differ in shape: {sorted(shapes)}")
    [shape] = shapes
    axis = axis_of(op.options.get("Axis", 0), len(shape) + 1)
    return Translated(Stack(axis), (*shape[:axis], len(positions), *shape[axis:]), positions)


def split(op: Op) -> Translated:
    [x], parts = _unchanged(op, 1), len(op.outputs)
    axis, shape = _axis(op, 0, len(x.shape)), list(x.shape)
    shape[axis], spare = divmod(shape[axis], parts)
    if spare or op.options.get("NumSplits", parts) != parts:
        raise InputError(f"{x} of shape {x.shape} does not split into its {parts} outputs")
    return Translated(Split(axis, parts), tuple(shape), (1,))


def shape(op: Op) -> Translated:
    if op.output.type not in ("int32", "int64"):
        raise InputError(f"{op.output} is {op.output.type}, which holds no shape")
    return Translated(ShapeOf(op.output.type), (len(op.input().shape),))


def resize_nearest_neighbor(op: Op) -> Translated:
    [x], sizes = _unchanged(op, 0), op.integers(1).ravel().tolist()
    images, *image, channels = op.input(0, rank=4).shape
    if len(sizes) != 2 or min(sizes) < 1:
        raise InputError(f"{op.input(1)} must hold a height and a width")
    require_size("its output", math.prod(sizes) * channels)
    corners, centres = op.options.get("AlignCorners"), op.options.get("HalfPixelCenters")

    def nearest(inputs: int, outputs: int) -> Array:
        ends = int(bool(corners and outputs > 1))
        scale = np.float32(inputs - ends) / np.float32(outputs - ends)
        places = (np.arange(outputs, dtype=np.float32) + (0.5 if centres else 0)) * scale
        cells = round_float(places, "half-away" if corners else "floor")
        return np.minimum(cells.astype(np.intp), inputs - 1)

    return Translated(
        Resample(*map(nearest, image, sizes, strict=True)), (images, *sizes, x.shape[3])
    )


def _unchanged(op: Op, *positions: int) -> list[StoredTensor]:
    """These inputs, which must have the outputs' type."""
    tensors = list(map(op.input, positions))
    if len(types := {tensor.type for tensor in (*tensors, *op.outputs)}) > 1:
        raise NotModelled(f"it mixes {' and '.join(sorted(types))}")
    return tensors


def _axis(op: Op, position: int, rank: int) -> int:
    given = op.integers(position)
    if given.size != 1:
        raise InputError(f"{op.input(position)} must hold one axis")
    return axis_of(given.item(), rank)


def _listed(op: Op, option: str) -> list[int]:
    values = op.options.get(option)
    return list(values.tolist()) if isinstance(values, np.ndarray) else []
