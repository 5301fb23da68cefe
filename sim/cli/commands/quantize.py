"""`qmac quantize`."""

from pathlib import Path
from typing import Any

import click
import numpy as np

from ....model import Errors, QuantizeJob, Result, dequantize, measure_errors
from ....model.arrays import Array
from ....model.differences import runtime_differences, sentences
from ....model.scaling import Scaling
from .. import options
from ..inputs.tensors import write_tensor
from ..options.engine import EngineFlags, Verdict, engine_flags
from ..options.scaling import read_case, scaling
from ..reports.display import matrix_text, print_table, say

_ROWS_SHOWN = 32


@click.command("quantize")
@click.argument("values", nargs=-1, required=True, metavar="VALUES... | FILE")
@scaling
@engine_flags()
@options.text_files
@options.output_file(".npy", ".csv")
@options.as_json
def command(
    values: tuple[str, ...],
    scaling: Scaling,
    where: EngineFlags,
    output: Path | None,
    as_json: bool,
) -> None:
    """Turn reals into codes.

    FILE is a tensor (.npy, .npz or text), or a case file, whose y is checked if it has one.
    """
    case, verdict = read_case(values), Verdict()
    job = scaling.job(case)
    expected, q = case.expected(job.shape), job.quantization
    with where.engine(verdict, code_bits=q.format.bits) as engine:
        [result] = engine.run([job])
    verdict.expect(expected, result.y)
    if output:
        write_tensor(output, result.y)

    # A wrong RTL can give what is no code at all. The verdict reports that.
    reals = dequantize(result.y.clip(q.format.qmin, q.format.qmax), q)
    errors = measure_errors(job.x, reals)
    report: dict[str, Any] = {
        "format": str(q.format),
        "scale": q.scale,
        "zero_point": q.zero_point,
        "overflowed": np.count_nonzero(result.overflowed),
        **errors._asdict(),
        "runtime_differences": sentences(runtime_differences(job, job.profile)),
    }
    if not as_json:
        _show(job, result, reals, errors)
        for sentence in report["runtime_differences"]:
            say(sentence, "yellow")
    verdict.conclude(
        as_json, report | ({} if output else {"codes": result.y, "dequantized": reals})
    )


def _show(job: QuantizeJob, result: Result, reals: Array, errors: Errors) -> None:
    q, profile = job.quantization, job.profile
    scale = matrix_text(q.scale) if q.scale.ndim else str(q.scale[()])
    columns = (array.flat[:_ROWS_SHOWN] for array in (job.x, result.y, reals, result.overflowed))
    flag = "wrapped" if job.overflow == "wrap" else "saturated"
    print_table(
        f"{q.format}, S = {scale}, Z = {matrix_text(q.zero_point)} "
        f"({profile.quantize_method}, {profile.quantize_rounding}, {job.overflow})",
        ["real", "code", "dequantized", "error", ""],
        [
            (
                str(r),
                code,
                real,
                float(real) - float(r),
                ("NaN" if np.isnan(r) else flag) * int(over),
            )
            for r, code, real, over in zip(*columns, strict=True)
        ],
    )
    if job.x.size > _ROWS_SHOWN:
        say(f"These are the first {_ROWS_SHOWN} of {job.x.size:,} values; -o FILE writes them all.")
    say(
        f"{np.count_nonzero(result.overflowed):,} overflowed. Mean squared error {errors.mse:.4g}, "
        f"largest error {errors.max_abs:.4g}, SQNR {errors.sqnr_db:.1f} dB."
    )
