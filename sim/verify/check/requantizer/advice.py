"""What a mismatch may mean other than a bug, and the flag that says so."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from .....model.arrays import Array
from .....model.diagnose import Behaviour, Diagnosis, RequantizeSamples
from .....model.diagnose.search import predictions
from .....tb.device.inputs import Span
from .conventions import Conventions
from .device import RequantizerDevice

_FEWEST_TELLING = 8


def limit_advice(
    samples: RequantizeSamples, shifts: Array, behaviours: list[Behaviour], unknown: Array
) -> Iterator[str]:
    """The values of the shift port, `shifts`, on which one of `behaviours` explains every sample.

    Hardware often supports only some shifts. A limit on any other input, or to shifts that give
    nothing but zeros and the range's ends, would only hide a fault.
    """
    y, format = samples["y"], samples.format
    steps = np.where((format.qmin < y) & (y < format.qmax), y - samples["zero_point"], 0)
    values, best = np.unique(shifts), (0, Span(0, -1))
    for codes in predictions(samples, behaviours):
        wrong = np.isin(values, shifts[(codes != y) | unknown])
        for is_wrong, run in groupby(zip(values.tolist(), wrong, strict=True), lambda v: v[1]):
            right = [value for value, _ in run]
            telling = np.count_nonzero(np.isin(shifts, right) & (np.abs(steps) > 1))
            if not is_wrong and len(right) > 1 and telling >= _FEWEST_TELLING:
                best = max(best, (int(telling), Span(right[0], right[-1])))
    if span := best[1]:
        yield (
            f"The device is right for every sample whose shift is in {span.low}..{span.high}. "
            f"If it is meant to support only those, add --limit shift={span}."
        )


def reading_advice(
    device: RequantizerDevice, found: Conventions, diagnosis: Diagnosis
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
    # Only below 32 bits does that limit still drive every pattern of the port.
    undeclared = device.width("acc") < 32 and "acc" not in device.declared_signed
    if "accumulator is read as unsigned" in faults and undeclared:
        span = Span(0, (1 << device.width("acc")) - 1)
        yield f"If the accumulator is meant to be unsigned, add --limit acc={span}."
    if "zero point is off by" in faults and not device.width("zero_point"):
        yield "If the device has a zero point built in, give it with --zero-point."
    if "clamps to" in faults:
        yield "If that clamp is meant, give it with --activation-min and --activation-max."
