"""Finding how a unit's control ports must be worked, by running small jobs under each way.

A lenient way would hide a fault: one that never pauses hides an ignored `valid`, and a reset before
each job hides a sum that is not cleared. So each leniency has a condition that a unit with such a
fault does not meet. Otherwise it takes a flag.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from math import isqrt
from typing import NamedTuple

import numpy as np

from .....model.arrays import Array
from .....tb import Traffic
from .....tb.device.mac.results import Results
from .....tb.device.mac.scripting import INPUT, Run, Scripter
from .....tb.device.mac.unit import (
    Arrival,
    Clearing,
    Draining,
    Holding,
    MacJob,
    MacUnit,
    Marking,
)
from ....engines.device import Device
from .locating import Listened, locate
from .request import DEFAULT_DEPTH, MacRequest
from .running import run_jobs

_LARGEST_OPERAND = 11  # products fit in 7 bits, which few faults disturb
_LEADS = range(4)


class Score(NamedTuple):
    """Shares of right results, under ever harder conditions."""

    forgiving: float = 0
    """Alone, with zeros for the terms that a fault may spoil."""
    alone: float = 0
    in_sequence: float = 0
    with_stalls: float = 0
    strict: bool = False
    """False if it takes a reset between jobs that another way may do without."""


PERFECT = Score(1, 1, 1, 1, True)


@dataclass
class ControlSearch:
    device: Device
    request: MacRequest
    listen: int
    _top: Score = field(default_factory=Score)
    _takes_single_beats: bool = False
    _heard: dict[tuple[MacUnit, str], list[Listened]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.wiring = self.device.wiring
        self.marker = next((role for role in ("valid", "enable") if role in self.wiring), None)

    def best(self, laid_out: MacUnit) -> tuple[Score, MacUnit]:
        """The first way that gets every result right or, failing that, most."""
        best = laid_out
        for candidate in self._candidates(laid_out):
            for score, unit in self._scored(candidate):
                if score > self._top:
                    self._top, best = score, unit
                if score == PERFECT:
                    return score, best
        return self._top, best

    def tightened(self, unit: MacUnit) -> MacUnit:
        """With as little slack between jobs, and around a reset, as the unit is meant to need."""
        wiring, control, jobs = self.wiring, unit.control, self.sequence(unit)
        usual = self.share(unit, jobs)
        if unit.is_stationary:
            sooner = (unit.worked(settle=n) for n in (0, 1, 2, 4, 8, 16) if n < control.settle)
            unit = next((u for u in sooner if self.share(u, jobs) >= usual), unit)
        if self._may_overlap(unit):
            unit = unit.worked(overlaps=True)
        if "reset" not in wiring:
            return unit
        if "clear" in wiring and control.accumulates:
            # Only a unit whose reset empties it at rest is expected to be emptied in mid-job.
            ways = (unit.worked(reset_clears=True, enable_in_reset=on) for on in (False, True))
            at_rest = Traffic(reset_after=1 << 20)
            unit = next((u for u in ways if self.share(u, jobs[:1], at_rest) > usual / 2), unit)
        ways = (unit.worked(enable_in_reset=on) for on in (False, True))
        cuts = [Traffic(reset_after=clocks) for clocks in (2, 5, 1 << 20)]
        return max(ways, key=lambda u: sum(self.share(u, jobs, cut) for cut in cuts))

    def share(self, unit: MacUnit, jobs: Sequence[MacJob], traffic: Traffic | None = None) -> float:
        results, _ = run_jobs(self.device, unit, jobs, traffic or Traffic())
        right = np.concatenate([r.ravel() for r in _right(results, jobs)]).mean()
        return float(right) / (2 if results.miscounts else 1)

    def timer_depth(self, unit: MacUnit) -> int | None:
        """The largest K of a unit that is told of no last beat, and ends a long job unasked."""
        control, k = unit.control, unit.x.columns
        if not self._may_count_beats(unit) or unit.fixed_depth:
            return None
        if control.arrival not in (Arrival.COUNTED, Arrival.DONE):
            return None
        long = 4 * sum(unit.out.shape) + 16
        [heard] = self._listen(unit.worked(arrival=Arrival.TIMED), self._jobs(unit, [long]))
        if not any(r.rose and r.step <= heard.run.dues[0].origin for r in heard.trace.readings):
            return None
        wrong = (n for n in range(1, long) if self.share(unit, self._jobs(unit, [n])) < 1)
        return max(next(wrong, long) - 1, *unit.out.shape) * k

    def sequence(self, unit: MacUnit) -> list[MacJob]:
        return self._jobs(unit, (5, 1, 3, 2), rows=3)

    def _candidates(self, unit: MacUnit) -> Iterator[MacUnit]:
        """From the strictest to the most lenient."""
        wiring, request = self.wiring, self.request
        clearings = list(Clearing)[: 1 + ("clear" in wiring) * (1 + bool(self.marker))]
        markings = (
            [Marking.BEATS, Marking.RUNNING, Marking.FRAME] if self.marker else [Marking.FRAME]
        )
        if self.marker and "ready" in wiring and "out_valid" in wiring:
            markings.remove(Marking.RUNNING)  # a stream must not need more input to give output
        if self.marker and not unit.skew_beats and not request.lead:
            markings.remove(Marking.FRAME)
        if request.clear_loads is not None:
            clearings = [c for c in clearings if (c is Clearing.FIRST_BEAT) == request.clear_loads]
        if request.valid_is_enable is not None and self.marker:
            markings = [m for m in markings if (m is Marking.RUNNING) == request.valid_is_enable]
        unit = unit.worked(holding=Holding.NOTHING, lead=request.lead or 0)
        drains = "out_ready" in wiring and "out_valid" not in wiring
        unit = unit.worked(draining=Draining.UNTIL_OUT if drains else Draining.LAST_BEAT)

        def each(base: MacUnit, **choices: Sequence[object]) -> Iterator[MacUnit]:
            choices["accumulates"] = self._accumulations(base, "holding" in choices)
            for values in product(*choices.values(), clearings):
                yield base.worked(**dict(zip((*choices, "clearing"), values, strict=True)))

        held = request.hold and "last" not in wiring
        if not held:
            yield from filter(self._heeds_enable, each(unit, marking=markings))
        if "last" in wiring and self._top.forgiving < 0.5:
            for draining in (Draining.UNTIL_OUT, Draining.ONE_CLOCK):
                yield from each(unit.worked(draining=draining), marking=markings)
        if not unit.skew_beats and (held or (self._top.alone < 1 and self._is_busy(unit))):
            yield from each(unit.worked(marking=Marking.BEATS), holding=list(Holding)[1:])
        whole = unit.x.columns > 1 and unit.out.slots.size > 1 and self._top.forgiving >= 0.5
        if self._may_count_beats(unit) and not (held or whole):
            extra = [Marking.FRAME, Marking.START] if self.marker else []
            for marking, clearing in product(dict.fromkeys(markings + extra), clearings):
                yield from self._counting(unit.worked(marking=marking, clearing=clearing))

    def _accumulations(self, unit: MacUnit, held: bool) -> list[bool]:
        """A unit that fails to accumulate, or to stop, must not pass as the other kind."""
        wiring, k = self.wiring, unit.x.columns
        if self.request.accumulates is not None:
            return [self.request.accumulates]
        if unit.is_stationary or not wiring.clock:
            return [False]
        matrices = k > 1 and unit.out.slots.size > 1
        if k == 1 or "last" in wiring or ("clear" in wiring and not (held or matrices)):
            return [True]
        if "clear" not in wiring and (held or (matrices and "out_valid" in wiring)):
            return [False]
        return [False, True] if "clear" not in wiring else [True, False]

    def _may_count_beats(self, unit: MacUnit) -> bool:
        wiring = self.wiring
        ends_itself = "out_valid" in wiring and "last" not in wiring
        return ends_itself and not unit.is_stationary and self.request.accumulates is not False

    def _counting(self, unit: MacUnit) -> Iterator[MacUnit]:
        """Feed ones until `out_valid` rises: the first results say how many beats went in."""
        x, w, k = unit.x, unit.w, unit.x.columns
        for lead in _LEADS if self.request.lead is None else [self.request.lead]:
            beats = min(2 * self.listen, DEFAULT_DEPTH, (1 << unit.out.pitch - 1) // k)
            ones = MacJob(np.ones((x.rows, beats * k), int), np.ones((beats * k, w.columns), int))
            [heard] = self._listen(unit.worked(accumulates=True, lead=lead), [ones])
            first = next((r for r in heard.trace.readings if r.rose), None)
            lanes = [unit.out.lane(first.bits, n) for n in range(unit.out.count)] if first else []
            counted = min(filter(None, lanes), default=0) // k
            if not 1 < counted < beats:
                continue
            depths = [-(-self.request.depth // k)] if self.request.depth else [counted, counted + 1]
            for depth in depths:
                fixed = unit.worked(accumulates=True, lead=lead, fixed_beats=depth)
                if unit.control.marking is not Marking.FRAME or self._counts_clocks(fixed):
                    yield fixed

    def _counts_clocks(self, unit: MacUnit) -> bool:
        """Whether a job ends on time even if it is short of a beat, so that none can pause."""
        short = unit.worked(fixed_beats=unit.control.fixed_beats - 1)
        [heard] = self._listen(short, self._jobs(short, [1]))
        return not self.marker or any(reading.rose for reading in heard.trace.readings)

    def _is_busy(self, unit: MacUnit) -> bool:
        """Whether the unit cannot take a beat on every clock, and shows it."""
        if "out_valid" not in self.wiring or "last" in self.wiring or unit.is_stationary:
            return False
        if not self.marker:
            return True
        unit = unit.worked(marking=Marking.BEATS, accumulates=True)
        one, many = self._listen(unit, self._jobs(unit, [1, 4]))
        beats = [len(heard.trace.readings) for heard in (one, many)]
        return bool(many.trace.input_waits) or beats[1] < 4 * beats[0] or not beats[0]

    def _heeds_enable(self, unit: MacUnit) -> bool:
        """An `enable` may pass for a `valid`, but not if results come without it."""
        if self.marker != "enable" or unit.control.marking is Marking.RUNNING:
            return True
        heard = self._alone(unit.worked(marking=Marking.NEVER, valid_in_load=False), "all")
        return locate(unit.out, Arrival.TIMED, self.device.width("out_valid"), heard)[0] < 0.5

    def _may_overlap(self, unit: MacUnit) -> bool:
        """Back to back is demanded of a unit that has `ready`, or that keeps up with it."""
        control, wiring = unit.control, self.wiring
        separate = "clear" in wiring and control.clearing is not Clearing.FIRST_BEAT
        if self.request.hold or separate or unit.is_stationary or control.resets_between:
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
        jobs = self._jobs(unit, [1] * 6)
        return not run_jobs(self.device, unit.worked(overlaps=True), jobs, Traffic())[0].miscounts

    def _scored(self, candidate: MacUnit) -> Iterator[tuple[Score, MacUnit]]:
        """The candidate under each way of telling when its results arrive."""
        valid_bits = self.device.width("out_valid")
        for arrival in self._arrivals(candidate):
            alone, out = locate(candidate.out, arrival, valid_bits, self._alone(candidate, "all"))
            self._takes_single_beats |= alone == 1 and candidate.control.marking is Marking.BEATS
            forgiving = alone
            for terms in self._forgivings(candidate) if alone < 1 and self._top.alone < 1 else ():
                share, lanes = locate(out, arrival, valid_bits, self._alone(candidate, terms))
                if share > forgiving + 0.1:
                    forgiving, out = share, lanes
            if not forgiving or (forgiving, alone) < self._top[:2]:
                continue
            unit = replace(candidate.worked(arrival=arrival), out=out)
            in_sequence, unit = self._sequenced(unit, alone)
            stalls = Traffic(0.4, stalled=(INPUT,), burst=3)
            paused = self.marker and self.request.stalls
            with_stalls = self.share(unit, 2 * self.sequence(unit), stalls) if paused else 1
            strict = not (unit.control.resets_between and self.marker and unit.fixed_depth)
            yield Score(forgiving, alone, in_sequence, with_stalls, strict), unit

    def _arrivals(self, unit: MacUnit) -> Iterator[Arrival]:
        control, wiring = unit.control, self.wiring
        if "out_valid" not in wiring:
            yield Arrival.TIMED
            return
        yield Arrival.COUNTED
        _, run, trace = self._alone(unit, "all")[-1]
        answers_each = len(trace.readings) == sum(step.offered for step in run.script.steps)
        if control.accumulates and answers_each and not (control.fixed_beats or "last" in wiring):
            yield Arrival.RUNNING_SUMS
        if "out_ready" in wiring:
            return
        stays = trace.readings and trace.readings[-1].step == len(run.script.steps) - 1
        marks_beats = control.marking is Marking.BEATS or not self.marker
        if control.holding is not Holding.NOTHING or (
            stays and (marks_beats or control.fixed_beats or "last" in wiring)
        ):
            yield Arrival.DONE
        # Here `out_valid` also answers the zeros that are fed to flush the unit.
        flushed = not (marks_beats or control.fixed_beats or "last" in wiring)
        if flushed and control.accumulates:  # a `done` that comes too soon must not pass for that
            follows = control.marking is Marking.FRAME and not stays
            flushed = follows or not (unit.skew_beats or any(self._counting(unit)))
        if flushed and (self.marker == "enable" or not self._takes_single_beats):
            yield Arrival.TIMED

    def _forgivings(self, unit: MacUnit) -> list[str]:
        many_beats = unit.control.accumulates and unit.control.fixed_beats != 1
        return ["not first", "not last"] * many_beats + ["one lane"] * (unit.x.columns > 1)

    def _sequenced(self, unit: MacUnit, alone: float) -> tuple[float, MacUnit]:
        """With what it needs between one job and the next."""
        control, wiring, jobs = unit.control, self.wiring, self.sequence(unit)
        unending = control.accumulates and not (control.fixed_beats or "last" in wiring)
        if self.request.reset_between or (unending and "clear" not in wiring and "reset" in wiring):
            ways = [unit.worked(resets_between=True, enable_in_reset=on) for on in (False, True)]
        else:
            busy = "out_valid" in wiring and "ready" not in wiring
            ways = [unit.worked(gap=gap) for gap in ((0, 1, 2, 4, 8) if busy else (0,))]
            if "reset" in wiring and "clear" not in wiring and self._runs_once(unit, jobs):
                ways.append(unit.worked(resets_between=True))
        best = (-1.0, unit)
        for way in ways:
            if (share := self.share(way, jobs)) > best[0]:
                best = (share, way)
            if share >= alone:
                break
        return best

    def _runs_once(self, unit: MacUnit, jobs: Sequence[MacJob]) -> bool:
        """Whether only a reset starts a job: nothing else is meant to, or nothing else does."""
        control = unit.control
        if not (control.fixed_beats or unit.x.columns * unit.out.slots.size > 1):
            return False
        if control.arrival is Arrival.TIMED or "last" in self.wiring:
            return False
        if "valid" not in self.wiring:
            return bool(control.fixed_beats) or control.holding is not Holding.NOTHING
        results, _ = run_jobs(self.device, unit.worked(gap=8), jobs[:2], Traffic())
        return control.arrival is Arrival.DONE and bool(results.missing[1].all())

    def _alone(self, unit: MacUnit, terms: str) -> list[Listened]:
        if (unit, terms) not in self._heard:
            few = self._largest(unit, 6) < 4  # small values need more jobs to be told apart
            lengths = (1, 2, 3, 6) if terms == "all" else (3, 4, 5, 6)
            jobs = self._jobs(unit, lengths * (4 if few else 1))
            k = unit.x.columns
            for number, job in enumerate(jobs):
                lanes = np.arange(job.depth) % k
                spared = {
                    "not first": slice(k),
                    "not last": slice(-k, None),
                    "one lane": lanes != number % k,
                }
                job.x[:, spared.get(terms, slice(0))] = 0
            self._heard[unit, terms] = self._listen(unit, jobs)
        return self._heard[unit, terms]

    def _listen(self, unit: MacUnit, jobs: Sequence[MacJob]) -> list[Listened]:
        runs: list[Run] = []
        for job in jobs:
            scripter = Scripter(unit, self.wiring, listen=self.listen)
            scripter.power_up(min(self.listen, 40) if not runs or "reset" not in self.wiring else 4)
            scripter.jobs({0: job})
            runs.append(scripter.run())
        traces = self.device.play([run.script for run in runs])
        return list(map(Listened, (job.x @ job.w for job in jobs), runs, traces))

    def _largest(self, unit: MacUnit, beats: int) -> int:
        depth = unit.fixed_depth or beats * unit.x.columns
        out_bits = self.request.acc_bits or unit.out.pitch
        in_lane = (1 << min(unit.x.pitch, unit.w.pitch) - 1) - 1
        return max(1, min(_LARGEST_OPERAND, in_lane, isqrt((1 << out_bits - 1) // (depth + 1))))

    def _jobs(self, unit: MacUnit, lengths: Sequence[int], rows: int = 1) -> list[MacJob]:
        """Small positive operands, with sums of `lengths` beats if the unit takes any."""
        rng, largest = np.random.default_rng(0), self._largest(unit, max(lengths))
        m, jobs = rows if unit.is_stationary else unit.x.rows, []
        for beats in lengths:
            depth = unit.fixed_depth or beats * unit.x.columns
            shapes = (m, depth), (depth, unit.w.columns)
            jobs.append(MacJob(*(rng.integers(largest > 3, largest + 1, s) for s in shapes)))
        return jobs


def _right(results: Results, jobs: Sequence[MacJob]) -> Iterator[Array]:
    for job, values, missing in zip(jobs, results.values, results.missing, strict=True):
        yield (values == job.x @ job.w) & ~missing
