"""Finding where a unit's results come out, by looking for the sums of known jobs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .....model.arrays import Array
from .....tb.device.mac.lanes import Lanes
from .....tb.device.mac.results import lane_beats
from .....tb.device.mac.scripting import ScriptedRun
from .....tb.device.mac.unit import Arrival
from .....tb.device.script import Trace
from .fitting import fit_ramp

Votes = dict[tuple[int, ...], Counter[int]]
"""For each element, in how many of the jobs each slot held its sum."""


class Listened(NamedTuple):
    """One job on its own, and all that came out after it."""

    sums: Array
    run: ScriptedRun
    trace: Trace


def locate(
    out: Lanes, arrival: Arrival, valid_bits: int, jobs: Sequence[Listened]
) -> tuple[float, Lanes]:
    """The regular slots that hold most of the sums, and the share of the sums that they hold."""
    votes = _votes(out, arrival, valid_bits, jobs)
    best = (0.0, out)
    for lanes in _patterns(out, votes, len(jobs)):
        slots = lanes.slots
        if not lanes.is_sound or np.unique(slots % out.count).size < out.count:
            continue
        # A counted beat that holds no result is a fault, and not a pattern.
        if arrival is not Arrival.TIMED and slots.size != lanes.beats * out.count:
            continue
        held = sum(votes[at][int(slot)] for at, slot in np.ndenumerate(slots))
        if (share := held / (slots.size * len(jobs))) > best[0]:
            best = (share, lanes)
    return best


def _votes(out: Lanes, arrival: Arrival, valid_bits: int, jobs: Sequence[Listened]) -> Votes:
    votes: Votes = defaultdict(Counter)
    for sums, run, trace in jobs:
        sent = sum(step.offered for step in run.script.steps)
        origin = {Arrival.TIMED: run.dues[0].origin, Arrival.RUNNING_SUMS: sent - 1}.get(arrival, 0)
        slots = defaultdict(list)
        for lane, beats in enumerate(lane_beats(out, arrival, valid_bits, run, trace)):
            for beat, bits in beats.items():
                if beat >= origin:
                    slots[out.lane(bits, lane)].append((beat - origin) * out.count + lane)
        for at, total in np.ndenumerate(sums):
            votes[at].update(slots[int(total)])
    return votes


def _patterns(out: Lanes, votes: Votes, jobs: int) -> Iterator[Lanes]:
    """All at once, as soon as that is possible, comes first."""
    likely = {
        at: [slot for slot, count in sorted(own.items()) if count == most]
        for at, own in votes.items()
        for most in [max(own.values(), default=0)]
        if 2 * most >= jobs
    }

    def through(slots: dict[tuple[int, ...], int]) -> Lanes:
        origin, (down, across) = fit_ramp(slots, (out.columns, 1))
        return replace(out, origin=origin, down=down, across=across)

    at_once = through({at: slots[-1] % out.count for at, slots in likely.items()})
    if at_once.is_sound and at_once.beats == 1:
        for beat in sorted({slots[0] // out.count for slots in likely.values()} | {0}):
            yield at_once.delayed(beat)
    for pick in (0, -1):
        yield through({at: slots[pick] for at, slots in likely.items()})
