"""Taking a MAC unit's results from the trace of a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ....model.arrays import Array
from ..script import Trace
from ..wiring import Wiring
from .lanes import Lanes
from .scripting import ScriptedRun
from .unit import Arrival, MacJob, MacUnit

_HUGE = 1 << 62  # stands for any value that an int64 cannot hold


@dataclass
class Results:
    """A matrix for each job, as large as the unit."""

    values: list[Array]
    missing: list[Array]
    """Where nothing came out, or X or Z did."""
    unknown: list[str] = field(default_factory=list)
    """What was X or Z, in words."""
    miscounts: list[str] = field(default_factory=list)
    """How the handshakes went wrong, in words."""


def lane_beats(
    out: Lanes, arrival: Arrival, valid_bits: int, run: ScriptedRun, trace: Trace
) -> list[Mapping[int, str]]:
    """For each lane, the bits of the whole output by beat, or by live clock if it is timed."""
    clocks = {step: clock for clock, step in enumerate(run.live)}
    by_bit = []
    for bit in range(max(valid_bits, 1)):
        own = [
            reading
            for reading in trace.readings
            if (reading.rose if arrival is Arrival.DONE else reading.valid) >> bit & 1
        ]
        if arrival is Arrival.TIMED:
            by_bit.append({clocks[r.step]: r.bits for r in own if r.step in clocks})
        else:
            by_bit.append(dict(enumerate(reading.bits for reading in own)))
    return [by_bit[lane * len(by_bit) // out.count] for lane in range(out.count)]


def results_of(
    unit: MacUnit,
    wiring: Wiring,
    valid_bits: int,
    jobs: Sequence[MacJob],
    played: Sequence[tuple[ScriptedRun, Trace]],
) -> Results:
    """`valid_bits` is the width of `out_valid`."""
    out, shapes = unit.out, [unit.padded(job).shape for job in jobs]
    results = Results([np.zeros(s, np.int64) for s in shapes], [np.ones(s, bool) for s in shapes])
    places = [(i, j, *divmod(int(slot), out.count)) for (i, j), slot in np.ndenumerate(out.slots)]
    for run, trace in played:
        if run.script.stop_at is not None:
            continue
        lanes = lane_beats(out, unit.control.arrival, valid_bits, run, trace)
        for job, row, origin in run.dues:
            for i, j, beat, lane in places:
                if not (bits := lanes[lane].get(origin + beat)):
                    continue
                if (raw := out.lane(bits, lane)) is None:
                    results.unknown.append(f"y[{row + i}, {j}] of job {job} has X or Z bits")
                    continue
                results.values[job][row + i, j] = number(raw, out)
                results.missing[job][row + i, j] = False
        if trace.unknown:
            results.unknown.append(f"{wiring.name(trace.unknown)} is X or Z")
        if miscount := _miscount(unit, wiring, run, trace, [len(beats) for beats in lanes]):
            results.miscounts.append(miscount)
    if not (results.unknown or results.miscounts) and any(m.any() for m in results.missing):
        results.miscounts.append(f"{wiring.name('out_valid')} is low when a result is due")
    return results


def number(raw: int, out: Lanes) -> int:
    """The value of a lane's bits. An accumulator that is narrower may be extended with zeros."""
    width = out.bits if out.bits and not raw >> out.bits else out.pitch
    value = raw - (raw >> width - 1 << width) * out.signed
    return max(-_HUGE, min(value, _HUGE))


def _miscount(
    unit: MacUnit, wiring: Wiring, run: ScriptedRun, trace: Trace, beats: list[int]
) -> str:
    control, valid = unit.control, wiring.name("out_valid")
    stuck = None if trace.stuck_at is None else run.script.steps[trace.stuck_at]
    if stuck and stuck.until is None:
        return f"{wiring.name('ready')} stays low for {control.patience} clocks"
    if not valid:
        return ""
    early = trace.readings and trace.readings[0].step < run.start
    if early and control.arrival is not Arrival.DONE:
        return f"{valid} is high before any operand has gone in"
    if control.arrival is Arrival.TIMED:
        return ""
    if stuck:
        return f"{valid} marks {min(beats)} beats where {stuck.until} are due"
    # A unit that needs a reset for each job may do anything once that job is out.
    alone = control.resets_between and control.arrival is not Arrival.RUNNING_SUMS
    if max(beats) > run.beats and not alone:
        return f"{valid} marks {max(beats)} beats where {run.beats} are due"
    return ""
