"""Readers of the layers that sum products."""

import math
from typing import Any

import numpy as np

from ....arrays import Array, codes, format_of, refuse_any
from ....errors import InputError
from ....profiles import ScaleRule, get_profile
from ...ops.composites import BatchMatMul, Late, Reshaped, TransposedConvolution
from ...ops.elementwise import broadcast_shape
from ...ops.mac_layers import Convolution, Depthwise, MatMul, convolution
from ...windows import Slide, Window
from .reading import FIXED_POINT, SAME, NotModelled, Op, Translated, scale_of, zero_point_of

_MOST_PHASES = 4096


def conv_2d(op: Op) -> Translated:
    w, x = _weights(op, rank=4), op.input(0, rank=4)
    groups, spare = divmod(x.shape[3], w.shape[3])
    if spare or len(w) % groups:
        raise InputError(f"weights of shape {w.shape} do not suit {x.shape[3]} input channels")
    window = op.window(*w.shape[1:3])
    layer = convolution(np.moveaxis(w, 0, 3), window, groups, **_arithmetic(op, channel_axis=0))
    return Translated(layer, layer.output_shape(x.shape))


def depthwise_conv_2d(op: Op) -> Translated:
    w, x = _weights(op, rank=4), op.input(0, rank=4)
    multiplier, spare = divmod(w.shape[3], x.shape[3])
    if len(w) != 1 or spare:
        raise InputError(f"weights of shape {w.shape} do not suit {x.shape[3]} input channels")
    if op.micro and op.options.get("DepthMultiplier") != multiplier:
        raise NotModelled("its depth multiplier disagrees with its shapes")
    window = op.window(*w.shape[1:3])
    layer = Depthwise(w=w[0], window=window, multiplier=multiplier, **_arithmetic(op, 3))
    return Translated(layer, layer.output_shape(x.shape))


def transpose_conv(op: Op) -> Translated:
    w, x, shape = _weights(op, rank=4, x=2), op.input(2, rank=4), op.integers(0).ravel().tolist()
    if len(shape) != 4 or min(shape) < 1 or (x.shape[3], shape[3]) != (w.shape[3], len(w)):
        raise InputError(f"weights of shape {w.shape} do not turn {x.shape} into {tuple(shape)}")

    def cut(slide: Slide, size: int) -> Slide:
        return slide.same(size) if op.options["Padding"] == SAME else slide

    window = Window(*map(cut, op.slides(*w.shape[1:3]), shape[1:3], strict=True))
    if window.down.stride * window.across.stride > _MOST_PHASES:
        raise NotModelled("its strides are huge")
    layer = Convolution(w=np.moveaxis(w, 0, 3), window=window, **_arithmetic(op, 0, x=2, bias=3))
    return Translated(
        TransposedConvolution(layer, tuple(shape[1:3])), (x.shape[0], *shape[1:]), (2,)
    )


def fully_connected(op: Op) -> Translated:
    op.require_codes(0, 1)
    x, w = op.input(), op.input(1)
    if op.options.get("WeightsFormat") or len(w.shape) != 2:
        raise NotModelled("its weights are not a plain matrix")
    (channels, depth), fields = w.shape, _arithmetic(op, channel_axis=0)
    rows, spare = divmod(x.size, depth)
    if spare:
        raise InputError(f"{x} of shape {x.shape} does not divide into rows of {depth}")
    keep = op.options.get("KeepNumDims") and x.shape[-1:] == (depth,)
    shape = (*x.shape[:-1], channels) if keep else (rows, channels)
    if op.micro and op.output.shape[-1:] == (channels,) and op.output.size == math.prod(shape):
        shape = op.output.shape  # TFLite Micro goes by the file

    def with_weights(values: Array) -> MatMul | Reshaped:
        layer = MatMul(w=values.T, w_varies=w.data is None, **fields)
        as_it_is = x.shape == (*shape[:-1], depth)
        return layer if as_it_is else Reshaped(layer, (rows, depth), shape)

    if w.data is None:
        return Translated(Late(lambda x, w: (with_weights(w), [x])), shape, (0, 1))
    return Translated(with_weights(w.data), shape)


def batch_matmul(op: Op) -> Translated:
    op.require_codes(0, 1)
    x, w, settings = op.input(0), op.input(1), op.settings
    if x.type != "int8" or w.scale.size > 1:
        raise NotModelled(f"{w} is {'per channel' if w.scale.size > 1 else w.type}")
    if min(len(x.shape), len(w.shape)) < 2:
        raise InputError(f"shapes {x.shape} and {w.shape} are not both matrices")
    turn_x, turn_w = bool(op.options.get("AdjX")), bool(op.options.get("AdjY"))
    rows, depth = x.shape[-2:][:: -1 if turn_x else 1]
    w_depth, channels = w.shape[-2:][:: -1 if turn_w else 1]
    if depth != w_depth:
        raise InputError(f"shapes {x.shape} and {w.shape} do not multiply")
    shape = (*broadcast_shape(x.shape[:-2], w.shape[:-2]), rows, channels)
    scale = _scale_rule(op, w.scale).combine(x.scale, w.scale, op.output.scale)
    product = BatchMatMul(
        x_zero_point=zero_point_of(x),
        w_zero_point=zero_point_of(w),
        output=op.output_stage(scale),
        acc_bits=settings.acc_bits,
        acc_overflow=settings.acc_overflow,
        transpose_x=turn_x,
        transpose_w=turn_w,
        constant_w=w.data is not None,
    )
    if w.data is not None and w.size == depth * channels and not turn_x:
        matrix = w.data.reshape(w.shape[-2:])
        layer = product.by(matrix.T if turn_w else matrix)
        as_it_is = len(shape) == len(x.shape)
        return Translated(layer if as_it_is else Reshaped(layer, x.shape, shape), shape)
    return Translated(product, shape, (0, 1))


def _weights(op: Op, rank: int, x: int = 0) -> Array:
    op.require_codes(x, 1)
    return op.constant(1, op.input(1, rank).type)


def _scale_rule(op: Op, w_scale: Array) -> ScaleRule:
    dense = op.kind in ("FULLY_CONNECTED", "BATCH_MATMUL")
    return (op.settings.profile if dense else FIXED_POINT).rule_for(w_scale)


def _arithmetic(op: Op, channel_axis: int, x: int = 0, bias: int = 2) -> dict[str, Any]:
    """The fields that every `MacLayer` has, but for the weights."""
    w, settings, dense = op.input(1), op.settings, op.kind == "FULLY_CONNECTED"
    channels, per_channel = w.shape[channel_axis], w.scale.size > 1
    if not w.scale.size:
        raise InputError(f"{w} has no scale")
    if per_channel and (w.axis != channel_axis or w.scale.size != channels):
        if w.shape[w.axis :][:1] == w.scale.shape:
            raise NotModelled(f"{w} has its scales along axis {w.axis}")
        raise InputError(f"{w} must have one scale, or one for each output channel")
    # The runtimes read the weights' zero point only in uint8, or in a dense layer with one scale.
    reads_zero_point = not per_channel and (dense or w.type == "uint8")
    if w.type == "uint8" and per_channel:
        raise NotModelled(f"{w} is uint8 with a scale for each channel")
    if w.zero_point.any() and not reads_zero_point:
        raise NotModelled(f"{w} is int8 with a zero point")
    w_zero_point = codes(f"{w}: zero_point", w.zero_point[:1], format_of(np.empty(0, w.type)))

    # A channel whose weights were all 0 may have scale 0, or one too small for a normal float32.
    w_scale = w.scale
    refuse_any(f"{w}: scale", w_scale, ~(w_scale >= 0) | np.isinf(w_scale), "is no scale")
    dead = w_scale < np.finfo(np.float32).smallest_normal
    scales = scale_of(op.input(x)), np.where(dead, 1, w_scale), scale_of(op.output)
    scale = _scale_rule(op, w_scale).combine(*scales) * np.where(dead, w_scale, 1)
    profile = settings.profile
    if not dense:
        profile = get_profile(profile.convolution_profile or profile)
    return {
        "x_zero_point": zero_point_of(op.input(x)),
        "w_zero_point": int(w_zero_point.sum()),
        "bias": _bias(op, bias, channels),
        "output": op.output_stage(scale, profile),
        "acc_bits": settings.acc_bits,
        "acc_overflow": settings.acc_overflow,
    }


def _bias(op: Op, position: int, channels: int) -> Array:
    tensor = op.optional_input(position)
    if tensor is None:
        return np.zeros(channels, np.int32)
    if tensor.size != channels:
        raise InputError(f"{tensor} must hold {channels} biases, but has shape {tensor.shape}")
    return op.constant(position, "int32").ravel()
