"""A matmul of real numbers, done in integers: calibrate, quantize, multiply, dequantize."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .arguments import boolean, instance, real_number
from .arrays import Array, numbers, per_channel, reals, refuse_any
from .calibration import calibrate, quantize_bias
from .comparison import Errors, measure_errors
from .errors import InputError
from .formats import INT8, FormatLike, Overflow, Scheme, as_format
from .jobs import Engine, MatmulJob, QuantizeJob, Result, engine_or_model, require_matmul_shapes
from .profiles import DEFAULT_PROFILE, Profile, accumulator_overflow
from .quantization import Quantization, dequantize
from .requantization import Requantization

OUTLIER_THRESHOLD = 6.0  # the one that LLM.int8() uses


@dataclass(frozen=True, eq=False)
class RealMatmul:
    """Every stage of `real_matmul`. The operands' codes are `job.x` and `job.w`."""

    x_quantization: Quantization
    w_quantization: Quantization
    job: MatmulJob
    result: Result
    dequantized: Array
    outlier_columns: Array
    """The columns of x that were multiplied in float. In `job` they stand for zeros."""
    output: Result | None
    """The codes of y, if it has a quantization."""
    quantize_jobs: tuple[QuantizeJob, ...]


def real_matmul(
    x: ArrayLike,
    w: ArrayLike,
    bias: ArrayLike = 0,
    *,
    x_quantization: Quantization | None = None,
    w_quantization: Quantization | None = None,
    y_quantization: Quantization | None = None,
    scheme: Scheme | str | None = None,
    x_format: FormatLike = INT8,
    w_format: FormatLike = INT8,
    per_channel: bool = False,
    per_token: bool = False,
    outliers: float | None = None,
    profile: Profile | str = DEFAULT_PROFILE,
    overflow: Overflow | str = "saturate",
    acc_bits: int = 32,
    acc_overflow: Overflow | str | None = None,
    engine: Engine | None = None,
    quantizer: Engine | None = None,
) -> RealMatmul:
    """`x @ w + bias` on `engine`.

    An operand with no quantization is calibrated by `scheme`: as a whole, or w by column if
    `per_channel` and x by row if `per_token`. Columns of x that reach the magnitude `outliers`
    are multiplied in float. `quantizer` turns reals into codes, if `engine` is not to.
    """
    x, w, engine = reals("x", x), reals("w", w), engine_or_model(engine)
    quantizer = engine if quantizer is None else engine_or_model(quantizer)
    require_matmul_shapes(x, w)
    bias = _bias(bias, w.shape[1])
    accumulator = acc_bits, accumulator_overflow(profile, acc_bits, acc_overflow)
    columns = _outlier_columns(x, w, outliers)
    in_float = x[:, columns].astype(np.float64) @ w[columns] if columns.size else 0
    if columns.size:
        x, w = x.copy(), w.copy()
        x[:, columns] = w[columns] = 0
    qx = _quantization("x", x, x_quantization, scheme, x_format, boolean("per_token", per_token))
    qw = _quantization(
        "w", w, w_quantization, scheme, w_format, boolean("per_channel", per_channel)
    )
    qy = y_quantization
    if qy is not None and _varies(instance("y_quantization", qy, Quantization)):
        raise InputError("y has one scale and one zero point")

    quantize_jobs = [QuantizeJob(x, qx, profile, overflow), QuantizeJob(w, qw, profile, overflow)]
    x_codes, w_codes = (result.y for result in quantizer.run(quantize_jobs))
    step = qx.spread("scale", x.shape).astype(np.float64) * qw.scale

    if not (_varies(qx) or columns.size):  # the engine can do all of it
        steps = quantize_bias(bias, qx.scale, qw.scale)
        scaling = _requantization(qx, qw, qy, profile, overflow) if qy else None
        job = MatmulJob(
            x_codes, w_codes, qx.zero_point, qw.zero_point, steps, scaling, *accumulator
        )
        [result] = engine.run([job])
        y = dequantize(result.y, qy) if qy else (result.y * step).astype(np.float32)
        output = result if qy else None
        return RealMatmul(qx, qw, job, result, y, columns, output, tuple(quantize_jobs))

    # The array has one zero point for x. The host takes off those of the rows, and scales.
    shared = 0 if qx.zero_point.ndim else qx.zero_point
    job = MatmulJob(x_codes, w_codes, shared, qw.zero_point, 0, None, *accumulator)
    [result] = engine.run([job])
    column_sums = w_codes.sum(axis=0, dtype=np.int64) - len(w) * qw.zero_point.astype(np.int64)
    sums = result.y - (qx.spread("zero_point", x.shape) - shared) * column_sums
    y, output = (sums * step + in_float + bias).astype(np.float32), None
    if qy:
        quantize_jobs.append(QuantizeJob(y, qy, profile, overflow))
        [output] = quantizer.run(quantize_jobs[-1:])
        y = dequantize(output.y, qy)
    return RealMatmul(qx, qw, job, result, y, columns, output, tuple(quantize_jobs))


def scheme_matmuls(
    x: ArrayLike,
    w: ArrayLike,
    bias: ArrayLike = 0,
    outliers: float = OUTLIER_THRESHOLD,
    **settings: Any,
) -> dict[str, RealMatmul]:
    """`real_matmul` in four ways, each of which adds to the one before."""
    if own := settings.keys() & {"per_channel", "per_token", "x_quantization", "w_quantization"}:
        raise InputError(f"each scheme chooses its own scales, so {min(own)} cannot be given")
    ways: dict[str, dict[str, Any]] = {
        "per-tensor": {},
        "per-channel": {"per_channel": True},
        "per-token": {"per_channel": True, "per_token": True},
        "outliers": {"per_channel": True, "per_token": True, "outliers": outliers},
    }
    return {name: real_matmul(x, w, bias, **way, **settings) for name, way in ways.items()}


def compare_schemes(
    x: ArrayLike,
    w: ArrayLike,
    bias: ArrayLike = 0,
    outliers: float = OUTLIER_THRESHOLD,
    **settings: Any,
) -> dict[str, Errors]:
    """The error of each of `scheme_matmuls` against the float product."""
    matmuls = scheme_matmuls(x, w, bias, outliers, **settings)
    exact = float_product(x, w, bias)
    return {name: measure_errors(exact, stages.dequantized) for name, stages in matmuls.items()}


def float_product(x: ArrayLike, w: ArrayLike, bias: ArrayLike = 0) -> Array:
    """`x @ w + bias` in float64: what the integers stand in for."""
    with np.errstate(all="ignore"):
        product = np.asarray(x, np.float64) @ np.asarray(w, np.float64)
        return np.asarray(product + _bias(bias, product.shape[1]))


def _bias(bias: ArrayLike, channels: int) -> Array:
    values = per_channel("bias", numbers("bias", bias), channels)
    refuse_any("bias", values, ~np.isfinite(values), "is not finite")
    return values


def _outlier_columns(x: Array, w: Array, threshold: float | None) -> Array:
    if threshold is None:
        return np.empty(0, np.int64)
    if not real_number("outliers", threshold) > 0:
        raise InputError(f"the outliers' threshold must be above 0, not {threshold}")
    for name, operand in (("x", x), ("w", w)):
        refuse_any(name, operand, ~np.isfinite(operand), "is not a finite float32")
    with np.errstate(over="ignore"):
        return np.flatnonzero(np.abs(x).max(axis=0) >= np.float32(threshold))


def _quantization(
    name: str,
    operand: Array,
    given: Quantization | None,
    scheme: Scheme | str | None,
    format: FormatLike,
    each: bool,
) -> Quantization:
    """A scale may vary only along the axis that the sum does not run over."""
    axis, lines = (0, "row") if name == "x" else (1, "column")
    if given is None:
        q = calibrate(operand, scheme, as_format(format), axis if each else None, name=name)
    elif each:
        raise InputError(f"{name} has its scale given, so it cannot be calibrated by {lines}")
    else:
        q = instance(f"{name}_quantization", given, Quantization, "calibrate")
    if _varies(q) and q.axis not in (axis, axis - 2):
        raise InputError(f"{name} can have a scale for each {lines} (axis={axis}), or one for all")
    if q.format.bits > INT8.bits:
        raise InputError(f"the array multiplies codes of up to 8 bits, and {name} is {q.format}")
    return q


def _varies(q: Quantization) -> bool:
    return bool(q.scale.ndim or q.zero_point.ndim)


def _requantization(
    qx: Quantization,
    qw: Quantization,
    qy: Quantization,
    profile: Profile | str,
    overflow: Overflow | str,
) -> Requantization:
    settings = {"zero_point": qy.zero_point, "format": qy.format, "overflow": overflow}
    return Requantization.from_scales(qx.scale, qw.scale, qy.scale, profile, **settings)
