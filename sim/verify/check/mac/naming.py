"""Naming a MAC unit's fault, from what the smallest failing case still needs."""

import numpy as np

from .....model.diagnose import ObservedMatmul, diagnose_matmuls
from .....tb import Traffic
from .....tb.device.mac.source import OUTPUT
from .....tb.device.mac.stimulus import Stimulus
from .....tb.device.mac.unit import Arrival, MacJob, MacUnit
from ....engines.device import Device
from ...regression.failure import Failure
from ...regression.target import Trial
from .running import run_jobs

UNKNOWN = "has X on the output"
MISCOUNTED = "gave the wrong number of results"
WRONG = "gave wrong sums"
_RANDOM_JOBS = 24
_TERMS_LEFT_OUT = 4


def name_faults(
    device: Device, stimulus: Stimulus, original: Trial, minimal: Trial, failure: Failure
) -> list[str]:
    wiring, traffic, unit = device.wiring, minimal.traffic, stimulus.unit
    cause = failure.cause
    if cause.endswith(UNKNOWN):
        return [f"X on the output. {device.advice if device.loose_inputs else ''}".strip()]
    if traffic.reset_after is not None:
        return [_survivor(device, unit)]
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
        return _arithmetic(device, stimulus, original, minimal)
    return []


def _survivor(device: Device, unit: MacUnit) -> str:
    reset, clear = device.wiring.name("reset"), device.wiring.name("clear")
    if unit.control.clear_at_power_up:
        return (
            f"a sum is not cleared by {reset}, so its products survive reset: only {clear} empties "
            "the unit. If that is meant, add --clear-after-reset."
        )
    return (
        f"a product survives reset: the job is right unless {reset} cuts an earlier one short. "
        "If a reset must last longer, give --reset-clocks."
    )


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
    text = "a sum is not cleared: each result is right on its own, but not after another."
    if (
        not (unit.control.accumulates or unit.is_stationary)
        and unit.control.arrival is not Arrival.DONE
    ):
        return f"{text} If a sum is meant to run on from beat to beat, add --accumulates."
    advice = " If each job is meant to need a reset, add --reset-between."
    return text + advice * ("reset" in device.wiring and not unit.control.resets_between)


def _bad_multiplier(device: Device, stimulus: Stimulus) -> str | None:
    """Of a unit that adds several products at once. With one at a time, each sum has one source."""
    unit, rng, k = stimulus.unit, np.random.default_rng(0), stimulus.unit.x.columns
    jobs, lanes = [], list(range(min(k, stimulus.depth))) * (4 if unit.is_stationary else 16)
    for lane in lanes:
        job = stimulus.random(rng, depth=unit.fixed_depth or k, rows=16)
        job.w[np.arange(job.depth) % k != lane] = 0
        jobs.append(unit.padded(job))
    results, _ = run_jobs(device, unit, jobs, Traffic())
    wrong = {
        (lane, int(column))
        for lane, job, y in zip(lanes, jobs, results.values, strict=True)
        for column in np.flatnonzero((unit.sums(job) != y).any(axis=0))
    }
    if len(wrong) != 1:
        return None
    [(lane, column)] = wrong
    if unit.is_stationary:
        return f"only the cell at row {lane}, column {column} of the weights is wrong"
    return f"only the cell for k = {lane}{f' of every {k}' * unit.control.accumulates} is wrong"


def _arithmetic(device: Device, stimulus: Stimulus, original: Trial, minimal: Trial) -> list[str]:
    """The smallest job fits many faults, so `diagnose` gets random and worst-case ones too."""
    unit, rng = stimulus.unit, np.random.default_rng(0)
    if unit.is_stationary and (cell := _bad_multiplier(device, stimulus)):
        return [cell]
    jobs = [stimulus.random(rng) for _ in range(_RANDOM_JOBS)]
    jobs += [*stimulus.case(rng, 1, device.wiring)[0], *original.jobs, *minimal.jobs]
    jobs += [stimulus.heavy(rng, 2 * minimal.jobs[0].depth + 3, end) for end in (True, False)]
    jobs += _each_less_a_term(minimal.jobs[0])
    calm = unit.worked(overlaps=False)
    results, _ = run_jobs(device, calm, jobs, Traffic())
    formats = unit.x.format, unit.w.format, unit.out.format, unit.overflow or "wrap"
    observed = [
        ObservedMatmul(filled.x, filled.w, y, *formats)
        for filled, y in zip(map(unit.padded, jobs), results.values, strict=True)
    ]
    diagnosis = diagnose_matmuls(observed, cells=None if unit.is_stationary else unit.out.shape)
    faults = [fault.text for match in diagnosis.matches[:1] for fault in match.faults]
    is_dot = unit.x.columns > 1 and unit.out.slots.size == 1 and not unit.is_stationary
    if is_dot and (diagnosis.guess or not faults) and (cell := _bad_multiplier(device, stimulus)):
        return [cell]
    return ["perhaps " * bool(diagnosis.guess) + fault for fault in faults]


def _each_less_a_term(job: MacJob) -> list[MacJob]:
    """They show which of its terms it takes to go wrong."""
    terms = np.arange(job.depth)
    return [MacJob(job.x * (terms != k), job.w) for k in terms[:_TERMS_LEFT_OUT]]
