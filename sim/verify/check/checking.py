"""Driving a device, and comparing what it gives with the model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ....model import INT32, RequantizeMethod
from ....model.arrays import Array
from ....model.diagnose import Behaviour, Diagnosis, RequantizeSamples, diagnose_samples
from ....model.diagnose.scaling_faults import LEFT_SHIFT_OVERFLOWS
from ....model.diagnose.search import predictions
from ....model.formats import MAX_SHIFT, MULTIPLIER_BITS
from ....tb.device.stimulus import steered_inputs
from ...tools.errors import SimulationError
from .advice import limit_advice, reading_advice
from .conventions import Conventions, find_conventions
from .device import Device, Outputs
from .request import Request
from .timing import Timing, find_timing

_RETRIED = 64


@dataclass(frozen=True)
class Checked:
    device: Device
    timing: Timing
    conventions: Conventions
    diagnosis: Diagnosis
    driven: Mapping[str, Array]
    """The value of each role for every sample, as its port takes it."""
    left_out: int
    """Samples that were driven but not compared. A note says why."""
    notes: list[str]

    @property
    def mismatches(self) -> int:
        return self.diagnosis.mismatches.size

    @property
    def example_ports(self) -> dict[str, int] | None:
        """What was on the ports for the diagnosis's example."""
        if not (example := self.diagnosis.example):
            return None
        return _on_ports(self.device, self.driven, self.diagnosis.samples["index"][example.at])

    def report(self) -> dict[str, Any]:
        device, found = self.device, self.conventions
        spans = found.spans | {"shift": found.shift_means.ports(found.spans["shift"])}
        ports = {
            role: {"name": name, "bits": device.width(role), "range": spans.get(role)}
            for role, name in device.wiring.ports.items()
        }
        return self.diagnosis.report() | {
            "top": device.design.top,
            "on": device.simulator,
            "ports": ports,
            "shift_means": str(found.shift_means) if device.width("shift") else None,
            "example_ports": self.example_ports,
            "latency": self.timing.latency,
            "held": self.timing.held,
            "cycles": device.cycles,
            "left_out": self.left_out,
            "notes": self.notes,
            "passed": not self.mismatches,
        }


def check(device: Device, request: Request) -> Checked:
    request.require_fit(device)
    timing = find_timing(device, request)
    found = find_conventions(device, request, timing)
    rng = np.random.default_rng(request.seed)
    inputs = steered_inputs(rng, request.samples, found.spans, found.format)
    driven = inputs | {"shift": found.shift_means.port(inputs["shift"])}
    outputs = timing.run(device, driven)
    _require_known(device, driven, outputs)

    samples, notes = _aligned(_samples(device, request, found, inputs, outputs), found, request)
    diagnosis = diagnose_samples(samples, request.profile, request.overflow)
    # TFLite's own code does this, so a device that copies it is not at fault.
    copies_tflite = set(diagnosis.nearest.faults) & set(LEFT_SHIFT_OVERFLOWS)
    beyond = _beyond_int32(samples)
    if (request.within_int32 or copies_tflite) and beyond.any() and not beyond.all():
        samples = samples.take(np.flatnonzero(~beyond))
        diagnosis = diagnose_samples(samples, request.profile, request.overflow)
        notes.append(
            f"{beyond.sum():,} samples are left out, on which runtimes overflow an int32 and the "
            "model saturates." + " The device overflows as TFLite does." * bool(copies_tflite)
        )
    if diagnosis.mismatches.size:
        notes += reading_advice(device, request, found, diagnosis)
    if not diagnosis.matches:
        failed = samples["index"][diagnosis.unexplained]
        notes += _timing_advice(device, timing, driven, outputs, failed)
        notes += limit_advice(device, driven, failed)
    return Checked(device, timing, found, diagnosis, driven, request.samples - len(samples), notes)


def _on_ports(device: Device, driven: Mapping[str, Array], index: Array) -> dict[str, int]:
    ports = device.wiring.ports
    return {ports[role]: int(values[index]) for role, values in driven.items() if role in ports}


def _require_known(device: Device, driven: Mapping[str, Array], outputs: Outputs) -> None:
    if (unknown := np.flatnonzero(outputs.unknown)).size:
        ports = device.wiring.ports
        first = ", ".join(f"{k} = {v}" for k, v in _on_ports(device, driven, unknown[0]).items())
        advice = next(limit_advice(device, driven, unknown), device.advice)
        raise SimulationError(
            f"{device.design.top}'s output {ports['out']} has X or Z bits for {unknown.size:,} of "
            f"{outputs.unknown.size:,} samples, first for {first}. {advice}"
        )


def _samples(
    device: Device, request: Request, found: Conventions, inputs: dict[str, Array], out: Outputs
) -> RequantizeSamples:
    columns = {role: inputs[role] for role in ("multiplier", "shift", "zero_point")}
    columns["acc"] = inputs["acc"] + inputs["bias"]
    columns |= {"bias": inputs["bias"]} if device.width("bias") else {}
    columns |= {"y": device.read(out, found.format), "index": np.arange(request.samples)}
    return RequantizeSamples(columns, found.format, request.activation(found.format), found.spans)


def _aligned(
    samples: RequantizeSamples, found: Conventions, request: Request
) -> tuple[RequantizeSamples, list[str]]:
    """Read a narrow multiplier as the top bits of a 31-bit one, if that explains more.

    Only `double` can tell the difference: its first rounding is where the multiplier's point is.
    """
    behaviours = samples.behaviours()
    if request.profile:
        behaviours.append(samples.of(request.profile, request.overflow))
    twice = [b for b in behaviours if b.method is RequantizeMethod.DOUBLE]

    def fewest_wrong(samples: RequantizeSamples, behaviours: list[Behaviour]) -> int:
        return min(int((y != samples["y"]).sum()) for y in predictions(samples, behaviours))

    bits = found.spans["multiplier"].high.bit_length()
    for point in dict.fromkeys((found.shift_means.constant, bits, 15)):
        fraction = np.flatnonzero(samples["multiplier"] < 1 << max(point, 0))
        if not (7 <= point < MULTIPLIER_BITS and bits <= point + 1 and fraction.size):
            continue
        plain = samples.take(fraction)
        by = np.minimum(MULTIPLIER_BITS - point, MAX_SHIFT - plain["shift"])
        moved = {"multiplier": plain["multiplier"] << by, "shift": plain["shift"] + by}
        aligned = replace(plain, columns={**plain.columns, **moved})
        as_asked = request.profile and not fewest_wrong(aligned, behaviours[-1:])
        if fewest_wrong(aligned, twice) < fewest_wrong(plain, behaviours) or (
            as_asked and fewest_wrong(plain, behaviours[-1:])
        ):
            left = MULTIPLIER_BITS - point
            return aligned, [
                f"The multiplier is a fraction of {point} bits: the model is given it shifted "
                f"left by {left}, with n larger by {left}."
                + " Multipliers of 1 and more are left out."
                * (len(aligned) < len(samples))
            ]
    return samples, []


def _beyond_int32(samples: RequantizeSamples) -> Array:
    """Where C runtimes overflow: in shifting the accumulator left, or adding the zero point."""
    acc, multiplier, shift = samples["acc"], samples["multiplier"], samples["shift"]
    shifted = acc << (int(multiplier.max()).bit_length() - shift).clip(0)
    total = (acc * multiplier >> shift) + samples["zero_point"]
    return np.asarray(
        (shifted != shifted.clip(INT32.qmin, INT32.qmax)) | (abs(total) >= INT32.qmax)
    )


def _timing_advice(
    device: Device, timing: Timing, driven: Mapping[str, Array], outputs: Outputs, failed: Array
) -> list[str]:
    if timing.held:
        return []
    retried = failed[:: max(1, len(failed) // _RETRIED)]
    alone = timing._replace(held=True).run(device, {k: v[retried] for k, v in driven.items()})
    if not (changed := np.count_nonzero(alone.bits != outputs.bits[retried])):
        return []
    return [
        f"A code depends on the samples around it: of {len(retried)} tried again with the inputs "
        f"held still, {changed} came out differently. Some signal may skip a pipeline stage. "
        "If the device needs its accumulator held until the code is out, add --hold."
    ]
