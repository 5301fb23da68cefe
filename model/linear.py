"""A matmul of real numbers, done in integers: calibrate, quantize, multiply, dequantize."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, numbers, per_channel, reals
from .calibration import calibrate, quantize_bias
from .errors import InputError
from .formats import Overflow
from .jobs import Engine, MatmulJob, ModelEngine, QuantizeJob, Result, require_matmul_shapes
from .profiles import DEFAULT_PROFILE, Profile, accumulator_overflow
from .quantization import Quantization, dequantize
from .requantization import Requantization


@dataclass(frozen=True, eq=False)
class RealMatmul:
    """Every stage of `real_matmul`. The operands' codes are `job.x` and `job.w`."""

    x_quantization: Quantization
    w_quantization: Quantization
    job: MatmulJob
    result: Result
    dequantized: Array


def real_matmul(
    x: ArrayLike,
    w: ArrayLike,
    bias: ArrayLike = 0,
    *,
    x_quantization: Quantization | None = None,
    w_quantization: Quantization | None = None,
    y_quantization: Quantization | None = None,
    profile: Profile | str = DEFAULT_PROFILE,
    overflow: Overflow | str = "saturate",
    acc_bits: int = 32,
    acc_overflow: Overflow | str | None = None,
    engine: Engine | None = None,
) -> RealMatmul:
    """`x @ w + bias` on `engine`. An operand with no quantization is calibrated by absmax."""
    x, w, engine = reals("x", x), reals("w", w), engine or ModelEngine()
    require_matmul_shapes(x, w)
    qx, qw = x_quantization or calibrate(x), w_quantization or calibrate(w, name="w")
    qy = y_quantization
    if qx.scale.ndim or (qy and qy.scale.ndim) or (qw.scale.ndim and qw.axis not in (1, -1)):
        raise InputError("only w can have a scale per channel, and only for its columns")
    bias = per_channel("bias", numbers("bias", bias), w.shape[1])
    bias = quantize_bias(bias, qx.scale, qw.spread("scale", w.shape))
    output = (
        None
        if qy is None
        else Requantization.from_scales(
            qx.scale,
            qw.scale,
            qy.scale,
            profile,
            zero_point=qy.zero_point,
            format=qy.format,
            overflow=overflow,
        )
    )

    operands = [QuantizeJob(x, qx, profile, overflow), QuantizeJob(w, qw, profile, overflow)]
    x_codes, w_codes = (result.y for result in engine.run(operands))
    acc_overflow = accumulator_overflow(profile, acc_bits, acc_overflow)
    job = MatmulJob(
        x_codes, w_codes, qx.zero_point, qw.zero_point, bias, output, acc_bits, acc_overflow
    )
    [result] = engine.run([job])
    if qy:
        return RealMatmul(qx, qw, job, result, dequantize(result.y, qy))
    step = qx.scale.astype(np.float64) * qw.scale
    return RealMatmul(qx, qw, job, result, (result.y * step).astype(np.float32))
