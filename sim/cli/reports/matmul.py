"""What `qmac matmul` prints."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ....model.arrays import Array
from .display import matrix_text, print_table, say

_MOST_LISTED = 8
_SCHEMES = {
    "per-tensor": ("one", "one"),
    "per-channel": ("one", "each column"),
    "per-token": ("each row", "each column"),
    "outliers": ("each row", "each column"),
}


def show_matmul(report: Mapping[str, Any], y: Array) -> None:
    for remark in report["remarks"]:
        say(remark)
    if "compare" in report:
        _show_comparison(report)
    else:
        kind = f"codes ({report['format']})" if "format" in report else report["kind"]
        say(f"{' x '.join(map(str, y.shape))} {kind}", bold=True)
        say(f"{matrix_text(y)}\n")
        _show_cost(report)
        if "mse" in report:
            _show_quantization(report)
    for sentence in report["runtime_differences"]:
        say(sentence, "yellow")


def _show_cost(report: Mapping[str, Any]) -> None:
    facts = [f"{report['macs']:,} MACs"] if report["macs"] else []
    facts.append(
        f"{report['acc_overflowed']:,} accumulators and {report['overflowed']:,} codes overflowed"
    )
    say(f"{'; '.join(facts)}.")
    if "acc_bits_needed" in report:
        say(
            f"These inputs need {report['acc_bits_needed']}-bit accumulators; "
            f"{report['acc_bits_safe']} bits are safe for every x with this w."
        )
    build, about = report["build"], "About " if report["cycles_estimated"] else ""
    cost = [f"{about}{report['cycles']:,} cycles"]
    if "utilization" in report:
        if report["matmul_cycles"] != report["cycles"]:
            cost[0] += f" with the quantizing, and {report['matmul_cycles']:,} for the matmul"
        cost[0] += f" on the {build['rows']} x {build['cols']} array"
        cost.append(f"utilization {report['utilization']:.1%}")
    if "bytes_read" in report:
        cost.append(f"{report['bytes_read']:,} bytes read and {report['bytes_written']:,} written")
    say(f"{'; '.join(cost)}.")


def _show_quantization(report: Mapping[str, Any]) -> None:
    for name, lines in (("x", "rows"), ("w", "columns")):
        scale, zero_point = report[f"{name}_scale"], report[f"{name}_zero_point"]
        each = f", for its {scale.size:,} {lines}" if scale.ndim else ""
        say(f"{name}{each}: S = {_brief(scale)}, Z = {_brief(zero_point)}")
    if "outlier_columns" in report:
        say(_outliers(report["outlier_columns"], report["outlier_threshold"]))
    say(
        f"Mean squared error against the float product: {report['mse']:.4g} "
        f"(SQNR {report['sqnr_db']:.1f} dB)"
    )


def _show_comparison(report: Mapping[str, Any]) -> None:
    print_table(
        "Error against the float product",
        ["scheme", "scales of x", "scales of w", "in float", "MSE", "largest error", "SQNR, dB"],
        [
            [
                name,
                *_SCHEMES[name],
                len(row["outlier_columns"]),
                f"{row['mse']:.4g}",
                f"{row['max_abs']:.4g}",
                f"{row['sqnr_db']:.1f}",
            ]
            for name, row in report["compare"].items()
        ],
        left=3,
    )
    say(_outliers(report["compare"]["outliers"]["outlier_columns"], report["outlier_threshold"]))


def _outliers(columns: Array, threshold: float) -> str:
    if not len(columns):
        return f"No column of x reaches {threshold:g}, so none is multiplied in float."
    listed = ", ".join(map(str, columns[:_MOST_LISTED]))
    more = f" and {len(columns) - _MOST_LISTED:,} more" if len(columns) > _MOST_LISTED else ""
    return f"Columns of x that reach {threshold:g}, and are multiplied in float: {listed}{more}."


def _brief(values: Array) -> str:
    if values.min() == values.max():
        return str(values.flat[0])
    if values.size <= _MOST_LISTED:
        return np.array2string(values, 1000)
    return f"{values.min():.4g} to {values.max():.4g}"
