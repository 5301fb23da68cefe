"""Finding a device's latency, and feeding it samples at the pace it allows."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ....model.arrays import Array
from ....tb.device.inputs import INPUT_ROLES, SETTINGS
from ...tools.errors import SimulationError
from .device import Device, Outputs
from .request import Request

_SHIFTS_TRIED = 8
_SPARE = 2  # cycles for settings that arrive later than any step showed


class Timing(NamedTuple):
    latency: int
    """Cycles from an accumulator to its code."""
    lead: int
    """Cycles by which settings must come before their first accumulator."""
    held: bool
    """Whether each sample stays on the inputs until its code is out."""

    def run(self, device: Device, inputs: Mapping[str, Array]) -> Outputs:
        """One output for each sample. Settings never change while a sample is on its way."""
        changed = np.any([np.diff(inputs[role]) != 0 for role in SETTINGS], axis=0) | self.held
        before = self.lead * np.append(True, changed)
        holds = before + 1 + self.latency * np.append(changed, True)
        outputs = device.play(inputs, holds, 2 * (self.latency + self.lead) + 100)
        due = holds.cumsum() - holds + before + self.latency
        return Outputs(outputs.bits[due], outputs.unknown[due])


def find_timing(device: Device, request: Request) -> Timing:
    """Change one input at a time, and watch for the last change of the output."""
    rows = _steps(device, request)
    count, top = len(rows["acc"]), device.design.top
    holds = np.ones(count, np.int64)
    if device.wiring.clock:
        # Uneven, so as to catch a device that takes an input only every few cycles at each phase.
        holds += request.max_latency + np.random.default_rng(0).integers(4, 24, count)
        holds[-1] *= 4
    outputs = device.play(rows, holds, request.max_latency)

    out = device.wiring.ports["out"]
    if outputs.unknown.all():
        raise SimulationError(f"{top}'s output {out} is always X or Z. {device.advice}")
    changes = 1 + np.flatnonzero(np.diff(outputs.bits) | np.diff(outputs.unknown))
    starts = holds.cumsum() - holds
    row = starts.searchsorted(changes, "right") - 1
    delay = changes - starts[row]
    if not (of_acc := np.diff(rows["acc"], prepend=rows["acc"][0])[row] != 0).any():
        stuck = "X or Z" if outputs.unknown.any() else f"at {outputs.bits[-1]}"
        raise SimulationError(
            f"{top}'s output {out} never follows the accumulator: it stays {stuck}. {device.advice}"
        )
    if delay.max() > request.max_latency:
        raise SimulationError(
            f"{top}'s output {out} still changes {delay.max()} cycles after its inputs stop. "
            "If the device is that deep, raise --max-latency. It must give the same code for as "
            "long as its inputs are held."
        )
    latency, settled = int(delay[of_acc].max()), int(delay.max())
    # One change for each step, after a varying wait, is a device that is busy between inputs.
    wait = latency - int(delay[of_acc].min()) if len(set(row[of_acc])) == of_acc.sum() else 0
    lead = settled - latency + _SPARE * bool(device.wiring.clock) + wait
    return Timing(latency, lead, bool(wait or request.hold))


def _steps(device: Device, request: Request) -> dict[str, Array]:
    """Rows that each change one input, between values far enough apart to show in the output."""
    rng, values = np.random.default_rng(0), request.shift_values(device)
    spans = {role: request.span(device, role) for role in INPUT_ROLES if role != "shift"}
    row = {role: int(span.clip(0)) for role, span in spans.items()} | {"shift": values[0]}
    rows, largest = [row], spans["acc"].high

    def step(role: str, value: float) -> None:
        clipped = int(value if role == "shift" else spans[role].clip(int(value)))
        if clipped != rows[-1][role]:
            rows.append(rows[-1] | {role: clipped})

    def nearly(end: int) -> float:
        return end * rng.uniform(0.6, 1)

    spread = np.linspace(0, len(values) - 1, _SHIFTS_TRIED - 2).astype(int)
    for turn, shift in enumerate([*values[:2], *rng.permutation(np.take(sorted(values), spread))]):
        step("multiplier", nearly(spans["multiplier"].high))
        step("acc", nearly(largest))
        step("shift", shift)
        step("acc", nearly(spans["acc"].low))
        step("acc", nearly(largest) / 2 ** rng.integers(largest.bit_length() + 1))
        step("multiplier", 0)
        if turn % 2:
            step("zero_point", turn)
            step("multiplier", nearly(spans["multiplier"].high))
            step("acc", 0)
            step("bias", nearly(spans["bias"].high) / 2)
            step("bias", 0)
    step("acc", nearly(spans["acc"].low))
    return {role: np.array([row[role] for row in rows]) for role in INPUT_ROLES}
