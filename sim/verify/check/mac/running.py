"""Running jobs on a MAC unit whose ways are known, or guessed."""

from collections.abc import Sequence

from .....tb import Traffic
from .....tb.device.mac.results import Results, results_of
from .....tb.device.mac.scripting import Run, runs_of
from .....tb.device.mac.unit import MacJob, MacUnit
from .....tb.device.script import Trace
from ....engines.device import Device


def run_jobs(
    device: Device, unit: MacUnit, jobs: Sequence[MacJob], traffic: Traffic
) -> tuple[Results, list[tuple[Run, Trace]]]:
    runs = runs_of(unit, device.wiring, jobs, traffic)
    played = list(zip(runs, device.play([run.script for run in runs]), strict=True))
    return results_of(unit, device.wiring, device.width("out_valid"), jobs, played), played
