"""What `qmac run` tells about a network, layer by layer."""

from dataclasses import asdict
from typing import Any

import numpy as np

from ....model.arrays import Array
from ....model.network import Layer, Plan, Run, Samples
from .display import matrix_text, print_table, say

_COLUMNS = (
    "layer",
    "shape",
    "on",
    "MACs",
    "cycles",
    "utilization",
    "codes\noverflowed",
    "sums\noverflowed",
    "bits\nneeded",
)
_VALUES_SHOWN = 64
_SAMPLES_SHOWN = 16


def describe_run(plan: Plan, samples: Samples, run: Run, labels: Array | None) -> dict[str, Any]:
    """The report, as `--json` prints it."""
    settings, layers = plan.settings, run.layers
    report: dict[str, Any] = {
        "network": plan.network.name,
        "samples": len(samples),
        "profile": settings.profile.name,
        "acc_bits": settings.acc_bits,
        "acc_overflow": settings.acc_overflow,
        "overflow": settings.overflow,
        "macs": sum(layer.macs for layer in layers),
        "overflowed": sum(layer.overflowed for layer in layers),
        "acc_overflowed": sum(layer.acc_overflowed for layer in layers),
        "acc_bits_needed": max(layer.acc_bits_needed or 0 for layer in layers) or None,
        "seconds": run.seconds,
        "layers": [{k: v for k, v in vars(layer).items() if k != "work"} for layer in layers],
        "predictions": run.predictions,
    }
    if labels is not None:
        right = run.predictions == labels[: len(run.output)]
        report |= {"correct": np.count_nonzero(right), "accuracy": right.mean()}
    if run.mismatch:
        report["first_mismatch"] = asdict(run.mismatch)
    return report


def show_run(report: dict[str, Any], run: Run) -> None:
    samples = f"{report['samples']:,} sample{'s' * (report['samples'] > 1)}"
    title = (
        f"{report['network']}, {samples} ({report['profile']}; {report['acc_bits']}-bit "
        f"accumulators {report['acc_overflow']}, codes {report['overflow']})"
    )
    cells = zip(*map(_row, run.layers), strict=True)
    filled = {name: column for name, column in zip(_COLUMNS, cells, strict=True) if any(column)}
    print_table(title, list(filled), zip(*filled.values(), strict=True), left=3)
    if run.output.size <= _VALUES_SHOWN:
        say(f"Output:\n{matrix_text(run.output)}")
    if "accuracy" not in report:
        listed = ", ".join(map(str, run.predictions[:_SAMPLES_SHOWN]))
        say(f"Largest output, by sample: {listed}{', ...' * (len(run.output) > _SAMPLES_SHOWN)}")
    if report["macs"]:
        say(
            f"{report['macs']:,} MACs. {report['acc_overflowed']:,} sums overflowed; "
            f"these samples need {report['acc_bits_needed']}-bit accumulators."
        )
    if "accuracy" in report:
        right = f"{report['correct']:,} of {len(run.output):,}"
        say(f"Accuracy: {report['accuracy']:.1%} ({right}).", bold=True)


def _row(layer: Layer) -> list[str]:
    def cell(value: float | None, style: str = ",") -> str:
        return "" if value is None else format(value, style)

    shape = layer.shape[1:] if layer.shape[:1] == (1,) else layer.shape
    return [
        f"{'in' if layer.index < 0 else layer.index:>2} {layer.operator}",
        "x".join(map(str, shape)) or "1",
        layer.on,
        cell(layer.macs or None),
        cell(layer.cycles),
        cell(layer.utilization, ".1%"),
        cell(layer.overflowed),
        cell(layer.acc_overflowed if layer.macs else None),
        cell(layer.acc_bits_needed),
    ]
