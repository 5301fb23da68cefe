"""Random jobs, steered onto what breaks hardware.

Each generator takes a NumPy `Generator`. What is not given is chosen at random.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ...model import (
    INT8,
    INT32,
    PROFILES,
    UINT8,
    Format,
    InputError,
    MatmulJob,
    Overflow,
    Profile,
    Quantization,
    QuantizeJob,
    QuantizeMethod,
    Requantization,
    RequantizeJob,
    RequantizeMethod,
    Rounding,
)
from ...model.arguments import boolean, instance, real_number, whole_number
from ...model.arrays import Array
from ...model.formats import ACCUMULATOR_BITS, CODE_BITS, MAX_SHIFT, MULTIPLIER_BITS, as_format
from .arguments import SIZES, array_shape, generator, matmul_shape

HARDWARE_METHODS = tuple(m for m in RequantizeMethod if m is not RequantizeMethod.FLOAT64)
_FLOAT32 = np.finfo(np.float32)
_SPECIAL_REALS = np.array(
    [0, np.inf, np.nan, 2**31, 2**32, 2**24, _FLOAT32.max, _FLOAT32.tiny, 1e-45]
)


def pick[T](rng: Generator, options: Sequence[T]) -> T:
    return options[int(rng.integers(len(options)))]


def mix(rng: Generator, *sources: Array) -> Array:
    """Each element from one of `sources`, at random."""
    shape = np.broadcast_shapes(*(np.shape(source) for source in sources))
    return np.asarray(np.choose(rng.integers(len(sources), size=shape), sources))


def random_codes(rng: Generator, shape: int | tuple[int, ...], format: Format) -> Array:
    """Integers of `format`: uniform, of every magnitude, and at the range's ends and 0."""
    rng, shape, format = generator(rng), array_shape(shape), as_format(format)
    uniform = rng.integers(format.qmin, format.qmax, shape, endpoint=True)
    corner = rng.choice([format.qmin, format.qmax, 0], shape) + rng.choice([0, 0, -1, 1], shape)
    mixed = mix(rng, uniform, uniform, uniform >> rng.integers(format.bits, size=shape), corner)
    return np.asarray(mixed.clip(format.qmin, format.qmax), format.dtype)


def random_format(rng: Generator, code_bits: int = 8) -> Format:
    rng, code_bits = generator(rng), whole_number("code_bits", code_bits, CODE_BITS)
    bits = pick(rng, [code_bits, int(rng.integers(2, code_bits + 1))])
    return Format(bits, signed=bool(rng.integers(2)))


def _targets(rng: Generator, shape: tuple[int, ...], format: Format, zero_point: int) -> Array:
    """Scaled values worth hitting: wholes and ties, in range, at its ends, and far beyond."""
    inside = random_codes(rng, shape, format).astype(float) - zero_point
    ends = rng.choice([format.qmin, format.qmax], shape) + rng.integers(-1, 2, shape) - zero_point
    far = np.rint(rng.normal(size=shape) * 2.0 ** rng.integers(0, 34, shape))
    whole = mix(rng, inside, inside, ends, rng.integers(-2, 3, shape), far)
    fine = rng.choice([-1, 1], shape) * 0.5 ** rng.integers(1, 32, shape)
    return np.asarray(whole + mix(rng, rng.choice([0, 0.5, -0.5], shape), 0.5 + fine, fine))


def random_requantization(
    rng: Generator, channels: int, code_bits: int = 8, typical: float | None = None
) -> Requantization:
    """Per-channel scaling, mostly bringing accumulators of about `typical` into the range."""
    format, channels = random_format(rng, code_bits), whole_number("channels", channels, SIZES)
    typical = None if typical is None else real_number("typical", typical)
    # A multiplier with few bits set makes exact ties common.
    full = rng.integers(1 << MULTIPLIER_BITS - 1, 1 << MULTIPLIER_BITS, channels)
    cut = rng.integers(MULTIPLIER_BITS, size=channels)
    sparse = 1 << MULTIPLIER_BITS - 1 | 1 << cut
    any_size = random_codes(rng, channels, Format(MULTIPLIER_BITS, signed=False))
    multiplier = mix(rng, full, full >> cut << cut, full >> 28 << 28, sparse, any_size)
    sizes = 2.0 ** rng.uniform(0, 32, channels) if typical is None else max(typical, 1)
    fitting = np.log2(np.maximum(multiplier, 1.0) * sizes).astype(int) - format.bits + 1
    shift = mix(rng, fitting, fitting, fitting + 1, rng.integers(MAX_SHIFT + 1, size=channels))
    low, high = sorted(random_codes(rng, 2, format)) if rng.random() < 0.3 else (None, None)
    return Requantization(
        multiplier,
        shift.clip(0, MAX_SHIFT),
        random_codes(rng, (), format),
        format,
        pick(rng, HARDWARE_METHODS),
        pick(rng, list(Rounding)),
        pick(rng, list(Overflow)),
        low,
        high,
    )


def steered_accumulators(
    rng: Generator, shape: tuple[int, ...], output: Requantization, format: Format = INT32
) -> Array:
    """Accumulators of `format` that `output` scales onto ties, near-ties and range ends."""
    shape, format = array_shape(shape), as_format(format)
    if instance("output", output, Requantization).multiplier.size not in (1, *shape[-1:]):
        raise InputError(f"{output.multiplier.size} scales do not fit the last axis of {shape}")
    targets = _targets(rng, shape, output.format, output.zero_point)
    aimed = np.rint(targets / np.maximum(output.scale, 0.5**MAX_SHIFT))
    nudged = aimed + rng.integers(-1, 2, shape)
    # A half step of a float32, at each size of accumulator that has one.
    step = 2.0 ** np.maximum(np.frexp(aimed)[1] - 24, 0)
    float_tie = (np.floor(aimed / step) + 0.5) * step + rng.choice([0, 0, -1, 1], shape)
    mixed = mix(rng, aimed, aimed, nudged, float_tie, random_codes(rng, shape, format))
    return np.asarray(mixed.clip(format.qmin, format.qmax), format.dtype)


def random_requantize_job(rng: Generator, size: int = 64, code_bits: int = 8) -> RequantizeJob:
    """`size` accumulators, each with a multiplier and shift of its own."""
    output = random_requantization(rng, whole_number("size", size, SIZES), code_bits)
    return RequantizeJob(steered_accumulators(rng, (size,), output), output)


def random_matmul_job(
    rng: Generator,
    shape: tuple[int, int, int] | None = None,
    acc_bits: int = 32,
    code_bits: int = 8,
    raw: bool | None = None,
) -> MatmulJob:
    """A job of `shape` (M, K, N). With `raw` it gives accumulators, not codes."""
    rng, acc_bits = generator(rng), whole_number("acc_bits", acc_bits, ACCUMULATOR_BITS)
    m, k, n = matmul_shape(rng.integers(1, 20, 3) if shape is None else shape)
    x_format, w_format = (Format(8, signed=bool(signed)) for signed in rng.random(2) < 0.7)
    x, x_zero_point = _operand(rng, (m, k), (), x_format, acc_bits)
    w, w_zero_point = _operand(rng, (k, n), pick(rng, [(), (n,)]), w_format, acc_bits)
    if rng.random() < 0.15:  # the largest and smallest sums that these zero points allow
        for codes, format in ((x, x_format), (w.T, w_format)):
            for line, end in zip(
                rng.permutation(len(codes)),
                rng.permutation([format.qmin, format.qmax]),
                strict=False,
            ):
                codes[line] = end
    sums = MatmulJob(x, w, x_zero_point, w_zero_point, acc_bits=acc_bits).compute().y

    output, acc_format = None, Format(acc_bits)
    goals = random_codes(rng, n, acc_format).astype(np.int64) + rng.integers(-1, 2, n)
    if not (rng.random() < 0.25 if raw is None else boolean("raw", raw)):
        output = random_requantization(rng, n, code_bits, float(np.abs(sums, dtype=float).mean()))
        goals = mix(rng, goals, *[steered_accumulators(rng, (n,), output, acc_format)] * 2)
    # The bias carries one element of each column to its goal: a tie, or an end of a range.
    aimed = goals - sums[rng.integers(m, size=n), np.arange(n)]
    bias = mix(rng, aimed, aimed, np.zeros(n, int), random_codes(rng, n, INT32))
    bias = bias.clip(INT32.qmin, INT32.qmax)
    acc_overflow = pick(rng, list(Overflow))
    return MatmulJob(x, w, x_zero_point, w_zero_point, bias, output, acc_bits, acc_overflow)


def overflowing_matmul_job(
    rng: Generator, shape: tuple[int, int], acc_bits: int, acc_overflow: Overflow
) -> MatmulJob:
    """Sums of `shape` that products alone carry just out of range, up or down, and back in."""
    (m, n), top = shape, UINT8.qmax
    # Zero points one step in from an end allow huge products one way, and small ones back.
    out, rest = divmod(2 ** (acc_bits - 1), (top - 1) ** 2)
    back, again = rng.integers([1, 0], [min(out, 1500) + 2, 7])
    again *= acc_overflow == Overflow.SATURATE  # a wrapped sum must end in range, to recover
    steps = np.repeat([top - 1, rest // (top - 1) + 1, -1, top - 1, -1], [out, 1, back, again, 3])
    steps = steps[:, None]
    upward = np.arange(n) % 2 == rng.integers(2)
    w_zero_point = np.where(upward, 1, top - 1)
    w = w_zero_point + np.where(upward, steps, -steps)
    x = np.full((m, len(w)), top)
    x[rng.permutation(m)[1:], :2] //= 2  # all rows but one fall short, or nearly
    x, w = x.astype(UINT8.dtype), w.astype(UINT8.dtype)
    return MatmulJob(x, w, 1, w_zero_point, acc_bits=acc_bits, acc_overflow=acc_overflow)


def flag_raising_matmul_job(rng: Generator, shape: tuple[int, int], acc_bits: int) -> MatmulJob:
    """Sums of `shape`, of which the bias carries about half out of the accumulator."""
    (m, n), format = shape, Format(acc_bits)
    x, w = (random_codes(rng, size, INT8) for size in ((m, 1), (1, n)))
    return MatmulJob(x, w, bias=rng.choice([format.qmin, format.qmax], n), acc_bits=acc_bits)


def _operand(
    rng: Generator, shape: tuple[int, int], channels: tuple[int, ...], format: Format, acc_bits: int
) -> tuple[Array, Array]:
    """Codes and their zero points."""
    zero_point = random_codes(rng, channels, format) * (rng.random() < 0.7)
    style = pick(rng, ["mixed", "mixed", "ends", "near"])
    if style == "mixed":
        return random_codes(rng, shape, format), zero_point
    if style == "ends":  # -128 x -128, and long runs one way
        to_min = rng.random(shape) < pick(rng, [0.1, 0.5, 0.9])
        return np.where(to_min, format.qmin, format.qmax).astype(format.dtype), zero_point
    spread = 1 << min(acc_bits // 2 - 1, 7)  # so that a narrow accumulator overflows only at times
    near = zero_point + rng.integers(-spread, spread + 1, shape)
    return near.clip(format.qmin, format.qmax).astype(format.dtype), zero_point


def random_quantization(rng: Generator, code_bits: int = 8) -> Quantization:
    format = random_format(rng, code_bits)
    exponent = rng.choice([rng.integers(-12, 4), rng.integers(-126, 128), rng.choice([-126, 127])])
    significand = pick(rng, [1.0, 1 + rng.integers(8) / 8, *rng.uniform(1, 2 - _FLOAT32.eps, 2)])
    return Quantization(np.ldexp(significand, exponent), random_codes(rng, (), format), format)


def steered_reals(rng: Generator, size: int, quantization: Quantization) -> Array:
    """Float32s on and beside ties and range ends, with NaN, infinities and subnormals."""
    q = instance("quantization", quantization, Quantization)
    size = whole_number("size", size, SIZES)
    if q.zero_point.size > 1 or q.scale.size not in (1, size):
        raise InputError("steered_reals takes one zero point, and one scale or one for each real")
    targets = _targets(rng, (size,), q.format, int(q.zero_point))
    # Beside these, a quotient underflows to zero, which `floor` can see.
    vanishing = rng.choice([-1.0, 1.0], size) * 2.0 ** rng.integers(-152, -147, size)
    with np.errstate(over="ignore", under="ignore"):
        aimed, tiny = (_bits(steps * q.scale) for steps in (targets, vanishing))
    special = _bits(rng.choice(_SPECIAL_REALS, size) * rng.choice([-1, 1], size))
    nudge = rng.integers(-2, 3, size, np.int32)
    corners = mix(rng, special, tiny) + nudge * (rng.random(size) < 0.3)
    any_bits = random_codes(rng, size, INT32)
    return mix(rng, aimed, aimed, aimed + nudge, aimed + nudge, corners, any_bits).view(np.float32)


def _bits(reals: Array) -> Array:
    return reals.astype(np.float32).view(np.int32)


def random_quantize_job(
    rng: Generator, size: int = 64, code_bits: int = 8, profile: Profile | None = None
) -> QuantizeJob:
    quantization = random_quantization(rng, code_bits)
    profile = profile or replace(
        pick(rng, list(PROFILES.values())),
        quantize_method=pick(rng, list(QuantizeMethod)),
        quantize_rounding=pick(rng, list(Rounding)),
    )
    reals = steered_reals(rng, size, quantization)
    return QuantizeJob(reals, quantization, profile, pick(rng, list(Overflow)))
