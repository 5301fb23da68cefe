"""Demanding of a unit all that it is meant to do, once a way of working it is found."""

from .....tb import Traffic
from .....tb.device.mac.unit import Arrival, Clearing, Draining, Holding, MacUnit, Marking
from .lab import Lab
from .running import run_jobs


def tightened(lab: Lab, unit: MacUnit) -> MacUnit:
    """With as little slack between jobs, and around a reset, as the unit is meant to need."""
    wiring, control, jobs = lab.wiring, unit.control, lab.sequence(unit)
    usual = lab.share(unit, jobs)
    if unit.is_stationary:
        sooner = (unit.worked(settle=n) for n in (0, 1, 2, 4, 8, 16) if n < control.settle)
        unit = next((u for u in sooner if lab.share(u, jobs) >= usual), unit)
    if _may_overlap(lab, unit):
        unit = unit.worked(overlaps=True)
    if "reset" not in wiring:
        return unit
    if "clear" in wiring and control.accumulates:
        # Only a unit whose reset empties it at rest is expected to be emptied in mid-job.
        ways = (unit.worked(reset_clears=True, enable_in_reset=on) for on in (False, True))
        at_rest = Traffic(reset_after=1 << 20)
        unit = next((u for u in ways if lab.share(u, jobs[:1], at_rest) > usual / 2), unit)
    ways = (unit.worked(enable_in_reset=on) for on in (False, True))
    cuts = [Traffic(reset_after=clocks) for clocks in (2, 5, 1 << 20)]
    return max(ways, key=lambda u: sum(lab.share(u, jobs, cut) for cut in cuts))


def timer_depth(lab: Lab, unit: MacUnit) -> int | None:
    """The largest K of a unit that is told of no last beat, and ends a long job unasked."""
    control, k = unit.control, unit.x.columns
    if not lab.may_count_beats(unit) or unit.fixed_depth:
        return None
    if control.arrival not in (Arrival.COUNTED, Arrival.DONE):
        return None
    long = 4 * sum(unit.out.shape) + 16
    [heard] = lab.heard(unit.worked(arrival=Arrival.TIMED), lab.jobs(unit, [long]))
    if not any(r.rose and r.step <= heard.run.dues[0].origin for r in heard.trace.readings):
        return None
    wrong = (n for n in range(1, long) if lab.share(unit, lab.jobs(unit, [n])) < 1)
    return max(next(wrong, long) - 1, *unit.out.shape) * k


def _may_overlap(lab: Lab, unit: MacUnit) -> bool:
    """Back to back is demanded of a unit that has `ready`, or that keeps up with it."""
    control, wiring = unit.control, lab.wiring
    separate = "clear" in wiring and control.clearing is not Clearing.FIRST_BEAT
    if lab.request.hold or separate or unit.is_stationary or control.resets_between:
        return False
    if control.holding is not Holding.NOTHING or control.draining is not Draining.LAST_BEAT:
        return False
    if control.accumulates and (unit.skew_beats or control.lead):
        return False
    if control.arrival in (Arrival.TIMED, Arrival.RUNNING_SUMS):
        return not control.accumulates
    if control.arrival is Arrival.DONE or control.marking in (Marking.FRAME, Marking.START):
        return False
    if "ready" in wiring or "out_ready" in wiring:
        return "ready" in wiring
    jobs = lab.jobs(unit, [1] * 6)
    return not run_jobs(lab.device, unit.worked(overlaps=True), jobs, Traffic())[0].miscounts
