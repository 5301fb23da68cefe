"""`qmac matmul`."""

import time
from dataclasses import replace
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
    Quantization,
    QuantizeMethod,
    RealMatmul,
    RequantizeMethod,
    Result,
    Scheme,
    calibrate,
    get_profile,
    measure_errors,
    real_matmul,
)
from ....model.arrays import Array, numbers
from .. import options
from ..inputs.numbers import INTEGER, REAL
from ..inputs.tensors import read_tensor, read_values, write_tensor
from ..options.engine import EngineFlags, Verdict, engine_flags
from ..reports.display import matrix_text, say

_ONLY_FOR_CODES = ("multiplier", "shift", "activation_min", "activation_max")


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
    "--reals", is_flag=True, help="Take whole numbers as reals to quantize, not as codes."
)
@click.option(
    "--scheme", type=options.choice(Scheme), help="How to calibrate reals.  [default: absmax]"
)
@click.option("--per-channel", is_flag=True, help="Calibrate each column of w by itself.")
@options.profile
@options.method(RequantizeMethod, QuantizeMethod)
@options.rounding
@options.overflow
@options.acc_overflow
@engine_flags()
@options.output_file(".npy", ".csv")
@options.as_json
def command(
    files: tuple[Path, ...],
    bias: Path | None,
    raw: bool,
    reals: bool,
    scheme: str | None,
    per_channel: bool,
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
    case = _read(files, reals).override(
        **settings, acc_bits=where.acc_bits, bias=read_values(bias) if bias else None
    )
    needs = {"acc_bits": case.setting("acc_bits", 32), "code_bits": case.format().bits}
    verdict, report = Verdict(), dict[str, Any]()
    job: Job
    if reals or _holds_reals(case):
        with where.engine(verdict, **needs) as engine:
            started = time.perf_counter()
            stages = _multiply_reals(case, engine, scheme, per_channel, raw)
            report["seconds"] = time.perf_counter() - started
        job, result = stages.job, stages.result
        y = result.y if raw or job.output else stages.dequantized
        report |= _describe_reals(case, stages)
        if y is not result.y and "y" in case.fields:
            raise InputError("y is compared bit for bit, so it needs a y_scale, or --raw")
        verdict.expect(case.expected(job.shape), y)
    else:
        if scheme or per_channel:
            raise InputError("these operands are codes; add --reals to calibrate and quantize them")
        job = case.job()
        expected = case.expected(job.shape)
        if raw and isinstance(job, MatmulJob) and job.output:
            job, expected = replace(job, output=None), None  # the file's y holds codes
        with where.engine(verdict, **needs) as engine:
            started = time.perf_counter()
            [result] = engine.run([job])
            report["seconds"] = time.perf_counter() - started
        y = result.y
        verdict.expect(expected, y)

    if output:
        write_tensor(output, y)
    report |= _describe(job, result, y, where)
    if not as_json:
        _show(report, y)
    verdict.conclude(as_json, report if output else report | {"y": y})


def _read(files: tuple[Path, ...], reals: bool) -> Case:
    if len(files) == 2:
        return Case({"x": read_tensor(files[0]), "w": read_tensor(files[1])})
    if len(files) != 1 or files[0].suffix.lower() != ".npz":
        raise InputError("give one case file (.npz), or two tensor files, x and w")
    case = Case.load(files[0])
    if case.kind == "quantize":
        raise InputError(f"{files[0]} has no w; `qmac quantize` runs quantize cases")
    if not reals and _holds_reals(case) and case.fields.keys() & {"x_scale", "w_scale"}:
        raise InputError(
            f"{files[0]} has scales, but float operands: store codes as int8 or uint8, "
            "or add --reals if they are reals"
        )
    return case


def _holds_reals(case: Case) -> bool:
    if not case.fields.keys() >= {"x", "w"}:
        return False
    types = {name: numbers(name, case.fields[name]).dtype for name in "xw"}
    if not any(dtype.kind == "f" for dtype in types.values()):
        return False
    if any(dtype.itemsize == 1 for dtype in types.values()):
        raise InputError(
            f"x is {types['x']} but w is {types['w']}: give two sets of codes, or of reals"
        )
    return True


def _multiply_reals(
    case: Case, engine: Engine, scheme: str | None, per_channel: bool, raw: bool
) -> RealMatmul:
    fields, format = case.fields, case.format()
    if unusable := [key for key in _ONLY_FOR_CODES if key in fields]:
        raise InputError(f"{unusable[0]} goes with operands that are codes, and these are reals")

    def quantization(name: str, format: Format, axis: int | None = None) -> Quantization | None:
        if f"{name}_scale" in fields:
            return Quantization(
                fields[f"{name}_scale"], fields.get(f"{name}_zero_point", 0), format
            )
        if f"{name}_zero_point" in fields:
            raise InputError(f"{name}_zero_point needs {name}_scale")
        if name == "y":
            return None
        default = "absmax" if format.signed else "zero-point"
        return calibrate(fields[name], scheme or default, format, axis, name=name)

    operand_bits = min(format.bits, 8)
    profile = get_profile(case.setting("profile", "lecture"))
    return real_matmul(
        fields["x"],
        fields["w"],
        fields.get("bias", 0),
        x_quantization=quantization("x", Format(operand_bits, format.signed)),
        w_quantization=quantization("w", Format(operand_bits), 1 if per_channel else None),
        y_quantization=None if raw else quantization("y", format),
        profile=profile.override(case.setting("method"), case.setting("rounding")),
        overflow=case.setting("overflow", "saturate"),
        acc_bits=case.setting("acc_bits", 32),
        acc_overflow=case.acc_overflow,
        engine=engine,
    )


def _describe_reals(case: Case, stages: RealMatmul) -> dict[str, Any]:
    x, w = (np.asarray(case.fields[name], np.float64) for name in "xw")
    report: dict[str, Any] = {
        "mse": measure_errors(x @ w + case.fields.get("bias", 0), stages.dequantized).mse
    }
    for name, q in (("x", stages.x_quantization), ("w", stages.w_quantization)):
        report |= {f"{name}_scale": q.scale, f"{name}_zero_point": q.zero_point}
    return report


def _describe(job: Job, result: Result, y: Array, where: EngineFlags) -> dict[str, Any]:
    kind = (
        "reals" if y.dtype.kind == "f" else "accumulators" if y is result.accumulators else "codes"
    )
    report = {
        "shape": y.shape,
        "kind": kind,
        "macs": job.macs if isinstance(job, MatmulJob) else 0,
        "overflowed": np.count_nonzero(result.overflowed),
        "acc_overflowed": np.count_nonzero(result.acc_overflowed),
    }
    if isinstance(job, MatmulJob) and result.cycles:
        build = where.build()
        report["utilization"] = job.macs / (result.cycles * build.rows * build.cols)
    return report


def _show(report: dict[str, Any], y: Array) -> None:
    say(f"{' x '.join(map(str, y.shape))} {report['kind']}", bold=True)
    say(matrix_text(y))
    facts = [
        f"{report['macs']:,} MACs",
        f"{report['acc_overflowed']:,} accumulators and {report['overflowed']:,} codes overflowed",
    ]
    if "utilization" in report:
        facts.append(f"utilization {report['utilization']:.1%}")
    say(f"\n{'; '.join(facts)}.")
    if "mse" in report:
        for name in "xw":
            scale, zero_point = report[f"{name}_scale"], report[f"{name}_zero_point"]
            say(f"{name}: S = {scale!s}, Z = {zero_point!s}")
        say(f"Mean squared error against the float product: {report['mse']:.4g}")
