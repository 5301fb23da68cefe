"""The worked examples as tables: the lecture's value, the model's and the RTL's, side by side."""

from typing import Any

import numpy as np

from ....model import RealMatmul, dequantize, measure_errors
from ....model.arrays import Array
from ....model.lectures import matmul_example
from ...verify.lectures import WorkedLectures, WorkedQuantization
from .display import print_table, say

_SIDES = ("lecture", "model", "RTL")


def show_lectures(worked: WorkedLectures, npu_sums: Array | None) -> None:
    ranges = [q for q in worked.quantizations if "range" in q.example.printed]
    tensors = [q for q in worked.quantizations if q not in ranges]
    print_table(
        "A range of reals in 2, 3 and 8 bits: divide, round, add Z, clamp",
        ["example", "overflow", "S", "Z", "real", *_SIDES, "dequantized"],
        [row for q in ranges for row in _range_rows(q)],
        left=2,
    )
    print_table(
        "Tensors in int8, by absmax and by zero-point, with and without an outlier",
        ["example", "from", "codes", "MSE"],
        [row for q in tensors for row in _tensor_rows(q)],
        left=3,
    )
    _show_matmul(worked.model_matmul, worked.rtl_matmul, npu_sums)


def _reals(worked: WorkedQuantization, codes: Array) -> Array:
    q = worked.example.quantization
    return dequantize(codes.clip(q.format.qmin, q.format.qmax), q)


def _range_rows(worked: WorkedQuantization) -> list[tuple[object, ...]]:
    example, q = worked.example, worked.example.quantization
    label = (
        f"{example.name} {example.printed['range']}",
        worked.overflow,
        f"{q.scale:.4g}",
        q.zero_point,
    )
    values = zip(
        example.r, worked.lecture, worked.model, worked.rtl, _reals(worked, worked.rtl), strict=True
    )
    return [
        (*(label if i == 0 else [""] * len(label)), f"{r:.2f}", *codes, f"{real:.3f}")
        for i, (r, *codes, real) in enumerate(values)
    ]


def _tensor_rows(worked: WorkedQuantization) -> list[tuple[str, str, str, str]]:
    example = worked.example
    errors = [measure_errors(example.r, _reals(worked, y)).mse for y in (worked.model, worked.rtl)]
    sides = zip(
        _SIDES,
        (worked.lecture, worked.model, worked.rtl),
        (example.printed["mse"], *errors),
        strict=True,
    )
    return [(example.name, "reals", _row(example.r, "4g"), "")] + [
        ("", side, _row(codes, "4d"), f"{mse:.6f}") for side, codes, mse in sides
    ]


def _show_matmul(model: RealMatmul, rtl: RealMatmul, npu_sums: Array | None) -> None:
    example = matmul_example()
    printed = example.printed
    stages = [
        ("x to codes", example.x, printed["x_codes"], model.job.x, rtl.job.x),
        ("w to codes", example.w, printed["w_codes"], model.job.w, rtl.job.w),
    ]
    for title, reals, *codes in stages:
        rows = [
            (_row(r, "8.4g"), *(_row(c, "4d") for c in cs))
            for r, *cs in zip(reals, *codes, strict=True)
        ]
        print_table(f"The matmul: {title}", ["reals", *_SIDES], rows)
    sums = [printed["accumulators"], model.result.y, rtl.result.y]
    products = [printed["dequantized"], model.dequantized, rtl.dequantized]
    for title, style, sides in [
        ("accumulators", "6d", sums if npu_sums is None else [*sums, npu_sums]),
        ("dequantized", "7.2f", products),
    ]:
        rows = [tuple(_row(side, style) for side in row) for row in zip(*sides, strict=True)]
        print_table(f"The matmul: {title}", (*_SIDES, "NPU")[: len(sides)], rows)
    inverse = 1 / (float(rtl.x_quantization.scale) * float(rtl.w_quantization.scale))
    exact = example.x.astype(np.float64) @ example.w
    say(
        f"The lecture divides by {printed['inverse_scale_product_in_float16']}, which is "
        f"1 / (Sx Sw) = {inverse:.3f} worked in float16.\n"
        "Mean squared error against the float product: "
        f"{printed['mse_against_float16_matmul']:.3f} "
        f"in the lecture's float16, {measure_errors(exact, rtl.dequantized).mse:.3f} on the RTL.\n"
    )


def _row(values: Any, style: str) -> str:
    return " ".join(format(value, style) for value in np.asarray(values).tolist())
