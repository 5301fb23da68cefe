"""Demanding of a unit all that it is meant to do, once a way of working it is found."""

from collections.abc import Sequence

from .....tb import Traffic
from .....tb.device.mac.unit import Arrival, Clearing, Draining, Holding, MacJob, MacUnit, Marking
from .lab import Lab
from .running import AT_REST, run_jobs


def tightened(lab: Lab, unit: MacUnit) -> MacUnit:
    """With as little slack between jobs as the unit is meant to need."""
    control, jobs = unit.control, lab.sequence(unit)
    usual = lab.share(unit, jobs)
    if unit.is_stationary:
        sooner = (unit.worked(settle=n) for n in (0, 1, 2, 4, 8, 16) if n < control.settle)
        unit = next((u for u in sooner if lab.share(u, jobs) >= usual), unit)
    if _may_overlap(lab, unit):
        unit = unit.worked(overlaps=True)
    return unit


def held_to_reset(lab: Lab, unit: MacUnit) -> MacUnit:
    """A reset must empty the unit, whether or not it has a `clear`, with either level of enable."""
    wiring, jobs = lab.wiring, lab.sequence(unit)
    if "reset" not in wiring:
        return unit
    if "clear" in wiring and unit.control.accumulates and not lab.request.clear_after_reset:
        unit = _emptied_by_reset(lab, unit, jobs[:1])
    ways = (unit.worked(enable_in_reset=on) for on in (False, True))
    cuts = [Traffic(reset_after=clocks) for clocks in (2, 5, AT_REST)]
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


def _emptied_by_reset(lab: Lab, unit: MacUnit, jobs: Sequence[MacJob]) -> MacUnit:
    """With no `clear` after a reset, unless even an empty unit needs one to start a job."""
    usual = lab.share(unit, jobs)
    emptied = unit.worked(reset_clears=True, clear_at_power_up=True)
    if lab.share(emptied, jobs) < usual:
        zeros = [MacJob(0 * job.x, 0 * job.w) for job in jobs]
        results, _ = run_jobs(lab.device, emptied, zeros, Traffic())
        if not (results.unknown or any(sums.any() for sums in results.values)):
            return unit  # and not because the reset puts something into the sums
    ways = (emptied.worked(enable_in_reset=on) for on in (False, True))
    after_a_job = max(lab.share(way, jobs, Traffic(reset_after=AT_REST)) for way in ways)
    return emptied.worked(clear_at_power_up=after_a_job < usual)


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
