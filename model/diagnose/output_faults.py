"""Faults after the rounding, which quantizers and requantizers have in common."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..arrays import Array
from ..formats import Format, Overflow
from .behaviour import Fault, ObservedSamples, Work, narrowed

VERBS = {Overflow.SATURATE: "saturates", Overflow.WRAP: "wraps"}
ZERO_POINT_FIRST = "the zero point is added before rounding"


def narrow(
    name: str,
    step: str,
    widths: Iterable[int],
    methods: tuple[str, ...] | None = None,
    modes: Sequence[Overflow] = tuple(Overflow),
) -> Iterator[Fault]:
    """The value of `step` kept in too few bits."""

    def fault(format: Format, overflow: Overflow) -> Fault:
        text = f"{name} {VERBS[overflow]} at {format.bits} bits"
        return Fault(
            text,
            step,
            lambda w: narrowed(w.faultless(step), format, overflow),
            methods,
            constants=1,
        )

    return (fault(Format(bits), overflow) for bits in widths for overflow in modes)


def output_faults(samples: ObservedSamples) -> Iterator[Fault]:
    bits, has_zero_point = samples.format.bits, samples["zero_point"].any()
    yield from _clamp_faults(samples)
    yield from narrow("the rounded value", "scaled", (b for b in range(8, 49) if b != bits))
    if has_zero_point:
        yield from _zero_point_faults(samples)  # one of these saturates at the code's own width
        yield from narrow("the rounded value", "scaled", [bits], modes=[Overflow.WRAP])
        yield from narrow("the sum with the zero point", "sum", range(bits + 1, 49))
    yield from _constant_error(samples)


def _zero_point_faults(samples: ObservedSamples) -> Iterator[Fault]:
    format = samples.format

    def late(w: Work) -> Array:
        return np.asarray(narrowed(w["scaled"], format, w.behaviour.overflow) + w["offset"])

    def too_late(overflow: Overflow) -> Fault:
        text = f"the zero point is added after the clamp, and the sum {VERBS[overflow]}"
        return Fault(text, "code", lambda w: samples.activated(narrowed(late(w), format, overflow)))

    def misread(bits: int) -> Fault:
        other = Format(bits, not format.signed)
        text = f"the zero point is read as {'signed' if other.signed else 'unsigned'} ({other})"
        return Fault(text, "offset", lambda w: narrowed(w.faultless("offset"), other))

    yield from map(too_late, Overflow)
    if samples["y"].min() < format.qmin or samples["y"].max() > format.qmax:
        yield Fault("the zero point is added after the clamp", "code", late)
    yield from map(misread, (format.bits, 32) if format.signed and format.bits < 32 else ())
    yield from map(misread, () if format.signed else (format.bits,))
    yield Fault("the zero point is subtracted", "offset", lambda w: -w.faultless("offset"))
    yield Fault("the zero point is left out", "offset", lambda w: 0 * w.faultless("offset"))
    yield Fault(
        "it clamps at the zero point, as a ReLU does",
        "sum",
        lambda w: np.maximum(w.faultless("sum"), w["offset"]),
    )


def _clamp_faults(samples: ObservedSamples) -> Iterator[Fault]:
    format = samples.format
    low, high = samples.activation or (format.qmin, format.qmax)
    least, most = int(samples["y"].min()), int(samples["y"].max())

    def clamped(text: str, to_low: int, to_high: int) -> Fault:
        fitted = (to_low != low) + (to_high != high)
        return Fault(
            text, "code", lambda w: np.clip(w.faultless("code"), to_low, to_high), constants=fitted
        )

    # A clamp that the samples reach shows as their least or greatest code.
    if least > low:
        yield clamped(f"it clamps to {least}, not {low}", least, high)
    if most < high:
        yield clamped(f"it clamps to {most}, not {high}", low, most)
    if low < least < most < high:
        yield clamped(f"it clamps to {least}..{most}, not {low}..{high}", least, most)
    if samples.activation:
        yield Fault(
            "the activation's limits are ignored",
            "code",
            lambda w: narrowed(w["sum"], format, w.behaviour.overflow),
        )

    def one_sided(text: str, limit: np.ufunc, end: int) -> Fault:
        def apply(w: Work) -> Array:
            saturating = w.behaviour.overflow is Overflow.SATURATE
            kept = limit(w["sum"], end) if saturating else w["sum"]
            return samples.activated(narrowed(kept, format))

        return Fault(text, "code", apply)

    yield one_sided("only the top saturates; the bottom wraps", np.minimum, format.qmax)
    yield one_sided("only the bottom saturates; the top wraps", np.maximum, format.qmin)
    other = Format(format.bits, not format.signed)
    yield Fault(
        f"the code is fitted to {other}, not {format}",
        "code",
        lambda w: narrowed(narrowed(w["sum"], other, w.behaviour.overflow), format),
    )


def _constant_error(samples: ObservedSamples) -> Iterator[Fault]:
    """A zero point that the user did not mention, as the commonest error in unclamped codes."""
    some = samples.take(slice(4096))
    errors = some["y"] - Work(some, samples.behaviours()[0])["sum"]
    inside = errors[(some["y"] > some["y"].min()) & (some["y"] < some["y"].max())]
    values, counts = np.unique(inside, return_counts=True)

    def fault(error: int) -> Fault:
        text = f"the zero point is off by {error:+}"
        return Fault(text, "offset", lambda w: w.faultless("offset") + error, constants=1)

    commonest = values[np.argsort(-counts)[:3]].tolist()
    return (fault(error) for error in commonest if 0 < abs(error) < 1 << samples.format.bits)
