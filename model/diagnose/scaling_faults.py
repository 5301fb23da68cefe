"""Faults in a requantizer's multiplier, shifter and rounder."""

from collections.abc import Callable, Iterator

import numpy as np

from ..arrays import Array
from ..formats import INT32, MAX_SHIFT, MULTIPLIER_BITS, Format, Overflow, Rounding
from ..rounding import round_float, shift_round
from .behaviour import Fault, Work, narrowed
from .output_faults import VERBS, ZERO_POINT_FIRST, narrow

INTEGER_METHODS = ("single", "double")
_DOUBLE = ("double",)
_NEAREST = (Rounding.HALF_UP, Rounding.HALF_AWAY, Rounding.HALF_EVEN)


def first_shift(work: Work) -> Array:
    return np.minimum(work["shift"], MULTIPLIER_BITS)


def unrounded(work: Work) -> tuple[Array, Array]:
    """What the last rounding of an integer method is given, and how far it shifts that."""
    if work.behaviour.method == "double":
        return work["high"], work["shift"] - first_shift(work)
    return work["product"], work["shift"]


def unrounded_float(work: Work) -> Array:
    """What a float method rounds."""
    if work.behaviour.method == "float64":
        return np.asarray(work["accumulator"] * float64_scale(work))
    product = work["accumulator"].astype(np.float32).astype(np.int64) * work["multiplier"]
    return np.asarray(product.astype(np.float32) * (0.5 ** work["shift"]).astype(np.float32))


def float64_scale(work: Work) -> Array:
    intact = all(fault.step not in ("multiplier", "shift") for fault in work.behaviour.faults)
    return work.faultless("real_scale") if intact else work["multiplier"] * 0.5 ** work["shift"]


def scaling_faults(multiplier_bits: int, has_zero_point: bool) -> Iterator[Fault]:
    yield from map(_shift_error, (1, -1))
    yield from _multiplier_faults(multiplier_bits)
    yield from _rounding_faults()
    if has_zero_point:
        yield Fault(ZERO_POINT_FIRST, "scaled", _zero_point_first)
    yield from narrow("the product", "product", range(16, 63), INTEGER_METHODS)
    yield from narrow("the product's high half", "high", range(12, 33), _DOUBLE)
    yield from LEFT_SHIFT_OVERFLOWS
    yield from map(_narrow_rounding_adder, range(12, 65))
    yield from map(_logical_shift, range(12, 67))


def read_as_unsigned(name: str, column: str, bits: int) -> Fault:
    """`column` is the accumulator, or a part of it."""

    def apply(w: Work) -> Array:
        part = w.samples[column]
        error = narrowed(part, Format(bits, signed=False)) - part
        return np.asarray(w.faultless("accumulator") + error).clip(INT32.qmin, 2 * INT32.qmax + 1)

    return Fault(f"{name} is read as unsigned, in {bits} bits", "accumulator", apply, constants=1)


def _shift_error(error: int) -> Fault:
    text = f"the shift is off by one: n {'+' if error > 0 else '-'} 1"
    return Fault(text, "shift", lambda w: np.clip(w.faultless("shift") + error, 0, MAX_SHIFT))


def _multiplier_faults(bits: int) -> Iterator[Fault]:
    def shortened(lost: int, rounding: Rounding, verb: str) -> Fault:
        def apply(w: Work) -> Array:
            kept = shift_round(w.faultless("multiplier"), lost, rounding)
            return np.asarray(np.minimum(kept, INT32.qmax >> lost) << lost)

        text = f"the multiplier is {verb}: its low {lost} bits are lost"
        return Fault(text, "multiplier", apply, constants=1)

    def beheaded(format: Format) -> Fault:
        text = f"the multiplier is truncated to its low {format.bits} bits, read as {format}"
        return Fault(
            text, "multiplier", lambda w: narrowed(w.faultless("multiplier"), format), constants=1
        )

    for lost in range(1, bits - 1):
        yield shortened(lost, Rounding.FLOOR, "truncated")
        yield shortened(lost, Rounding.HALF_UP, "rounded")
    yield from (beheaded(Format(kept, signed=False)) for kept in range(8, bits))
    yield from (beheaded(Format(kept)) for kept in range(8, bits + 1))


def _rounding_faults() -> Iterator[Fault]:
    def mirrored(w: Work) -> Array:
        value, shift = unrounded(w)
        return -shift_round(-value, shift, w.behaviour.rounding)

    def half_toward_zero(w: Work) -> Array:
        value, shift = unrounded(w)
        return np.where(value > 0, mirrored(w), shift_round(value, shift, Rounding.HALF_UP))

    def half_then_floor(w: Work) -> Array:
        value, shift = unrounded(w)
        return np.asarray((value + np.where(value < 0, -1, 1) * _half(shift)) >> shift)

    def nudge_then_floor(w: Work) -> Array:
        shift = first_shift(w)
        lowered = (w["product"] - _half(shift) + (shift == MULTIPLIER_BITS) >> shift) - (shift == 0)
        return np.where(w["product"] < 0, lowered, w.faultless("high"))

    def last(text: str, apply: Callable[[Work], Array], rounding: Rounding) -> Fault:
        return Fault(text, "scaled", apply, INTEGER_METHODS, (rounding,))

    def first(rounding: Rounding) -> Fault:
        text = f"the first rounding is {rounding}, not half-up"
        return Fault(
            text, "high", lambda w: shift_round(w["product"], first_shift(w), rounding), _DOUBLE
        )

    def moved(bit: int) -> Fault:
        def apply(w: Work) -> Array:
            shift = np.minimum(w["shift"], bit)
            high = shift_round(w["product"], shift, Rounding.HALF_UP)
            return shift_round(high, w["shift"] - shift, w.behaviour.rounding)

        text = f"the first rounding drops {bit} bits, not 31"
        return Fault(text, "scaled", apply, _DOUBLE, constants=1)

    by_floor = "a half is subtracted from negatives, and then the shift floors them"
    yield last("ties go down, not up", mirrored, Rounding.HALF_UP)
    yield last("ties go toward zero, not up", half_toward_zero, Rounding.HALF_UP)
    yield last("it takes the ceiling, not the floor", mirrored, Rounding.FLOOR)
    yield last(by_floor, half_then_floor, Rounding.HALF_AWAY)
    yield Fault(f"in the first rounding, {by_floor}", "high", nudge_then_floor, _DOUBLE)
    yield from (first(rounding) for rounding in Rounding if rounding is not Rounding.HALF_UP)
    yield from map(moved, (7, 8, 14, 15, 16, 23, 24, 30, 32))


def _half(shift: Array) -> Array:
    return np.asarray((1 << shift) >> 1)


def _zero_point_first(w: Work) -> Array:
    rounding, zero_point = w.behaviour.rounding, w["offset"]
    if w.behaviour.method not in INTEGER_METHODS:
        real = unrounded_float(w)
        rounded = round_float(real + zero_point.astype(real.dtype), rounding)
        return np.asarray(rounded.astype(np.int64) - zero_point)
    # The sum would not fit 64 bits. A rounding sees only its sign, its parity, and which side of
    # a half its fraction is on, so a small number that shares those stands in for it.
    value, shift = unrounded(w)
    whole, fraction = value >> shift, value & (1 << shift) - 1
    total = whole + zero_point
    small = (total & 1) - 2 * (total < 0)
    quarters = np.where(fraction == 0, 0, 2 + np.sign(fraction - _half(shift)))
    return np.asarray(whole + shift_round(4 * small + quarters, 2, rounding) - small)


def _left_shift_overflow(overflow: Overflow) -> Fault:
    def apply(w: Work) -> Array:
        left = MULTIPLIER_BITS - first_shift(w)
        product = narrowed(w["accumulator"] << left, INT32, overflow) * w["multiplier"]
        return shift_round(product, MULTIPLIER_BITS, Rounding.HALF_UP)

    text = f"the accumulator, shifted left by 31 - n, {VERBS[overflow]} at 32 bits"
    return Fault(text, "high", apply, _DOUBLE)


LEFT_SHIFT_OVERFLOWS = tuple(map(_left_shift_overflow, Overflow))


def _narrow_rounding_adder(bits: int) -> Fault:
    def apply(w: Work) -> Array:
        value, shift = unrounded(w)
        nudged = w.faultless("scaled") << shift | value + _half(shift) & (1 << shift) - 1
        return np.asarray((narrowed(nudged, Format(bits)) if bits < 64 else nudged) >> shift)

    text = f"the addition that rounds wraps at {bits} bits"
    return Fault(text, "scaled", apply, INTEGER_METHODS, _NEAREST, constants=1)


def _logical_shift(bits: int) -> Fault:
    def apply(w: Work) -> Array:
        kept = bits - unrounded(w)[1]
        rounded = w.faultless("scaled")
        return np.where(kept == 64, rounded, rounded & (1 << np.clip(kept, 0, 62)) - 1)

    text = f"the product is shifted as unsigned, in {bits} bits: >> in place of >>>"
    return Fault(text, "scaled", apply, INTEGER_METHODS, constants=1)
