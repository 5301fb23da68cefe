"""`qmac matmul`."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from ....model import (
    Case,
    Engine,
    Format,
    InputError,
    Job,
    MatmulJob,
    ModelEngine,
    Quantization,
    QuantizeJob,
    QuantizeMethod,
    RequantizeMethod,
    Result,
    Scheme,
    get_profile,
    measure_errors,
    real_matmul,
)
from ....model.arrays import Array
from ....model.differences import real_bias_differences, runtime_differences, sentences
from ....model.linear import OUTLIER_THRESHOLD, float_product, scheme_matmuls
from ....model.profiles import DEFAULT_PROFILE
from .. import options
from ..inputs.numbers import INTEGER, REAL
from ..inputs.operands import read_operands
from ..inputs.tensors import read_values, write_tensor
from ..options.engine import EngineFlags, Verdict, engine_flags
from ..reports.matmul import show_matmul
from ..reports.matmul_cost import matmul_cost

_ONLY_FOR_CODES = ("multiplier", "shift", "activation_min", "activation_max")


@dataclass(frozen=True)
class Calibration:
    """The flags that only reals can use."""

    scheme: str | None = None
    per_channel: bool = False
    per_token: bool = False
    outliers: float | None = None
    compare: bool = False


@click.command("matmul")
@click.argument("files", nargs=-1, required=True, type=options.INPUT_FILE, metavar="CASE.npz | X W")
@click.option("--bias", type=options.INPUT_FILE, help="A file with a bias for each column.")
@options.stacked(
    *(click.option(f"--{t}-scale", type=REAL, help=f"The scale of {t}.") for t in "xwy"),
    *(
        click.option(f"--{t}-zero-point", type=INTEGER, help=f"The zero point of {t}.")
        for t in "xwy"
    ),
)
@click.option("--multiplier", type=INTEGER, help="m, in place of the scales.")
@click.option("--shift", type=INTEGER, help="n, to go with --multiplier.")
@click.option("--activation-min", type=INTEGER, help="The lowest code to give, as for ReLU.")
@click.option("--activation-max", type=INTEGER, help="The highest code to give.")
@options.code_format
@click.option("--raw", is_flag=True, help="Give the accumulators.")
@click.option(
    "--reals/--codes", default=None, help="What whole numbers are: reals to quantize, or codes."
)
@options.gathered(
    "calibration",
    Calibration,
    click.option(
        "--scheme", type=options.choice(Scheme), help="How to calibrate reals.  [default: absmax]"
    ),
    click.option("--per-channel", is_flag=True, help="Calibrate each column of w by itself."),
    click.option("--per-token", is_flag=True, help="Calibrate each row of x by itself."),
    click.option(
        "--outliers",
        type=REAL,
        metavar="T",
        help="Multiply in float the columns of x that reach magnitude T.",
    ),
    click.option("--compare", is_flag=True, help="Show the error under each of these schemes."),
)
@options.profile
@options.method(RequantizeMethod, QuantizeMethod)
@options.rounding
@options.overflow
@options.acc_overflow
@engine_flags(npu=True)
@options.text_files
@options.output_file(".npy", ".csv")
@options.as_json
def command(
    files: tuple[Path, ...],
    bias: Path | None,
    raw: bool,
    reals: bool | None,
    calibration: Calibration,
    where: EngineFlags,
    output: Path | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Multiply x (M, K) by w (K, N), from a case file or two tensor files.

    Integers are codes. They give accumulators, or codes if there are scales or a multiplier.
    Floats are calibrated and quantized first. They give reals, or codes if there is a --y-scale.
    A case file's y is checked if it has one.
    """
    settings |= {"acc_bits": where.acc_bits, "bias": read_values(bias) if bias else None}
    case, reals, remarks = read_operands(files, reals, calibration != Calibration(), settings)
    needs = {"acc_bits": case.setting("acc_bits", 32), "code_bits": case.format().bits}

    def engines(engine: Engine) -> dict[str, Any]:
        """The NPU has no quantizer, so its host does that."""
        return {"engine": engine, "quantizer": ModelEngine() if where.top == "npu" else engine}

    def multiply(engine: Engine, raw: bool) -> _Product:
        if reals:
            return _multiply_reals(case, engines(engine), raw, calibration)
        return _multiply_codes(case, engine, raw)

    verdict, report = Verdict(), dict[str, Any](remarks=remarks)
    with where.engine(verdict, **needs) as engine:
        product = multiply(engine, raw)
        if calibration.compare:
            report |= _compare(case, engines(engine), calibration)
    if "y" in case.fields:
        # The file's y holds codes if the case has scales, whatever was asked to be shown.
        gives_codes = case.fields.keys() & {"y_scale", "multiplier"}
        y = multiply(ModelEngine(), False).y if raw and gives_codes else product.y
        if y.dtype.kind == "f":
            raise InputError("y is compared bit for bit, so it needs a y_scale, or --raw")
        verdict.expect(case.expected(y.shape), y)

    report |= product.facts | _describe(product, case)
    report |= matmul_cost(product.job, product.result, product.quantize_jobs, where, needs)
    if output:
        write_tensor(output, product.y)
    if not as_json:
        show_matmul(report, product.y)
    verdict.conclude(as_json, report if output else report | {"y": product.y})


@dataclass(frozen=True)
class _Product:
    y: Array
    job: Job
    result: Result
    overflowed: Array
    """Which codes of `y` overflowed."""
    format: Format | None
    """Of `y`, if it holds codes."""
    facts: dict[str, Any]
    quantize_jobs: tuple[QuantizeJob, ...] = ()
    x_format: Format | None = None
    """The format of x, if it is narrower than its type."""


def _multiply_codes(case: Case, engine: Engine, raw: bool) -> _Product:
    job = case.job()
    assert not isinstance(job, QuantizeJob)
    if raw:
        if not isinstance(job, MatmulJob):
            raise InputError("this case only requantizes, so --raw has no sums to give")
        job = replace(job, output=None)
    started = time.perf_counter()
    [result] = engine.run([job])
    facts = {"seconds": time.perf_counter() - started}
    format = job.output.format if job.output else None
    return _Product(result.y, job, result, result.overflowed, format, facts)


def _multiply_reals(
    case: Case, engines: dict[str, Any], raw: bool, calibration: Calibration
) -> _Product:
    (x, w, bias), y_quantization = _real_operands(case), _given(case, "y", case.format())
    settings = _real_settings(case, calibration)
    started = time.perf_counter()
    stages = real_matmul(
        x,
        w,
        bias,
        x_quantization=_given(case, "x", settings["x_format"]),
        w_quantization=_given(case, "w", settings["w_format"]),
        y_quantization=None if raw else y_quantization,
        per_channel=calibration.per_channel,
        per_token=calibration.per_token,
        outliers=calibration.outliers,
        **engines,
        **settings,
    )
    facts: dict[str, Any] = {"seconds": time.perf_counter() - started}
    facts |= measure_errors(float_product(x, w, bias), stages.dequantized)._asdict()
    for name, q in (("x", stages.x_quantization), ("w", stages.w_quantization)):
        facts |= {f"{name}_scale": q.scale, f"{name}_zero_point": q.zero_point}
    if calibration.outliers is not None:
        facts["outlier_threshold"] = calibration.outliers
        facts["outlier_columns"] = stages.outlier_columns
    last = stages.output or stages.result
    return _Product(
        last.y if raw or stages.output else stages.dequantized,
        stages.job,
        stages.result,
        last.overflowed,
        case.format() if stages.output else None,
        facts,
        stages.quantize_jobs,
        stages.x_quantization.format,
    )


def _compare(case: Case, engines: dict[str, Any], calibration: Calibration) -> dict[str, Any]:
    if given := [f"{name}_scale" for name in "xwy" if f"{name}_scale" in case.fields]:
        raise InputError(f"--compare chooses its own scales, so it takes no {given[0]}")
    x, w, bias = _real_operands(case)
    threshold = OUTLIER_THRESHOLD if calibration.outliers is None else calibration.outliers
    matmuls = scheme_matmuls(x, w, bias, threshold, **engines, **_real_settings(case, calibration))
    exact = float_product(x, w, bias)
    rows = {
        name: measure_errors(exact, stages.dequantized)._asdict()
        | {"outlier_columns": stages.outlier_columns}
        for name, stages in matmuls.items()
    }
    return {"compare": rows, "outlier_threshold": threshold}


def _real_operands(case: Case) -> tuple[Array, Array, Array]:
    if unusable := [key for key in _ONLY_FOR_CODES if key in case.fields]:
        raise InputError(f"{unusable[0]} goes with operands that are codes, and these are reals")
    return case.fields["x"], case.fields["w"], case.fields.get("bias", np.zeros(()))


def _real_settings(case: Case, calibration: Calibration) -> dict[str, Any]:
    format, profile = case.format(), get_profile(case.setting("profile", DEFAULT_PROFILE))
    operand_bits = min(format.bits, 8)
    return {
        "scheme": calibration.scheme,
        "x_format": Format(operand_bits, format.signed),
        "w_format": Format(operand_bits),
        "profile": profile.override(case.setting("method"), case.setting("rounding")),
        "overflow": case.setting("overflow", "saturate"),
        "acc_bits": case.setting("acc_bits", 32),
        "acc_overflow": case.acc_overflow,
    }


def _given(case: Case, name: str, format: Format) -> Quantization | None:
    scale, zero_point = f"{name}_scale", f"{name}_zero_point"
    if scale in case.fields:
        return Quantization(case.fields[scale], case.fields.get(zero_point, 0), format)
    if zero_point in case.fields:
        raise InputError(f"{zero_point} needs {scale}")
    return None


def _describe(product: _Product, case: Case) -> dict[str, Any]:
    job, y, profile = product.job, product.y, case.setting("profile", DEFAULT_PROFILE)
    differences = set().union(
        *(runtime_differences(each, profile) for each in (job, *product.quantize_jobs))
    )
    if product.quantize_jobs and isinstance(job, MatmulJob):
        differences |= real_bias_differences(job, profile)
    report = {
        "shape": y.shape,
        "kind": "codes" if product.format else "reals" if y.dtype.kind == "f" else "accumulators",
        "macs": job.macs if isinstance(job, MatmulJob) else 0,
        "overflowed": np.count_nonzero(product.overflowed),
        "acc_overflowed": np.count_nonzero(product.result.acc_overflowed),
        "runtime_differences": sentences(differences),
    }
    if product.format:
        report["format"] = str(product.format)
    if isinstance(job, MatmulJob):
        report["acc_overflow"] = job.acc_overflow
        report["acc_bits_needed"] = job.needed_bits()
        report["acc_bits_safe"] = job.safe_bits(product.x_format)
    return report
