"""Readers of arithmetic on single elements, and of conversions between codes and reals."""

import numpy as np

from ....arrays import Array
from ....quantization import dequantize as dequantized
from ....requantization import Requantization, multiplier_and_shift, requantize
from ...graph import CODE_TYPES
from ...ops.elementwise import (
    Add,
    Aligned,
    Extreme,
    Lookup,
    Multiply,
    Quantize,
    broadcast_shape,
    every_code,
)
from .reading import NotModelled, Op, Translated, scale_of, within_int32, zero_point_of

_SPAN = 255  # no centred code is larger


def add(op: Op) -> Translated:
    """ADD and SUB bring their operands to a common scale, twice the larger one."""
    op.require_codes(0, 1)
    real = np.float32 if op.legacy and op.kind == "SUB" else np.float64
    a, b, y = (real(scale_of(tensor)) for tensor in (op.input(0), op.input(1), op.output))
    common = 2 * max(a, b)
    aligned_a, aligned_b = (
        Aligned(zero_point_of(op.input(position)), *map(int, multiplier_and_shift(scale / common)))
        for position, scale in enumerate((a, b))
    )
    stage = op.output_stage(common / (y * 2**Add.spare_bits))
    return Translated(Add(aligned_a, aligned_b, stage, op.kind == "SUB"), _shape(op), (0, 1))


def multiply(op: Op) -> Translated:
    op.require_codes(0, 1)
    a, b = op.input(0), op.input(1)
    stage = within_int32(op.output_stage(scale_of(a) * scale_of(b) / scale_of(op.output)), _SPAN**2)
    return Translated(Multiply(zero_point_of(a), zero_point_of(b), stage), _shape(op), (0, 1))


def extreme(op: Op) -> Translated:
    op.require_codes(0, 1)
    return Translated(Extreme(larger=op.kind == "MAXIMUM"), _shape(op), (0, 1))


def quantize(op: Op) -> Translated:
    x, y = op.input(), op.output
    if x.type not in ("float32", *CODE_TYPES) or y.type not in CODE_TYPES:
        raise NotModelled(f"it turns {x.type} into {y.type}")
    if max(x.scale.size, y.scale.size) > 1:
        raise NotModelled("it has a scale for each channel")
    if x.type == "float32":
        settings = op.settings
        return Translated(Quantize(y.quantization(), settings.profile, settings.overflow), x.shape)
    return rescaling(op, op.output_stage(scale_of(x) / scale_of(y)))


def dequantize(op: Op) -> Translated:
    x, y = op.input(), op.output
    if x.type not in CODE_TYPES or y.type != "float32":
        raise NotModelled(f"it turns {x.type} into {y.type}")
    if x.scale.size > 1:
        raise NotModelled("it has a scale for each channel")
    return Translated(Lookup(dequantized(every_code(x.type), x.quantization())), x.shape)


def centred_codes(op: Op) -> Array:
    """Every code of the input, less its zero point."""
    return every_code(op.input().type).astype(np.int32) - zero_point_of(op.input())


def rescaling(op: Op, stage: Requantization) -> Translated:
    table = requantize(centred_codes(op), within_int32(stage, _SPAN))
    return Translated(Lookup(*table), op.input().shape)


def _shape(op: Op) -> tuple[int, ...]:
    return broadcast_shape(op.input(0).shape, op.input(1).shape)
