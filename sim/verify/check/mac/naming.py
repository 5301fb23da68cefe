"""Naming a MAC unit's fault, from what the smallest failing case still needs."""

import numpy as np

from .....model.diagnose import ObservedMatmul, diagnose_matmuls
from .....tb import Traffic
from .....tb.device.mac.source import OUTPUT
from .....tb.device.mac.stimulus import Stimulus
from .....tb.device.mac.unit import MacJob
from ....engines.device import Device
from ...regression.failure import Failure
from ...regression.target import Trial
from .running import run_jobs

UNKNOWN = "has X on the output"
MISCOUNTED = "gave the wrong number of results"
WRONG = "gave wrong sums"
_RANDOM_JOBS = 24


def name_faults(
    device: Device, stimulus: Stimulus, original: Trial, minimal: Trial, failure: Failure
) -> list[str]:
    wiring, traffic, unit = device.wiring, minimal.traffic, stimulus.unit
    cause = failure.cause
    if cause.endswith(UNKNOWN):
        return [f"X on the output. {device.advice if device.loose_inputs else ''}".strip()]
    if traffic.reset_after is not None:
        return [
            f"a product survives reset: the job is right unless {wiring.name('reset')} cuts an "
            "earlier one short. If a reset must last longer, give --reset-clocks."
        ]
    if traffic.stall and traffic.stalled == (OUTPUT,):
        return [
            "a beat is lost under backpressure, or repeated: the results are right while "
            f"{wiring.name('out_ready')} stays high."
        ]
    if traffic.stall:
        ports = " or ".join(wiring.name(role) for role in ("valid", "enable") if role in wiring)
        return [
            f"a term is dropped or repeated when the input pauses: the results are right unless "
            f"{ports} goes low in mid-job. If the unit is not meant to pause, add --no-stalls."
        ]
    if len(minimal.jobs) > 1 or (unit.is_stationary and len(minimal.jobs[0].x) > 1):
        return [_carried_over(device, stimulus, minimal)]
    if cause.endswith(WRONG):
        return _arithmetic(device, stimulus, [*original.jobs, *minimal.jobs])
    return []


def _carried_over(device: Device, stimulus: Stimulus, minimal: Trial) -> str:
    unit = stimulus.unit
    if unit.control.overlaps:
        apart, _ = run_jobs(device, unit.worked(overlaps=False), minimal.jobs, Traffic())
        pairs = zip(minimal.jobs, apart.values, strict=True)
        if all((unit.sums(unit.padded(job)) == y).all() for job, y in pairs):
            return (
                "a term is dropped or repeated, or a sum is not cleared, when jobs come back to "
                "back: they are right one at a time. If that is all it is meant for, add --hold."
            )
    advice = " If each job is meant to need a reset, add --reset-between."
    return (
        "a sum is not cleared: each result is right on its own, but not after another."
        + advice * ("reset" in device.wiring and not unit.control.resets_between)
    )


def _bad_weight_cell(device: Device, stimulus: Stimulus) -> tuple[int, int] | None:
    """With one row of weights at a time, each result comes from a single cell."""
    unit, rng = stimulus.unit, np.random.default_rng(0)
    jobs, rows = [], list(range(stimulus.depth)) * 4
    for row in rows:
        job = stimulus.random(rng, rows=16)
        job.w[np.arange(job.depth) != row] = 0
        jobs.append(unit.padded(job))
    results, _ = run_jobs(device, unit, jobs, Traffic())
    wrong = {
        (row, int(column))
        for row, job, y in zip(rows, jobs, results.values, strict=True)
        for column in np.flatnonzero((unit.sums(job) != y).any(axis=0))
    }
    return wrong.pop() if len(wrong) == 1 else None


def _arithmetic(device: Device, stimulus: Stimulus, failing: list[MacJob]) -> list[str]:
    """The smallest job fits many faults, so `diagnose` gets random and worst-case ones too."""
    unit, rng = stimulus.unit, np.random.default_rng(0)
    jobs = [stimulus.random(rng) for _ in range(_RANDOM_JOBS)]
    jobs += [*stimulus.case(rng, 1, device.wiring)[0], *failing]
    calm = unit.worked(overlaps=False)
    results, _ = run_jobs(device, calm, jobs, Traffic())
    formats = unit.x.format, unit.w.format, unit.out.format, unit.overflow or "wrap"
    observed = [
        ObservedMatmul(filled.x, filled.w, y, *formats)
        for filled, y in zip(map(unit.padded, jobs), results.values, strict=True)
    ]
    if unit.is_stationary and (cell := _bad_weight_cell(device, stimulus)):
        return [f"only the cell at row {cell[0]}, column {cell[1]} of the weights is wrong"]
    diagnosis = diagnose_matmuls(observed, cells=None if unit.is_stationary else unit.out.shape)
    hedge = "perhaps " * bool(diagnosis.guess)
    return [hedge + fault.text for match in diagnosis.matches[:1] for fault in match.faults]
