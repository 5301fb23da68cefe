"""Stimulus for a requantizer whose inputs have limited ranges."""

from collections.abc import Mapping

import numpy as np
from numpy.random import Generator

from ...model import INT32, Format, Requantization
from ...model.arrays import Array
from ...model.formats import CODE_BITS, MAX_SHIFT
from ..stimulus.random_jobs import mix, steered_accumulators
from .inputs import Span

RUN = 16  # accumulators in a row that share their settings


def steered_inputs(
    rng: Generator, size: int, spans: Mapping[str, Span], format: Format
) -> dict[str, Array]:
    """`size` values for each role, within its span, aimed at ties and the ends of `format`.

    The shift is `n`. `acc + bias` fits the wider of the two.
    """
    runs = -(-size // RUN)
    multiplier, shift = _scalings(rng, runs, spans, format)
    zero_point = mix(rng, *[_within(rng, runs, spans["zero_point"])] * 3, np.zeros(1, int))
    zero_point = spans["zero_point"].clip(zero_point)
    totals = _totals(rng, multiplier, shift, zero_point, spans["acc"], format)
    _direct(rng, totals, multiplier, shift, spans)

    acc, bias = spans["acc"], spans["bias"]
    widest = Span(min(acc.low, bias.low), max(acc.high, bias.high))
    modest = _within(rng, runs, bias) >> rng.integers(32, size=runs)
    biases = bias.clip(mix(rng, modest, modest, _within(rng, runs, bias), np.zeros(1, int)))
    biases = (bias & (INT32.qmin - acc.high, INT32.qmax - acc.low)).clip(biases)
    inputs = {
        "acc": acc.clip(widest.clip(totals) - biases),
        "multiplier": multiplier,
        "shift": shift,
        "zero_point": zero_point,
        "bias": biases,
    }
    return {k: np.broadcast_to(v, (RUN, runs)).T.ravel()[:size] for k, v in inputs.items()}


def _within(rng: Generator, shape: int | tuple[int, ...], span: Span) -> Array:
    """Uniform, of every magnitude, and at the ends."""
    uniform = rng.integers(span.low, span.high, shape, endpoint=True)
    bits = max(1, span.high.bit_length(), span.low.bit_length())
    ends = rng.choice([span.low, span.low, span.low + 1, span.high - 1, *[span.high] * 2], shape)
    return span.clip(mix(rng, uniform, uniform, uniform >> rng.integers(bits, size=shape), ends))


def _scalings(
    rng: Generator, runs: int, spans: Mapping[str, Span], format: Format
) -> tuple[Array, Array]:
    """Every shift, but mostly those that bring some accumulators into the range."""
    multipliers, shifts = spans["multiplier"], spans["shift"]
    bits = max(1, multipliers.high.bit_length())
    acc_bits = max(map(int.bit_length, spans["acc"]))
    useful = shifts & (bits - 2, max(bits + acc_bits - min(format.bits, 8) + 2, bits)) or shifts
    every = np.resize(rng.permutation(np.arange(shifts.low, shifts.high + 1)), runs)
    likely = rng.integers(*useful, runs, endpoint=True)
    shift = rng.permutation(np.where(2 * np.arange(runs) < runs, every, likely))

    # A multiplier with few bits set makes exact ties common.
    full = rng.integers(1 << bits - 1, 1 << bits, runs)
    cut, coarse = rng.integers(bits, size=runs), max(bits - 3, 0)
    shortened = (full >> lost << lost for lost in (cut, coarse, bits - 1))
    normal = mix(rng, full, full, *shortened)
    below_one = normal >> (bits - shift + rng.integers(3, size=runs)).clip(0, bits - 1)
    multiplier = mix(rng, normal, normal, below_one, below_one, _within(rng, runs, multipliers))
    return multipliers.clip(multiplier), shift


def _totals(
    rng: Generator, multiplier: Array, shift: Array, zero_point: Array, acc: Span, format: Format
) -> Array:
    """A column of `acc + bias` for each setting."""
    shape = (RUN, len(shift))
    output = Requantization(multiplier, shift, format=Format(min(format.bits, CODE_BITS[-1])))
    acc_format = Format(min(max(acc.high.bit_length(), 1) + 1, INT32.bits))
    steered = steered_accumulators(rng, shape, output, acc_format)

    # Ties about each code, the range's ends, and where a narrow intermediate would overflow.
    codes = _within(rng, shape, Span(format.qmin, format.qmax)) - zero_point
    powers = rng.choice([-1.0, 1.0], shape) * 2.0 ** rng.integers(1, 34, shape)
    wholes = mix(rng, codes, codes, codes, powers, rng.integers(-3, 4, shape))
    targets = wholes + rng.choice([-1, -0.5, -0.5, 0, 0.5, 0.5, 1], shape)
    aimed = np.rint(targets / np.maximum(output.scale, 0.5**MAX_SHIFT)).clip(INT32.qmin, INT32.qmax)
    aimed = aimed.astype(np.int64) + rng.choice([0, 0, -1, 1], shape)
    return mix(rng, steered, steered, steered, aimed, aimed, aimed, _within(rng, shape, acc))


def _direct(
    rng: Generator, totals: Array, multiplier: Array, shift: Array, spans: Mapping[str, Span]
) -> None:
    """Give up to a tenth of the runs to cases that chance would miss."""
    acc, multipliers, shifts = spans["acc"], spans["multiplier"], spans["shift"]
    bits = max(1, multipliers.high.bit_length())
    around_zero = np.arange(RUN) - RUN // 2
    ends = np.concatenate([acc.low + np.arange(RUN // 2), acc.high - np.arange(RUN // 2)])
    cases = [(1 << bits - 1, bits + more, around_zero) for more in (0, 1, 2, -1)]
    cases += [(multipliers.high, n, ends) for n in (bits, bits + 1, shifts.low, shifts.high)]
    # (2^j + 1)(2^j - 1) misses a tie or a whole by less than a float can hold.
    j = max(min(bits, acc.high.bit_length()) - 4, 1)
    odd = (2 * around_zero + 1) * ((1 << j) + 1)
    cases += [(k * ((1 << j) - 1), n, odd) for n in (2 * j + 1, 2 * j) for k in (1, 3, 7)]
    cases += [(1 << bits - 1, n, ends) for n in (*range(bits, shifts.high, 4), shifts.high)]
    runs = rng.choice(len(shift), min(len(cases), len(shift) // 10), replace=False)
    for run, (m, n, values) in zip(runs, cases, strict=False):
        multiplier[run], shift[run], totals[:, run] = multipliers.clip(m), shifts.clip(n), values
