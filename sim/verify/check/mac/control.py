"""Finding how a unit's control ports must be worked, by scoring each candidate way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from .....tb import Traffic
from .....tb.device.mac.source import INPUT
from .....tb.device.mac.unit import Arrival, Holding, MacJob, MacUnit, Marking
from .candidates import candidates, counting
from .lab import Lab, Score
from .locating import locate
from .running import run_jobs

PERFECT = Score(1, 1, 1, 1, True)


@dataclass
class ControlSearch:
    lab: Lab
    _top: Score = field(default_factory=Score)
    _takes_single_beats: bool = False

    def best(self, laid_out: MacUnit) -> tuple[Score, MacUnit]:
        """The first way that gets every result right or, failing that, most."""
        best = laid_out
        for candidate in candidates(self.lab, laid_out, lambda: self._top):
            for score, unit in self._scored(candidate):
                if score.rank > self._top.rank:
                    self._top, best = score, unit
                if score == PERFECT:
                    return score, best
        return self._top, best

    def _scored(self, candidate: MacUnit) -> Iterator[tuple[Score, MacUnit]]:
        """The candidate under each way of telling when its results arrive."""
        valid_bits = self.lab.device.width("out_valid")
        for arrival in self._arrivals(candidate):
            alone, out = locate(
                candidate.out, arrival, valid_bits, self.lab.alone(candidate, "all")
            )
            self._takes_single_beats |= alone == 1 and candidate.control.marking is Marking.BEATS
            forgiving = alone
            for terms in self._forgivings(candidate) if alone < 1 and self._top.alone < 1 else ():
                share, lanes = locate(out, arrival, valid_bits, self.lab.alone(candidate, terms))
                if share > forgiving + 0.1:
                    forgiving, out = share, lanes
            if not forgiving or Score(forgiving, alone).rank[0] < self._top.rank[0]:
                continue
            unit = replace(candidate.worked(arrival=arrival), out=out)
            in_sequence, unit = self._sequenced(unit, alone)
            stalls = Traffic(0.4, stalled=(INPUT,), burst=3)
            paused = self.lab.marker and self.lab.request.stalls
            with_stalls = self.lab.share(unit, 2 * self.lab.sequence(unit), stalls) if paused else 1
            strict = not (unit.control.resets_between and self.lab.marker and unit.fixed_depth)
            yield Score(forgiving, alone, in_sequence, with_stalls, strict), unit

    def _arrivals(self, unit: MacUnit) -> Iterator[Arrival]:
        control, wiring = unit.control, self.lab.wiring
        if "out_valid" not in wiring:
            yield Arrival.TIMED
            return
        yield Arrival.COUNTED
        _, run, trace = self.lab.alone(unit, "all")[-1]
        answers_each = len(trace.readings) == sum(step.offered for step in run.script.steps)
        if control.accumulates and answers_each and not (control.fixed_beats or "last" in wiring):
            yield Arrival.RUNNING_SUMS
        if "out_ready" in wiring:
            return
        stays = trace.readings and trace.readings[-1].step == len(run.script.steps) - 1
        marks_beats = control.marking is Marking.BEATS or not self.lab.marker
        if control.holding is not Holding.NOTHING or (
            stays and (marks_beats or control.fixed_beats or "last" in wiring)
        ):
            yield Arrival.DONE
        # Here `out_valid` also answers the zeros that are fed to flush the unit.
        flushed = not (marks_beats or control.fixed_beats or "last" in wiring)
        if flushed and control.accumulates:  # a `done` that comes too soon must not pass for that
            follows = control.marking is Marking.FRAME and not stays
            flushed = follows or not (unit.skew_beats or any(counting(self.lab, unit)))
        if flushed and (self.lab.marker == "enable" or not self._takes_single_beats):
            yield Arrival.TIMED

    def _forgivings(self, unit: MacUnit) -> list[str]:
        many_beats = unit.control.accumulates and unit.control.fixed_beats != 1
        return ["not first", "not last"] * many_beats + ["one lane"] * (unit.x.columns > 1)

    def _sequenced(self, unit: MacUnit, alone: float) -> tuple[float, MacUnit]:
        """With what it needs between one job and the next."""
        control, wiring, jobs = unit.control, self.lab.wiring, self.lab.sequence(unit)
        unending = control.accumulates and not (control.fixed_beats or "last" in wiring)
        if self.lab.request.reset_between or (
            unending and "clear" not in wiring and "reset" in wiring
        ):
            ways = [unit.worked(resets_between=True, enable_in_reset=on) for on in (False, True)]
        else:
            busy = "out_valid" in wiring and "ready" not in wiring
            ways = [unit.worked(gap=gap) for gap in ((0, 1, 2, 4, 8) if busy else (0,))]
            if "reset" in wiring and "clear" not in wiring and self._runs_once(unit, jobs):
                ways.append(unit.worked(resets_between=True))
        best = (-1.0, unit)
        for way in ways:
            if (share := self.lab.share(way, jobs)) > best[0]:
                best = (share, way)
            if share >= alone:
                break
        return best

    def _runs_once(self, unit: MacUnit, jobs: Sequence[MacJob]) -> bool:
        """Whether only a reset starts a job: nothing else is meant to, or nothing else does."""
        control = unit.control
        if not (control.fixed_beats or unit.x.columns * unit.out.slots.size > 1):
            return False
        if control.arrival is Arrival.TIMED or "last" in self.lab.wiring:
            return False
        if "valid" not in self.lab.wiring:
            return bool(control.fixed_beats) or control.holding is not Holding.NOTHING
        results, _ = run_jobs(self.lab.device, unit.worked(gap=8), jobs[:2], Traffic())
        return control.arrival is Arrival.DONE and bool(results.missing[1].all())
