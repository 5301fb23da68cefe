"""What `qmac check` prints for a MAC unit."""

from typing import Any

import numpy as np

from ....model.headroom import width_of
from ....tb.device.mac.lanes import Lanes
from ....tb.device.mac.unit import Arrival, Clearing, Draining, Holding, MacUnit, Marking
from ...verify.check.mac.checking import CheckedMac
from . import regression
from .display import print_table, say

_MARKINGS = {
    Marking.BEATS: "marks each beat of operands",
    Marking.RUNNING: "is an enable: it stays high until the results are out",
    Marking.FRAME: "stays high through a job, which cannot pause",
    Marking.START: "starts a job, which cannot pause",
}
_CLEARINGS = {
    Clearing.FIRST_BEAT: "comes with a job's first beat",
    Clearing.IDLE_CLOCK: "comes on the clock before a job",
    Clearing.ZERO_BEAT: "comes with a beat of zeros before a job",
}
_DRAININGS = {
    Draining.LAST_BEAT: "comes with a job's last beat",
    Draining.UNTIL_OUT: "is high while the results come out",
    Draining.ONE_CLOCK: "comes for one clock after a job",
}
_ARRIVALS = {
    Arrival.TIMED: "must be high when a result is due",
    Arrival.COUNTED: "marks each beat of results",
    Arrival.RUNNING_SUMS: "marks the sum so far, after each beat",
    Arrival.DONE: "rises when the results are there",
}


def summary(checked: CheckedMac) -> dict[str, Any]:
    device, stimulus, unit = checked.device, checked.stimulus, checked.stimulus.unit
    report = regression.summary(checked.campaign, None)
    del report["builds"]
    return {
        "top": device.top,
        "dataflow": _dataflow(unit),
        **{role: _bus(checked, role) for role in ("x", "w", "out")},
        "latency": checked.latency,
        "load_order": str(unit.w.order) if unit.is_stationary else None,
        "result_order": str(unit.out.order),
        "acc_bits": unit.out.value_bits,
        "acc_overflow": unit.overflow if stimulus.depth > unit.exact_depth else None,
        "exact_depth": unit.exact_depth,
        "depth": stimulus.depth,
        "control": _control(checked),
        **report,
        "faults": [fault for cause in report["causes"] for fault in cause["faults"]],
        "waves": list(map(str, checked.waves)),
    }


def show(checked: CheckedMac) -> None:
    report, unit = summary(checked), checked.stimulus.unit
    print_table(
        f"{report['top']} on {report['on']}: {report['dataflow']}, latency {report['latency']}",
        ["role", "ports", "read as", "block", "order", "timing", "lanes"],
        [
            [
                role,
                bus["ports"],
                bus["format"],
                "x".join(map(str, bus["block"])),
                bus["order"],
                _timing(getattr(unit, role)),
                bus["lanes"],
            ]
            for role in ("x", "w", "out")
            for bus in [report[role]]
        ],
        left=6,
    )
    for line in (*report["control"], _accumulator(checked)):
        say(line)
    if not report["failures"]:
        regression.show_coverage(checked.campaign)
        say(
            f"{report['top']} equals the model, bit for bit: {report['checked']:,} sums in "
            f"{report['cases']} cases, with K up to {report['depth']:,}.",
            "green",
        )
        return
    for cause in checked.campaign.causes.values():
        regression.show_cause(cause)
    if checked.waves:
        say(f"  {regression.waves_advice(checked.waves)}")
    say(f"\nFAILED: {report['top']} differs from the model.", "red")


def _dataflow(unit: MacUnit) -> str:
    if unit.is_stationary:
        return "weight-stationary"
    if unit.out.slots.size == 1:
        return "single MAC" if unit.x.columns == 1 else "dot product"
    return "output-stationary" if unit.x.columns == 1 else "whole matrices"


def _bus(checked: CheckedMac, role: str) -> dict[str, Any]:
    lanes: Lanes = getattr(checked.stimulus.unit, role)
    return {
        "ports": checked.device.wiring.name(role),
        "lanes": lanes.count,
        "lane_bits": lanes.pitch,
        "format": _type(lanes),
        "block": lanes.shape,
        "order": str(lanes.order),
        "skew": lanes.skew,
    }


def _type(lanes: Lanes) -> str:
    return f"{'int' if lanes.signed else 'uint'}{lanes.value_bits}"


def _timing(lanes: Lanes) -> str:
    sides = zip(("row", "column"), lanes.skew, strict=True)
    steps = [
        f"each {side} {abs(beats)} {'later' if beats > 0 else 'sooner'}"
        for side, beats in sides
        if beats
    ]
    return ", ".join(steps) or ("at once" if lanes.beats == lanes.first_beat + 1 else "in turn")


def _control(checked: CheckedMac) -> list[str]:
    wiring, unit = checked.device.wiring, checked.stimulus.unit
    control = unit.control
    meanings = {
        "valid" if "valid" in wiring else "enable": _MARKINGS[control.marking],
        "clear": _CLEARINGS[control.clearing],
        "load": f"is high for {control.load_clocks} of {control.load_beats} beats of weights",
        "last": _DRAININGS[control.draining],
        "out_valid": _ARRIVALS[control.arrival],
    }
    lines = [f"{wiring.name(role)} {text}." for role, text in meanings.items() if role in wiring]
    habits = {
        "Operands are held until their result is out.": control.holding is not Holding.NOTHING,
        f"Every sum has {unit.fixed_depth} terms.": control.fixed_beats,
        f"Operands start {control.lead} clock(s) into a job.": control.lead,
        "Each job starts with a reset.": control.resets_between,
        "Jobs go in back to back.": control.overlaps,
        "Each job starts as soon as the one before is out.": not (
            control.overlaps or control.resets_between
        ),
        "A job gets its clear even after a reset.": (
            control.accumulates
            and not control.reset_clears
            and "clear" in wiring
            and "reset" in wiring
        ),
        "No stalls were tried.": not checked.stimulus.stalls,
    }
    return lines + [text for text, applies in habits.items() if applies]


def _accumulator(checked: CheckedMac) -> str:
    unit, depth = checked.stimulus.unit, checked.stimulus.depth
    start, exact = f"The sums are {_type(unit.out)}", unit.exact_depth
    if depth <= exact:
        ends = np.array(unit.product_range) * depth
        reached = width_of(ends) - (not unit.out.signed)
        return f"{start}, which is exact up to K = {exact:,}. K = {depth:,} tests {reached} bits."
    if unit.overflow is None:
        return f"{start}, which is exact only up to K = {exact:,}, and not to --depth {depth}."
    return f"{start}, which is exact up to K = {exact:,}, and beyond that {unit.overflow}s."
