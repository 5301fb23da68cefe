"""Driving a device, and comparing what it gives with the model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .....model import INT32, RequantizeMethod
from .....model.arrays import Array
from .....model.diagnose import Behaviour, Diagnosis, RequantizeSamples, diagnose_samples
from .....model.diagnose.scaling_faults import LEFT_SHIFT_OVERFLOWS
from .....model.diagnose.search import predictions
from .....model.formats import MAX_SHIFT, MULTIPLIER_BITS
from .....tb.device.stimulus import steered_inputs
from ....tools.errors import SimulationError
from ..roles import HANDSHAKES
from .advice import limit_advice, reading_advice
from .conventions import Conventions, find_conventions
from .device import Outputs, RequantizerDevice
from .handshakes import Handshakes
from .request import RequantizerRequest
from .timing import Timing, find_timing

_RETRIED = 64


@dataclass(frozen=True)
class Checked:
    device: RequantizerDevice
    timing: Timing | Handshakes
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
        device, found, wiring = self.device, self.conventions, self.device.wiring
        spans = found.spans | {"shift": found.shift_means.ports(found.spans["shift"])}
        ports = {
            role: {"name": wiring.name(role), "bits": device.width(role), "range": spans.get(role)}
            for role in wiring.ports
        }
        return self.diagnosis.report() | {
            "top": device.top,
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


def check_requantizer(device: RequantizerDevice, request: RequantizerRequest) -> Checked:
    request.require_fit(device)
    find = Handshakes.find if "out_valid" in device.wiring else find_timing
    timing = find(device, request)
    found = find_conventions(device, request, timing)
    rng = np.random.default_rng(request.seed)
    inputs = steered_inputs(rng, request.samples, found.spans, found.format)
    driven = inputs | {"shift": found.shift_means.port(inputs["shift"])}
    outputs = timing._replace(stalls=request.stalls).run(device, driven)

    samples, notes = _aligned(_samples(device, request, found, inputs, outputs), found, request)
    _require_known(
        device, driven, outputs, _limit_advice(device, request, samples, driven, outputs)
    )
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
    elif diagnosis.mismatches.size and beyond[diagnosis.mismatches].all() and not beyond.all():
        notes.append(
            "C runtimes overflow an int32 on every one of those inputs too. "
            "To leave such inputs out, add --within-int32."
        )
    if diagnosis.mismatches.size:
        notes += reading_advice(device, found, diagnosis)
    if not diagnosis.matches:
        failed = samples["index"][diagnosis.unexplained]
        notes += _timing_advice(device, timing, driven, outputs, failed)
        notes += _limit_advice(device, request, samples, driven, outputs)
    return Checked(device, timing, found, diagnosis, driven, request.samples - len(samples), notes)


def _on_ports(
    device: RequantizerDevice, driven: Mapping[str, Array], index: Array
) -> dict[str, int]:
    wiring = device.wiring
    return {wiring.name(role): int(v[index]) for role, v in driven.items() if role in wiring}


def _require_known(
    device: RequantizerDevice, driven: Mapping[str, Array], outputs: Outputs, advice: Iterator[str]
) -> None:
    if (unknown := np.flatnonzero(outputs.unknown)).size:
        first = ", ".join(f"{k} = {v}" for k, v in _on_ports(device, driven, unknown[0]).items())
        raise SimulationError(
            f"{device.top}'s output {device.wiring.name('out')} has X or Z bits for "
            f"{unknown.size:,} of {outputs.unknown.size:,} samples, first for {first}. "
            + next(advice, device.advice)
        )


def _limit_advice(
    device: RequantizerDevice,
    request: RequantizerRequest,
    samples: RequantizeSamples,
    driven: Mapping[str, Array],
    outputs: Outputs,
) -> Iterator[str]:
    if device.width("shift"):
        asked = [samples.of(request.profile, request.overflow)] if request.profile else []
        shifts, unknown = driven["shift"][samples["index"]], outputs.unknown[samples["index"]]
        yield from limit_advice(samples, shifts, asked or samples.behaviours(), unknown)


def _samples(
    device: RequantizerDevice,
    request: RequantizerRequest,
    found: Conventions,
    inputs: dict[str, Array],
    out: Outputs,
) -> RequantizeSamples:
    columns = {role: inputs[role] for role in ("multiplier", "shift", "zero_point")}
    columns["acc"] = inputs["acc"] + inputs["bias"]
    columns |= {"bias": inputs["bias"]} if device.width("bias") else {}
    columns |= {"y": device.read(out, found.format), "index": np.arange(request.samples)}
    return RequantizeSamples(columns, found.format, request.activation(found.format), found.spans)


def _aligned(
    samples: RequantizeSamples, found: Conventions, request: RequantizerRequest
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
        if not (7 <= point < MULTIPLIER_BITS and bits <= point + 1):
            continue
        # A multiplier of 1 or more then has 32 bits, and its product still fits an int64.
        by = np.minimum(MULTIPLIER_BITS - point, MAX_SHIFT - samples["shift"])
        moved = {"multiplier": samples["multiplier"] << by, "shift": samples["shift"] + by}
        aligned = replace(samples, columns={**samples.columns, **moved})
        as_asked = request.profile and not fewest_wrong(aligned, behaviours[-1:])
        if fewest_wrong(aligned, twice) < fewest_wrong(samples, behaviours) or (
            as_asked and fewest_wrong(samples, behaviours[-1:])
        ):
            left = MULTIPLIER_BITS - point
            return aligned, [
                f"The multiplier is a fraction of {point} bits: the model is given it shifted "
                f"left by {left}, with n larger by {left}."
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
    device: RequantizerDevice,
    timing: Timing | Handshakes,
    driven: Mapping[str, Array],
    outputs: Outputs,
    failed: Array,
) -> list[str]:
    """Try again with no stalls, and then with each sample held."""
    if device.wiring.ports.keys() & HANDSHAKES:
        start = max(failed[0] - _RETRIED, 0)
        around = {role: values[start : failed[0] + _RETRIED] for role, values in driven.items()}
        if timing.run(device, around).bits[failed[0] - start] != outputs.bits[failed[0]]:
            return [
                "A code comes out differently with no stalls, so a beat is lost or spoiled under "
                "backpressure or a pause. If the device is not meant to stall, add --no-stalls."
            ]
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
