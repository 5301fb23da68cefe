"""Turning jobs into the steps that run them on a MAC unit."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ....model.arrays import Array
from ...streams.traffic import Traffic
from ..script import Script, ScriptStep
from ..wiring import Wiring
from .source import OUTPUT, Source
from .unit import Arrival, Clearing, Draining, Holding, MacJob, MacUnit, Marking

_QUIET = 8  # clocks of listening for beats that are not due


class Beat(NamedTuple):
    """A block of each operand."""

    x: Array
    w: Array
    valid: bool = True
    first: bool = False
    last: bool = False
    gives: tuple[int, int] | None = None
    """The job that it completes a block of, and that block's first row."""


class Due(NamedTuple):
    """A block of results."""

    job: int
    row: int
    origin: int
    """The output beat, or the live clock, that its slots count from."""


class ScriptedRun(NamedTuple):
    """A script, and where its results will be."""

    script: Script
    dues: Sequence[Due]
    live: Sequence[int]
    """The steps on which the unit is not frozen."""
    start: int
    """The first step of the first job."""
    beats: int
    """How many output beats are due, if they are counted."""
    stalls: int


class Scripter:
    """Builds one run. With `listen`, every result is watched for during that many clocks."""

    def __init__(
        self, unit: MacUnit, wiring: Wiring, traffic: Traffic | None = None, listen: int = 0
    ) -> None:
        self.unit, self.control, self.wiring, self.listen = unit, unit.control, wiring, listen
        self.traffic = traffic or Traffic()
        self._source = Source(unit, self.traffic)
        self._marker = next((role for role in ("valid", "enable") if role in wiring), None)
        self._has_both = "valid" in wiring and "enable" in wiring
        self._running = self.control.marking is Marking.RUNNING
        self._steps: list[ScriptStep] = []
        self._live: list[int] = []
        self._unwatched: set[int] = set()
        self._dues: list[Due] = []
        self._start = self._beats = self._last_beat = 0
        self._cleared = False

    def power_up(self, clocks: int) -> None:
        """From any state, X included, to an empty unit. `clocks` must flush its pipelines."""
        wiring, control = self.wiring, self.control
        self._add({})  # an asynchronous reset needs an edge
        if "clear" in wiring and (control.clear_at_power_up or not control.reset_clears):
            self._add({"clear": 1}, True, clocks)
            self._add({"clear": 1}, False, 2)
        elif "reset" not in wiring and "last" in wiring:
            self._add({"last": 1}, True, clocks)
        if "reset" in wiring:
            self._add({"reset": 1, "enable": 1}, self._running or self._marker == "enable", clocks)
            self._add({"reset": 1, "enable": 0}, False, 2)
        else:
            self._add({}, self._running, clocks + self.unit.out.beats * self._is_counted)
        self._after_reset()

    def reset(self, in_mid_job: bool) -> None:
        """As short a reset as the unit is meant to need.

        In mid-job, its first clock still has operands, as from a source that is reset with it.
        """
        enabled = self.control.enable_in_reset
        active = enabled and not self._has_both
        drive = {"reset": 1, "enable": enabled}
        self._add({**drive, **(self._source.junk() if in_mid_job else {})}, active)
        self._add(drive, active, self.control.reset_clocks - 1)
        self._after_reset()

    def jobs(self, jobs: Mapping[int, MacJob]) -> None:
        """Jobs that fill the unit, by their numbers."""
        if self.control.overlaps:
            self.stream([b for number, job in jobs.items() for b in self._beats_of(number, job)])
            return
        for number, job in jobs.items():
            self.stream(self._beats_of(number, job), job.w)

    def stream(self, beats: Sequence[Beat], weights: Array | None = None) -> None:
        """Clear, load any `weights`, feed `beats`, and wait for their results."""
        control = self.control
        if self._cleared:
            beats = [beats[0]._replace(first=False), *beats[1:]]
        elif "clear" in self.wiring and control.clearing is not Clearing.FIRST_BEAT:
            zero_beat = control.clearing is Clearing.ZERO_BEAT
            self._add({"clear": 1}, zero_beat, offered=zero_beat)
            self._beats += zero_beat and control.arrival is Arrival.RUNNING_SUMS
        self._cleared = False
        if self.unit.is_stationary and weights is not None:
            self._load(weights)
        if control.holding is Holding.NOTHING:
            self._feed(beats)
            self._drain()
            return
        for beat in beats:
            self._feed([beat])
            held = {role: self._steps[self._live[self._last_beat]].drive[role] for role in "xw"}
            self._wait(held, control.holding is Holding.EVERYTHING)
            self._add({}, False, control.gap + (control.holding is Holding.EVERYTHING))

    def run(self, stop_at: int | None = None) -> ScriptedRun:
        """`stop_at` cuts it short, that many clocks after its jobs start."""
        has_valid = "out_valid" in self.wiring
        if has_valid and not self.listen:
            self._add({}, False, _QUIET)
        if has_valid or self.listen:
            watched = set(range(len(self._steps))) - self._unwatched
        else:
            beats = np.unique(self.unit.out.slots // self.unit.out.count).tolist()
            watched = {self._live[due.origin + beat] for due in self._dues for beat in beats}
        script = Script(
            self._steps,
            watched,
            self.control.patience,
            self.traffic.pattern([OUTPUT]),
            self.control.arrival is Arrival.DONE,
            None if stop_at is None else self._start + stop_at,
        )
        return ScriptedRun(
            script, self._dues, self._live, self._start, self._beats, self._source.pauses
        )

    @property
    def _is_counted(self) -> bool:
        return self.control.arrival is not Arrival.TIMED

    def _add(
        self,
        drive: Mapping[str, int],
        active: bool = False,
        clocks: int = 1,
        offered: bool = False,
        until: int | None = None,
    ) -> None:
        marked = {self._marker or "valid": active and self.control.marking is not Marking.NEVER}
        step = ScriptStep({"enable": 1, **drive, **marked}, offered, until)
        self._live += range(len(self._steps), len(self._steps) + clocks)
        self._steps += [step] * clocks

    def _after_reset(self) -> None:
        self._unwatched |= set(range(len(self._steps)))
        self._add({}, False, self.control.rest)
        self._start, self._cleared = len(self._steps), self.control.reset_clears

    def _beats_of(self, number: int, job: MacJob) -> list[Beat]:
        if self.unit.is_stationary:
            beats = [Beat(row[None], job.w, gives=(number, i)) for i, row in enumerate(job.x)]
        else:
            count = job.depth // self.unit.x.columns
            beats = list(map(Beat, np.hsplit(job.x, count), np.vsplit(job.w, count), strict=True))
            beats[-1] = beats[-1]._replace(gives=(number, 0))
        valid = self.control.marking is not Marking.BEATS
        beats[:0] = [Beat(0 * beats[0].x, 0 * beats[0].w, valid)] * self.control.lead
        beats[0] = beats[0]._replace(first=True)
        beats[-1] = beats[-1]._replace(last=True)
        return beats

    def _load(self, weights: Array) -> None:
        control, before = self.control, len(self._steps)
        active = control.valid_in_load
        for beat, word in enumerate(self.unit.w.packed(weights[None], control.load_beats)):
            load = beat < control.load_clocks
            if active and "ready" in self.wiring:
                self._add({"load": load}, False, self._source.pause())
            self._add({"w": word, "load": load}, active, offered=active)
        self._add({}, self._running, control.settle)
        if active:  # `out_valid` may answer these too
            self._unwatched |= set(range(before, len(self._steps)))

    def _feed(self, beats: Sequence[Beat]) -> None:
        unit, control, marking = self.unit, self.control, self.control.marking
        if marking is Marking.BEATS and self._marker:
            beats = [b for beat in beats for b in (*self._bubbles(), beat)]
        elif marking is Marking.FRAME and self._marker and (junk := self._bubbles()):
            flush = unit.skew_beats + unit.out.beats + max(unit.out.shape)
            for _ in junk:
                self._add(self._source.junk(), False)
            self._add({}, False, flush)
        length = len(beats) + unit.skew_beats
        xs = unit.x.packed(np.array([beat.x for beat in beats]), length)
        ws = [0] * length
        if not unit.is_stationary:
            ws = unit.w.packed(np.array([beat.w for beat in beats]), length)
        tail = Beat(beats[-1].x, beats[-1].w, valid=False)
        for at, beat in enumerate([*beats, *[tail] * unit.skew_beats]):
            self._freeze()
            active = {Marking.BEATS: beat.valid, Marking.START: at == 0}.get(marking, True)
            # Unless `valid` marks single beats, `last` must wait for the end of the skew.
            late = marking is not Marking.BEATS and unit.skew_beats
            last = at == length - 1 if late else beat.last
            drive = {
                "x": xs[at],
                "w": ws[at],
                "clear": beat.first and control.clearing is Clearing.FIRST_BEAT,
                "last": last and control.draining is Draining.LAST_BEAT,
            }
            if at < len(beats):
                self._last_beat = len(self._live)
            self._add(drive, active, offered=active)
            self._expect(beat)

    def _expect(self, beat: Beat) -> None:
        origin = self._beats if self._is_counted else self._last_beat
        if beat.gives:
            self._dues.append(Due(*beat.gives, origin))
        if self.control.arrival is Arrival.RUNNING_SUMS:
            self._beats += beat.valid
        elif beat.gives:
            self._beats += self.unit.out.beats

    def _drain(self) -> None:
        control = self.control
        self._freeze()
        drive = {}
        if control.draining is not Draining.LAST_BEAT:
            self._add({}, self._running, control.settle)
            drive = {"last": 1, "out_ready": 1}
        if control.draining is Draining.ONE_CLOCK:
            self._add(drive, self._running)
            drive = {}
        self._wait(drive, self._running)
        self._add({}, self._running and not self._is_counted, control.gap)

    def _wait(self, drive: Mapping[str, int], active: bool) -> None:
        if self.listen:
            self._add(drive, active, self.listen)
        elif self._is_counted:
            self._add(drive, active, until=self._beats)
        else:
            for _ in range(self._last_beat + self.unit.out.beats - len(self._live)):
                self._freeze()
                self._add(drive, active)

    def _bubbles(self) -> list[Beat]:
        """Beats that are not valid, with junk for operands. A handshake gets junk `last` too."""
        x, w, shakes = self.unit.x, self.unit.w, "ready" in self.wiring
        return [
            Beat(
                self._source.operands(x),
                self._source.operands(w),
                False,
                last=shakes and self._source.chance(0.3),
            )
            for _ in range(self._source.pause())
        ]

    def _freeze(self) -> None:
        if not (self._has_both or (self._marker and self._running)):
            return
        for _ in range(self._source.pause()):
            drive = {**self._source.junk(), "valid": self._has_both and self._source.chance(0.5)}
            self._steps.append(ScriptStep(drive, frozen=True))
