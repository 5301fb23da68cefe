"""Finding a device's latency, and feeding it samples at the pace it allows."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from .....model.arrays import Array
from .....tb.device.inputs import INPUT_ROLES, SETTINGS
from .....tb.device.script import Script, ScriptStep
from ....tools.errors import SimulationError
from .device import Outputs, RequantizerDevice
from .request import RequantizerRequest

STALL = 0.25
"""The chance that a handshake is held up on a clock."""
_BATCH = 20_000
_SHIFTS_TRIED = 8
_SPARE = 2  # cycles for settings that arrive later than any step showed


class Timing(NamedTuple):
    latency: int
    """Cycles from an accumulator to its code."""
    lead: int
    """Cycles by which settings must come before their first accumulator."""
    held: bool
    """Whether each sample stays on the inputs until its code is out."""
    stalls: bool = False

    def run(self, device: RequantizerDevice, inputs: Mapping[str, Array]) -> Outputs:
        """One output for each sample. Settings never change while a sample is on its way."""
        texts: list[str] = []
        for rows in in_batches(inputs):
            changed = settings_change(rows) | self.held
            before = self.lead * changed
            holds = before + 1 + self.latency * np.append(changed[1:], True)
            due = holds.cumsum() - holds + before + self.latency
            warm_up = 2 * (self.latency + self.lead) + 100
            texts += _play(device, rows, holds, due, warm_up, self.stalls)
        return Outputs.of(texts)


def in_batches(inputs: Mapping[str, Array]) -> Iterator[dict[str, Array]]:
    for start in range(0, len(inputs["acc"]), _BATCH):
        yield {role: values[start : start + _BATCH] for role, values in inputs.items()}


def settings_change(rows: Mapping[str, Array]) -> Array:
    """Which rows differ from the one before in more than the accumulator. The first does."""
    return np.append(True, np.any([np.diff(rows[role]) != 0 for role in SETTINGS], axis=0))


def _play(
    device: RequantizerDevice,
    rows: Mapping[str, Array],
    holds: Array,
    due: Array,
    warm_up: int,
    stalls: bool = False,
) -> list[str]:
    """Drive each row for its `holds`, and read the output on the cycles that are `due`."""
    rng, drives = np.random.default_rng(0), list(device.drives(rows))
    steps, live = device.power_up(drives[0], warm_up), []
    for drive, cycles in zip(drives, holds.tolist(), strict=True):
        for step in [ScriptStep(drive, offered=True)] * cycles:
            while stalls and "enable" in device.wiring and rng.random() < STALL:
                steps.append(ScriptStep(drive | {"acc": int(rng.integers(1 << 62)), "enable": 0}))
            live.append(len(steps))
            steps.append(step)
    watched = [live[cycle] for cycle in due]
    [trace] = device.play([Script(steps, set(watched), warm_up)])
    if trace.stuck_at is not None:
        ready = device.wiring.name("ready")
        raise SimulationError(f"{device.top}'s output {ready} stays low. {device.advice}")
    last_of_step = {reading.step: reading.bits for reading in trace.readings}
    return [last_of_step[step] for step in watched]


def find_timing(device: RequantizerDevice, request: RequantizerRequest) -> Timing:
    """Change one input at a time, and watch for the last change of the output."""
    rows = _steps(device, request)
    count, top = len(rows["acc"]), device.top
    holds = np.ones(count, np.int64)
    if device.wiring.clock:
        # Uneven, so as to catch a device that takes an input only every few cycles at each phase.
        holds += request.max_latency + np.random.default_rng(0).integers(4, 24, count)
        holds[-1] *= 4
    outputs = Outputs.of(_play(device, rows, holds, np.arange(holds.sum()), request.max_latency))

    out = device.wiring.name("out")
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


def _steps(device: RequantizerDevice, request: RequantizerRequest) -> dict[str, Array]:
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
