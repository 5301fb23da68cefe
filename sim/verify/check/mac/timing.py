"""Measuring a MAC unit's latency."""

import numpy as np

from .....tb.device.mac.scripting import Scripter
from .....tb.device.mac.unit import Arrival, Holding, MacJob, MacUnit
from ....engines.device import Device


def latency_of(device: Device, unit: MacUnit) -> tuple[int, int]:
    """Clocks from a job's last beat to its first result, and the clocks that a beat takes."""
    control, ones = unit.control, np.ones((1, 1), int)
    if control.arrival is Arrival.TIMED:
        latency = unit.out.first_beat
        return latency, 1 if control.holding is Holding.NOTHING else latency + 1
    scripter = Scripter(unit.worked(arrival=Arrival.TIMED), device.wiring, listen=control.patience)
    scripter.power_up(unit.skew_beats + sum(unit.out.shape) + 8)
    scripter.jobs({0: unit.padded(MacJob(ones, ones))})
    run = scripter.run()
    [trace] = device.play([run.script])
    sent = run.dues[0].origin
    latency = next((r.step - sent for r in trace.readings if r.step >= sent and r.rose), 0)
    return latency, 1 if control.holding is Holding.NOTHING else latency + 1
