"""The ways in which a unit's control ports may be meant to be worked.

A lenient way would hide a fault: one that never pauses hides an ignored `valid`, and a reset before
each job hides a sum that is not cleared. So each leniency has a condition that a unit with such a
fault does not meet. Otherwise it takes a flag.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import product

import numpy as np

from .....tb.device.mac.unit import Arrival, Clearing, Draining, Holding, MacJob, MacUnit, Marking
from .lab import Lab, Score
from .locating import locate
from .request import DEFAULT_DEPTH

_LEADS = range(4)


def candidates(lab: Lab, unit: MacUnit, best: Callable[[], Score]) -> Iterator[MacUnit]:
    """From the strictest to the most lenient, which are tried only if the `best` so far is poor."""
    wiring, request = lab.wiring, lab.request
    clearings = list(Clearing)[: 1 + ("clear" in wiring) * (1 + bool(lab.marker))]
    markings = [Marking.BEATS, Marking.RUNNING, Marking.FRAME] if lab.marker else [Marking.FRAME]
    if lab.marker and "ready" in wiring and "out_valid" in wiring:
        markings.remove(Marking.RUNNING)  # a stream must not need more input to give output
    if lab.marker and not unit.skew_beats and not request.lead:
        markings.remove(Marking.FRAME)
    if request.clear_loads is not None:
        clearings = [c for c in clearings if (c is Clearing.FIRST_BEAT) == request.clear_loads]
    if request.valid_is_enable is not None and lab.marker:
        markings = [m for m in markings if (m is Marking.RUNNING) == request.valid_is_enable]
    unit = unit.worked(holding=Holding.NOTHING, lead=request.lead or 0)
    drains = "out_ready" in wiring and "out_valid" not in wiring
    unit = unit.worked(draining=Draining.UNTIL_OUT if drains else Draining.LAST_BEAT)

    def each(base: MacUnit, **choices: Sequence[object]) -> Iterator[MacUnit]:
        choices["accumulates"] = _accumulations(lab, base, "holding" in choices)
        for values in product(*choices.values(), clearings):
            yield base.worked(**dict(zip((*choices, "clearing"), values, strict=True)))

    held = request.hold and "last" not in wiring
    if not held:
        yield from (u for u in each(unit, marking=markings) if _heeds_enable(lab, u))
    if "last" in wiring and best().forgiving < 0.5:
        for draining in (Draining.UNTIL_OUT, Draining.ONE_CLOCK):
            yield from each(unit.worked(draining=draining), marking=markings)
    if not unit.skew_beats and (held or (best().alone < 1 and _is_busy(lab, unit))):
        yield from each(unit.worked(marking=Marking.BEATS), holding=list(Holding)[1:])
    whole = unit.x.columns > 1 and unit.out.slots.size > 1 and best().forgiving >= 0.5
    if lab.may_count_beats(unit) and not (held or whole):
        extra = [Marking.FRAME, Marking.START] if lab.marker else []
        for marking, clearing in product(dict.fromkeys(markings + extra), clearings):
            yield from counting(lab, unit.worked(marking=marking, clearing=clearing))


def counting(lab: Lab, unit: MacUnit) -> Iterator[MacUnit]:
    """Feed ones until `out_valid` rises: the first results say how many beats went in."""
    x, w, k = unit.x, unit.w, unit.x.columns
    for lead in _LEADS if lab.request.lead is None else [lab.request.lead]:
        beats = min(2 * lab.listen, DEFAULT_DEPTH, (1 << unit.out.pitch - 1) // k)
        ones = MacJob(np.ones((x.rows, beats * k), int), np.ones((beats * k, w.columns), int))
        [heard] = lab.heard(unit.worked(accumulates=True, lead=lead), [ones])
        first = next((r for r in heard.trace.readings if r.rose), None)
        lanes = [unit.out.lane(first.bits, n) for n in range(unit.out.count)] if first else []
        counted = min(filter(None, lanes), default=0) // k
        if not 1 < counted < beats:
            continue
        depths = [-(-lab.request.depth // k)] if lab.request.depth else [counted, counted + 1]
        for depth in depths:
            fixed = unit.worked(accumulates=True, lead=lead, fixed_beats=depth)
            if unit.control.marking is not Marking.FRAME or _counts_clocks(lab, fixed):
                yield fixed


def _accumulations(lab: Lab, unit: MacUnit, held: bool) -> list[bool]:
    """A unit that fails to accumulate, or to stop, must not pass as the other kind."""
    wiring, k = lab.wiring, unit.x.columns
    if lab.request.accumulates is not None:
        return [lab.request.accumulates]
    if unit.is_stationary or not wiring.clock:
        return [False]
    matrices = k > 1 and unit.out.slots.size > 1
    if k == 1 or "last" in wiring or ("clear" in wiring and not (held or matrices)):
        return [True]
    return [True, False] if "clear" in wiring else [False]


def _counts_clocks(lab: Lab, unit: MacUnit) -> bool:
    """Whether a job ends on time even if it is short of a beat, so that none can pause."""
    short = unit.worked(fixed_beats=unit.control.fixed_beats - 1)
    [heard] = lab.heard(short, lab.jobs(short, [1]))
    return not lab.marker or any(reading.rose for reading in heard.trace.readings)


def _is_busy(lab: Lab, unit: MacUnit) -> bool:
    """Whether the unit cannot take a beat on every clock, and shows it."""
    if "out_valid" not in lab.wiring or "last" in lab.wiring or unit.is_stationary:
        return False
    if not lab.marker:
        return True
    unit = unit.worked(marking=Marking.BEATS, accumulates=True)
    one, many = lab.heard(unit, lab.jobs(unit, [1, 4]))
    beats = [len(heard.trace.readings) for heard in (one, many)]
    return bool(many.trace.input_waits) or beats[1] < 4 * beats[0] or not beats[0]


def _heeds_enable(lab: Lab, unit: MacUnit) -> bool:
    """An `enable` may pass for a `valid`, but not if results come without it."""
    if lab.marker != "enable" or unit.control.marking is Marking.RUNNING:
        return True
    heard = lab.alone(unit.worked(marking=Marking.NEVER, valid_in_load=False), "all")
    return locate(unit.out, Arrival.TIMED, lab.device.width("out_valid"), heard)[0] < 0.5
