"""Feeding samples to a requantizer that says, with `out_valid`, when each code is out."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from .....model.arrays import Array
from .....tb import Traffic
from .....tb.device.inputs import INPUT_ROLES
from .....tb.device.script import Script, ScriptStep, Trace
from ....tools.errors import SimulationError
from .device import Outputs, RequantizerDevice
from .request import RequantizerRequest
from .timing import STALL, in_batches, settings_change

_LEAD = 4  # clocks by which settings come before their first accumulator
_QUIET = 8  # clocks of listening for codes that are not due
_BURST = 8


class Handshakes(NamedTuple):
    latency: int
    """Cycles from an accumulator to its code."""
    held: bool
    """Whether each sample stays on the inputs until its code is out."""
    patience: int
    stalls: bool = False

    @classmethod
    def find(cls, device: RequantizerDevice, request: RequantizerRequest) -> Self:
        """With no `ready`, a device that drops samples which come back to back is just busy."""
        wiring, found = device.wiring, cls(0, request.hold, request.max_latency)
        rows = {role: request.span(device, role).clip(np.ones(_BURST, int)) for role in INPUT_ROLES}
        one = {role: values[:1] for role, values in rows.items()}
        script = found._script(device, one)
        [trace] = device.play([script])
        found._require_all(device, one, trace)
        timed = sum(step.until is None for step in script.steps)
        found = found._replace(latency=trace.clocks - timed - trace.input_waits)
        if "ready" in wiring or request.hold:
            return found
        [trace] = device.play([found._script(device, rows)])
        return found._replace(held="out_ready" in wiring or len(trace.readings) < _BURST)

    def run(self, device: RequantizerDevice, inputs: Mapping[str, Array]) -> Outputs:
        """One output for each sample. Settings never change while a sample is on its way."""
        texts: list[str] = []
        for rows in in_batches(inputs):
            [trace] = device.play([self._script(device, rows)])
            self._require_all(device, rows, trace)
            texts += (reading.bits for reading in trace.readings)
        return Outputs.of(texts)

    def _script(self, device: RequantizerDevice, rows: Mapping[str, Array]) -> Script:
        rng, wiring = np.random.default_rng(0), device.wiring
        marker = "valid" if "valid" in wiring else "enable"
        drives = list(device.drives(rows))
        steps = device.power_up(drives[0] | {marker: 0}, self.patience)
        start, idle = len(steps), drives[0] | {marker: 0}
        for sent, (drive, new) in enumerate(zip(drives, settings_change(rows), strict=True)):
            if new or self.held:
                steps.append(ScriptStep(idle, until=sent))
                steps += [ScriptStep(drive | {marker: 0})] * _LEAD
            while self.stalls and rng.random() < STALL:
                junk = drive | {"acc": int(rng.integers(1 << 62))}
                freeze = marker == "valid" and "enable" in wiring and rng.random() < 0.5
                steps.append(ScriptStep(junk | {"enable" if freeze else marker: 0}, frozen=freeze))
            steps.append(ScriptStep(drive, offered=True))
            idle = drive | {marker: 0}
        steps += [ScriptStep(idle, until=len(drives)), *[ScriptStep(idle)] * _QUIET]
        sink = Traffic(STALL * self.stalls, burst=_BURST).pattern(["out"])
        return Script(steps, range(start, len(steps)), self.patience, sink)

    def _require_all(
        self, device: RequantizerDevice, rows: Mapping[str, Array], trace: Trace
    ) -> None:
        wiring, due, given = device.wiring, len(rows["acc"]), len(trace.readings)
        if trace.unknown:
            port = wiring.name(trace.unknown)
            raise SimulationError(f"{device.top}'s output {port} is X or Z. {device.advice}")
        if given == due and trace.stuck_at is None:
            return
        marks = f"{device.top}'s {wiring.name('out_valid')} marked {given:,} codes"
        if self.stalls:
            verb = "lost" if trace.stuck_at is not None else "repeated"
            raise SimulationError(
                f"a beat is {verb} under backpressure or a pause: {marks} for {due:,} samples"
                + f", and then none for {self.patience} cycles" * (verb == "lost")
            )
        raise SimulationError(
            f"{marks} for {due:,} samples. If it needs more than {self.patience} cycles, raise "
            f"--max-latency. {device.advice}"
        )
