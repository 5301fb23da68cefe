"""Running jobs on a MAC unit whose ways are known, or guessed."""

from collections.abc import Sequence

from .....tb import Traffic
from .....tb.device.mac.results import Results, results_of
from .....tb.device.mac.scripting import ScriptedRun, Scripter
from .....tb.device.mac.unit import MacJob, MacUnit
from .....tb.device.script import Trace
from .....tb.device.wiring import Wiring
from ....engines.device import Device

AT_REST = 1 << 20
"""As `Traffic.reset_after`, a reset that comes when the jobs are over."""


def run_jobs(
    device: Device, unit: MacUnit, jobs: Sequence[MacJob], traffic: Traffic
) -> tuple[Results, list[tuple[ScriptedRun, Trace]]]:
    runs = _scripted(unit, device.wiring, jobs, traffic)
    played = list(zip(runs, device.play([run.script for run in runs]), strict=True))
    return results_of(unit, device.wiring, device.width("out_valid"), jobs, played), played


def _scripted(
    unit: MacUnit, wiring: Wiring, jobs: Sequence[MacJob], traffic: Traffic
) -> list[ScriptedRun]:
    """From power-up to the last result. A run that the traffic's reset cuts short comes first."""
    filled = dict(enumerate(map(unit.padded, jobs)))
    groups = [{n: job} for n, job in filled.items()] if unit.control.resets_between else [filled]
    cut_short = traffic.reset_after is not None and "reset" in wiring
    runs: list[ScriptedRun] = []
    for group in [groups[0]] * cut_short + groups:
        scripter = Scripter(unit, wiring, traffic)
        if runs:
            scripter.reset(cut_short and len(runs) == 1 and traffic.reset_after != AT_REST)
        else:
            scripter.power_up(unit.skew_beats + unit.out.beats + sum(unit.out.shape) + 8)
        scripter.jobs(group)
        runs.append(scripter.run(traffic.reset_after if cut_short and not runs else None))
    return runs
