"""Operators that work element by element. Those on codes become tables of every answer."""

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ...formats import INT32
from ...jobs import QuantizeJob
from ...overflow import Flagged
from ...quantization import dequantize as dequantized
from ...quantization import quantize as quantized
from ...requantization import multiplier_and_shift, requantize, rescale
from ..graph import CODE_TYPES, Operator, Tensor
from ..steps import FIXED_POINT, RELU, RELU6, Outcome, Settings, Step, count, output_stage

# ADD and SUB bring their operands to a common scale with this many bits to spare.
_SPARE_BITS = 20


def add(op: Operator, settings: Settings) -> Step:
    a, b = op.input(0), op.input(1)
    common = 2 * max(_scale(a), _scale(b))

    def aligned(tensor: Tensor) -> Array:
        m, n = multiplier_and_shift(_scale(tensor) / common)
        method, rounding = FIXED_POINT.requantize_method, FIXED_POINT.requantize_rounding
        return rescale(_centred(tensor) << _SPARE_BITS, m, n, method, rounding)

    sums = (np.subtract if op.kind == "SUB" else np.add).outer(aligned(a), aligned(b))
    scale = common / (_scale(op.output) * 2**_SPARE_BITS)
    return _binary(op, requantize(sums.astype(INT32.dtype), output_stage(op, settings, scale)))


def multiply(op: Operator, settings: Settings) -> Step:
    a, b = op.input(0), op.input(1)
    stage = output_stage(op, settings, _scale(a) * _scale(b) / _scale(op.output))
    return _binary(op, requantize(np.outer(_centred(a), _centred(b)), stage))


def relu(op: Operator, settings: Settings) -> Step:
    if op.kind == "RELU6" and settings.profile.name == "tflite-micro":
        # TFLite Micro clamps the input's codes, and takes no notice of the output's scale.
        low, high = quantized([0, 6], op.input().quantization(), FIXED_POINT).values
        codes = _every_code(op.input()).clip(low, high)
        return _unary(Flagged(codes, np.zeros(codes.shape, bool)))
    activation = RELU6 if op.kind == "RELU6" else RELU
    stage = output_stage(
        op, settings, _scale(op.input()) / _scale(op.output), activation=activation
    )
    return _unary(requantize(_centred(op.input()), stage))


class Quantize:
    """Float32 to codes, which the hardware's quantizer can do."""

    def __init__(self, tensor: Tensor, settings: Settings) -> None:
        self.quantization, self.settings = tensor.quantization(), settings

    def job(self, x: Array) -> QuantizeJob:
        return QuantizeJob(x, self.quantization, self.settings.profile, self.settings.overflow)

    def __call__(self, x: Array) -> Outcome:
        result = self.job(x).compute()
        return Outcome(result.y, count(result.overflowed))


def quantize(op: Operator, settings: Settings) -> Step:
    x = op.input()
    x.require_type("float32", *CODE_TYPES)
    if x.type == "float32":
        return Quantize(op.output, settings)
    stage = output_stage(op, settings, _scale(x) / _scale(op.output))
    return _unary(requantize(_centred(x), stage))


def dequantize(op: Operator, settings: Settings) -> Step:
    op.output.require_type("float32")
    reals = dequantized(_every_code(op.input()), op.input().quantization())
    return _unary(Flagged(reals, np.zeros(reals.shape, bool)))


def _scale(tensor: Tensor) -> float:
    return float(tensor.quantization().scale)


def _every_code(tensor: Tensor) -> Array:
    """In the order of their bytes, which index the tables."""
    tensor.require_type(*CODE_TYPES)
    return np.arange(256, dtype=np.uint8).view(tensor.type)


def _centred(tensor: Tensor) -> Array:
    return _every_code(tensor).astype(np.int32) - int(tensor.quantization().zero_point)


def _unary(table: Flagged) -> Step:
    return lambda x: _look_up(table, x.view(np.uint8).astype(np.intp))


def _binary(op: Operator, table: Flagged) -> Step:
    shapes = op.input(0).shape, op.input(1).shape
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError as error:
        raise InputError(f"shapes {shapes[0]} and {shapes[1]} do not broadcast") from error
    op.require_output_shape(shape)
    a_shape, b_shape = ((-1, *[1] * (len(shape) - len(own)), *own) for own in shapes)

    def step(a: Array, b: Array) -> Outcome:
        row = a.view(np.uint8).reshape(a_shape).astype(np.uint16)
        row <<= 8
        return _look_up(table, (row | b.view(np.uint8).reshape(b_shape)).astype(np.intp))

    return step


def _look_up(table: Flagged, index: Array) -> Outcome:
    return Outcome(table.values.take(index), count(table.overflowed.take(index)))
