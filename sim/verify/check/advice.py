"""What a mismatch may mean other than a bug, and the flag that says so."""

from collections.abc import Iterator, Mapping

import numpy as np

from ....model.arrays import Array
from ....model.diagnose import Diagnosis
from ....tb.device.inputs import Span
from .conventions import Conventions
from .device import Device
from .request import Request

_FEWEST_EXPECTED = 8  # a stretch with no failure could be chance, unless this many were due in it


def limit_advice(device: Device, driven: Mapping[str, Array], failed: Array) -> Iterator[str]:
    """A `--limit` that would leave out every sample whose index is in `failed`."""
    stretches = []
    for role in driven.keys() & device.wiring.ports.keys():
        values = np.sort(driven[role])
        bad = np.unique(driven[role][failed])
        starts = np.append(0, values.searchsorted(bad, "right"))
        ends = np.append(values.searchsorted(bad, "left"), len(values))
        at = (ends - starts).argmax()
        share = (ends[at] - starts[at]) / len(values)
        span = Span(np.append(values[0], bad + 1)[at], np.append(bad - 1, values[-1])[at])
        if share > 0.15 and share * len(failed) >= _FEWEST_EXPECTED and span.low < span.high:
            # Shifts are what devices most often limit.
            stretches.append((role == "shift", share, role, span))
    if stretches:
        *_, role, span = max(stretches)
        yield (
            f"None of those has its {role} in {span.low}..{span.high}. "
            f"If the device supports only that range, add --limit {role}={span}."
        )


def reading_advice(
    device: Device, request: Request, found: Conventions, diagnosis: Diagnosis
) -> Iterator[str]:
    acts_as = found.shift_acts_as
    if acts_as and not device.width("shift"):
        if acts_as.constant != found.spans["shift"].low:
            n = acts_as.constant
            yield f"The device seems to shift by {n}. If it is meant to, add --shift {n}."
    elif acts_as and acts_as != found.shift_means:
        yield (
            f"The shift port acts as n = {acts_as}, one away from the usual {found.shift_means}. "
            f"If it is meant to, add --shift-means={acts_as}."
        )
    faults = " ".join(fault.text for match in diagnosis.matches[:1] for fault in match.faults)
    if "accumulator is read as unsigned" in faults:
        span = Span(0, (1 << device.width("acc")) - 1)
        yield f"If the accumulator is meant to be unsigned, add --limit acc={span}."
    if "zero point is off by" in faults and not device.width("zero_point"):
        yield "If the device has a zero point built in, give it with --zero-point."
    if "clamps to" in faults:
        yield "If that clamp is meant, give it with --activation-min and --activation-max."
    if "at 32 bits" in faults and device.width("multiplier") and not request.within_int32:
        yield "To leave out the inputs on which runtimes overflow an int32 too, add --within-int32."
