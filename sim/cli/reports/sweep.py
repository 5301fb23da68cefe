"""What `qmac sweep` tells: a table of sizes and one of widths, or a row for each pair."""

import csv
import io
from typing import Any, NamedTuple

import numpy as np

from ....model import Overflow
from ....model.network import Plan, Run
from ...verify.sweep import Effect, Size, narrowest
from ..inputs.network import TestSet
from ..options.engine import EngineFlags
from .display import print_table, say

Row = dict[str, Any]


class Effects(NamedTuple):
    widest: Effect
    """Of 32-bit accumulators."""
    each: dict[tuple[int, Overflow], Effect]


def describe_sweep(
    plan: Plan,
    test_set: TestSet,
    run: Run,
    where: EngineFlags,
    sizes: list[Size],
    acc_bits: list[int],
    effects: Effects | None,
) -> Row:
    """The report, as `--json` prints it. With no `effects`, there were no samples."""
    needed = max(layer.acc_bits_needed or 0 for layer in run.layers) if effects else None
    safe = max(layer.acc_bits_safe or 0 for layer in run.layers)
    samples, npu = len(test_set.samples), where.npu_build()
    widths = [_width(bits, bits >= safe, effects, test_set) for bits in acc_bits]
    accuracy = _accuracy(effects.widest, test_set) if effects else None
    for mode in Overflow:
        best = narrowest({row["acc_bits"]: _loses_nothing(row, mode, accuracy) for row in widths})
        for row in widths:
            row[f"best_{mode}"] = row["acc_bits"] == best
    size_rows = [_size(size, samples) for size in sizes]
    report = {
        "network": plan.network.name,
        "samples": samples if effects else 0,
        "profile": plan.settings.profile.name,
        "top": where.top,
        "cycles_estimated": bool(npu),
        "macs": sum(layer.macs for layer in run.layers),
        "runtime_layers_with_macs": sum(step.has_macs for _, step in plan.runtime_nodes),
        "acc_bits_needed": needed or None,
        "acc_bits_safe": safe or None,
        "accuracy": accuracy,
        "sizes": size_rows,
        "widths": widths,
        "results": [size | width for size in size_rows for width in widths],
    }
    if npu:
        report |= {"bus_bits": npu.bus_bits, "buffer_kib": npu.buffer_kib}
        report["memory_latency"] = where.latency
    return report


def _size(size: Size, samples: int) -> Row:
    return {
        "rows": size.array.rows,
        "cols": size.array.cols,
        "lanes": size.array.lanes,
        "cells": size.cells,
        "cycles": size.cycles,
        "cycles_per_sample": size.cycles / samples,
        "utilization": size.utilization,
        "macs_on_host": size.macs_on_host,
        "best_size": size.best,
    }


def _width(bits: int, safe: bool, effects: Effects | None, test_set: TestSet) -> Row:
    row: Row = {"acc_bits": bits, "safe": safe}
    for measure in ("overflows", "changed", "accuracy"):
        row |= dict.fromkeys(f"{measure}_{mode}" for mode in Overflow)
    for mode in Overflow:
        if effects:
            effect = effects.each[bits, mode]
            changed = effect.predictions != effects.widest.predictions
            row[f"overflows_{mode}"] = effect.overflows
            row[f"changed_{mode}"] = int(np.count_nonzero(changed))
            row[f"accuracy_{mode}"] = _accuracy(effect, test_set)
        elif safe:
            row[f"overflows_{mode}"] = 0
    return row


def _accuracy(effect: Effect, test_set: TestSet) -> float | None:
    correct = test_set.correct(effect.predictions)
    return None if correct is None else correct / len(effect.predictions)


def _loses_nothing(row: Row, mode: Overflow, accuracy: float | None) -> bool:
    if accuracy is None:
        return bool(row[f"overflows_{mode}"] == 0)
    return bool(row[f"accuracy_{mode}"] >= accuracy)


def csv_text(report: Row) -> str:
    """What is not known is an empty cell."""
    text, rows = io.StringIO(), report["results"]
    writer = csv.DictWriter(text, [*rows[0], "cycles_estimated"], lineterminator="\n")
    writer.writeheader()
    writer.writerows(row | {"cycles_estimated": report["cycles_estimated"]} for row in rows)
    return text.getvalue()


def title_of(report: Row) -> str:
    count = report["samples"]
    samples = f"{count:,} sample{'s' * (count > 1)}" if count else "no samples"
    return f"{report['network']}, {samples} ({report['profile']})"


def best_width_means(report: Row) -> str:
    if report["accuracy"] is not None:
        return "the narrowest that loses no accuracy"
    return "the narrowest with no overflow" if report["samples"] else "the narrowest that is safe"


def show_sweep(report: Row) -> None:
    say(title_of(report), bold=True)
    say()
    sizes, widths = report["sizes"], report["widths"]
    estimated = "estimated\n" * report["cycles_estimated"]
    _show(
        {
            "array": [f"{row['rows']}x{row['cols']}" for row in sizes],
            "lanes": _cells(sizes, "lanes"),
            "cells": _cells(sizes, "cells"),
            f"{estimated}cycles": _cells(sizes, "cycles"),
            "cycles\na sample": _cells(
                sizes * (report["samples"] > 1), "cycles_per_sample", ",.0f"
            ),
            "utilization": _cells(sizes, "utilization", ".1%"),
            "MACs left\nto the host": [f"{n:,}" if (n := r["macs_on_host"]) else "" for r in sizes],
            "best": ["*" * row["best_size"] for row in sizes],
        }
    )
    columns = {"acc bits": [str(row["acc_bits"]) for row in widths]}
    headings = {
        "overflows": "sums\noverflowed",
        "changed": "answers\nchanged",
        "accuracy": "accuracy",
    }
    for measure, heading in headings.items():
        style = ".1%" if measure == "accuracy" else ","
        columns |= {f"{heading}\n({m})": _cells(widths, f"{measure}_{m}", style) for m in Overflow}
    columns["safe for\nany input"] = ["yes" if row["safe"] else "no" for row in widths]
    columns["best"] = [", ".join(m for m in Overflow if row[f"best_{m}"]) for row in widths]
    _show(columns)
    for line in _remarks(report):
        say(line)


def _cells(rows: list[Row], key: str, style: str = ",") -> list[str]:
    return ["" if row[key] is None else format(row[key], style) for row in rows]


def _show(columns: dict[str, list[str]]) -> None:
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    print_table("", list(filled), zip(*filled.values(), strict=True), left=1)


def _remarks(report: Row) -> list[str]:
    lines = [
        "A size is best if no other is as fast with less hardware, or faster with no more.",
        f"The best width is {best_width_means(report)}.",
    ]
    if needed := report["acc_bits_needed"]:
        safe = report["acc_bits_safe"]
        lines.append(f"These samples need {needed} bits, and {safe} bits are safe for any input.")
    elif report["acc_bits_safe"]:
        lines.append(
            f"{report['acc_bits_safe']} bits are safe for any input. To count the overflows below "
            "that, add --input, and for accuracy --labels."
        )
    if report["cycles_estimated"]:
        lines.append("The NPU's cycles are estimates.")
    if theirs := report["runtime_layers_with_macs"]:
        lines.append(f"Layers that multiply in the runtime are left out: there are {theirs:,}.")
    return lines
