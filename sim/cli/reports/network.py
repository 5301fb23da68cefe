"""What `qmac run` tells about a network, layer by layer."""

from dataclasses import asdict
from textwrap import shorten
from typing import Any

from ....model.arrays import Array
from ....model.network import Layer, Plan, Run
from ....model.network.results import NOT_RUN
from ..inputs.network import TestSet
from ..options.engine import EngineFlags
from .display import matrix_text, print_table, say

_COLUMNS = (
    *("layer", "shape", "on", "MACs", "cycles", "utilization", "bytes\nread", "bytes\nwritten"),
    *("codes\noverflowed", "sums\noverflowed", "bits\nneeded", "bits\nsafe"),
)
VALUES_SHOWN = 64
_SAMPLES_SHOWN = 16
_KIND_WIDTH = 44
_REASONS_SHOWN = 3


def describe_run(plan: Plan, test_set: TestSet, run: Run, predictions: Array) -> dict[str, Any]:
    """The report, as `--json` prints it."""
    settings, layers = plan.settings, run.layers
    idle = {layer.index for layer in layers if layer.on == NOT_RUN}
    report: dict[str, Any] = {
        "network": plan.network.name,
        "samples": len(test_set.samples),
        "profile": settings.profile.name,
        "acc_bits": settings.acc_bits,
        "acc_overflow": settings.acc_overflow,
        "overflow": settings.overflow,
        "stateful": plan.stateful,
        "macs": sum(layer.macs for layer in layers),
        "overflowed": sum(layer.overflowed for layer in layers),
        "acc_overflowed": sum(layer.acc_overflowed for layer in layers),
        "acc_bits_needed": max(layer.acc_bits_needed or 0 for layer in layers) or None,
        "acc_bits_safe": max(layer.acc_bits_safe or 0 for layer in layers) or None,
        "seconds": run.seconds,
        "layers": [{k: v for k, v in vars(layer).items() if k != "work"} for layer in layers],
        "runtime_layers": [
            {"index": node.index, "operator": node.kind, "on": step.runtime}
            | {"has_macs": step.has_macs, "reason": step.reason or None}
            for node, step in plan.runtime_nodes
            if step.runtime != "model" and node.index not in idle
        ],
        "runtime_differences": run.differences,
        "predictions": predictions,
    }
    if plan.passed_over:
        report["profile_reason"] = plan.passed_over
    if (correct := test_set.correct(predictions)) is not None:
        report |= {"correct": correct, "accuracy": correct / len(predictions)}
    if run.mismatch:
        report["first_mismatch"] = asdict(run.mismatch)
    return report


def describe_cycles(where: EngineFlags, run: Run) -> dict[str, Any]:
    """The hardware whose cycles the layers give, and the totals."""
    npu = where.npu_build()
    report: dict[str, Any] = {
        "on": where.on,
        "top": where.top,
        "build": asdict(where.build()),
        "cycles": sum(layer.cycles or 0 for layer in run.layers),
        "cycles_estimated": bool(npu) and where.on == "model",
    }
    if npu:
        report |= {"bus_bits": npu.bus_bits, "buffer_kib": npu.buffer_kib}
        report["memory_latency"] = where.latency
    if npu and where.on != "model":
        for name in ("bytes_read", "bytes_written"):
            report[name] = sum(getattr(layer, name) or 0 for layer in run.layers)
    return report


def show_run(report: dict[str, Any], run: Run, shared_out: bool = False) -> None:
    title = (
        f"{report['network']}, {_counted(report['samples'], 'sample')} ({report['profile']}; "
        f"{report['acc_bits']}-bit accumulators {report['acc_overflow']}, "
        f"codes {report['overflow']})"
    )
    runtimes = {layer["on"] for layer in report["runtime_layers"]}
    ran = [layer for layer in run.layers if layer.on != NOT_RUN]
    cells = zip(*(_row(layer, layer.on not in runtimes) for layer in ran), strict=True)
    filled = {name: column for name, column in zip(_COLUMNS, cells, strict=True) if any(column)}
    print_table(title, list(filled), zip(*filled.values(), strict=True), left=3)
    predictions = report["predictions"]
    if run.output.size <= VALUES_SHOWN:
        say(f"Output:\n{matrix_text(run.output)}")
    if "accuracy" not in report:
        listed = ", ".join(map(str, predictions[:_SAMPLES_SHOWN]))
        say(f"Largest output, by sample: {listed}{', ...' * (len(predictions) > _SAMPLES_SHOWN)}")
    for line in (*_totals(report), *_remarks(report, shared_out)):
        say(line)
    for line in run.differences:
        say(line, "yellow")
    if "accuracy" in report:
        right = f"{report['correct']:,} of {len(predictions):,}"
        say(f"Accuracy: {report['accuracy']:.1%} ({right}).", bold=True)


def _totals(report: dict[str, Any]) -> list[str]:
    lines, size = [], "{rows}x{cols}".format(**report["build"])
    if report["macs"]:
        lines.append(
            f"{report['macs']:,} MACs. {report['acc_overflowed']:,} sums overflowed. "
            f"These samples need {report['acc_bits_needed']}-bit accumulators; "
            f"{report['acc_bits_safe']} bits are safe for any."
        )
    if report["cycles_estimated"]:
        lines.append(f"The {size} NPU would take an estimated {report['cycles']:,} cycles.")
    elif report["on"] == "model" and report["cycles"]:
        lines.append(f"The {size} array and its quantizer would take {report['cycles']:,} cycles.")
    if "bytes_read" in report:
        moved = f"read {report['bytes_read']:,} bytes and wrote {report['bytes_written']:,}"
        lines.append(f"The NPU {moved}.")
    return lines


def _remarks(report: dict[str, Any], shared_out: bool) -> list[str]:
    lines, theirs = [], report["runtime_layers"]
    if "profile_reason" in report:
        reason = report["profile_reason"].removeprefix(f"{report['network']}: ")
        lines.append(f"The profile is {report['profile']} ({reason}).")
    if theirs:
        lines.append(f"{_counted(len(theirs), 'layer')} ran in {theirs[0]['on']}, not in qmac.")
    explained = [layer for layer in theirs if layer["reason"]]
    for layer in explained[:_REASONS_SHOWN]:
        lines.append(f"  Layer {layer['index']} ({layer['operator']}): {layer['reason']}.")
    if explained[_REASONS_SHOWN:]:
        lines.append(f"  --json gives the reasons for {len(explained) - _REASONS_SHOWN:,} more.")
    if multiplying := sum(layer["has_macs"] for layer in theirs):
        lines.append(
            f"The MACs of {multiplying:,} of them are not counted, and the accumulator flags do "
            "not apply to those."
        )
    if idle := sum(layer["on"] == NOT_RUN for layer in report["layers"]):
        lines.append(
            f"No sample entered the branches or loops that hold {_counted(idle, 'layer')}."
        )
    if report["stateful"] and report["samples"] > 1:
        alone = ", so one process ran them all" if shared_out else ""
        lines.append(f"The network has state, which carries from each sample to the next{alone}.")
    return lines


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _row(layer: Layer, ours: bool) -> list[str]:
    def cell(value: float | None, style: str = ",") -> str:
        return "" if value is None else format(value, style)

    shape = layer.shape[1:] if layer.shape[:1] == (1,) else layer.shape
    kind = shorten(layer.operator, _KIND_WIDTH, placeholder=" ...")
    return [
        f"{'in' if layer.index < 0 else layer.index:>2} {kind}",
        "" if layer.tensor < 0 else "x".join(map(str, shape)) or "1",
        layer.on,
        cell(layer.macs or None),
        cell(layer.cycles),
        cell(layer.utilization, ".1%"),
        cell(layer.bytes_read),
        cell(layer.bytes_written),
        cell(layer.overflowed if ours else None),
        cell(layer.acc_overflowed if layer.macs else None),
        cell(layer.acc_bits_needed),
        cell(layer.acc_bits_safe),
    ]
