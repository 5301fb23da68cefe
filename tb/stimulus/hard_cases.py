"""Jobs in which one bit, deep inside the arithmetic, decides the code.

Random values set so many bits that a lost one hides behind the rest. These have few bits set, or
lie as close to a float32's rounding boundary as two operands can.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ...model import (
    INT8,
    Format,
    MatmulJob,
    Overflow,
    Quantization,
    QuantizeJob,
    QuantizeMethod,
    Requantization,
    RequantizeJob,
)
from ...model.arrays import Array
from ...model.formats import MAX_SHIFT, MULTIPLIER_BITS
from .random_jobs import mix, random_quantize_job, random_requantization, steered_reals

DIGITS = 24  # of a float32's significand
_FLOAT32 = np.finfo(np.float32)


def sparse_numbers(rng: Generator, top_bits: Array) -> Array:
    """Numbers with these top bits, and below them nothing, a bit or two, a run, or a short tail."""

    def one_bit() -> Array:
        return np.asarray(1 << rng.integers(top_bits + 1) >> 1)

    lead = 1 << top_bits
    tail = rng.integers(512, size=top_bits.shape) << top_bits >> DIGITS + 5  # at a float's end
    run = (lead - 1) & -one_bit()
    return np.asarray(lead | mix(rng, 0 * lead, one_bit(), one_bit() | one_bit(), run, tail, tail))


def _revealing(rng: Generator) -> Overflow:
    """Mostly `wrap`, which shows the low bits of a result of any size."""
    return Overflow.WRAP if rng.random() < 0.75 else Overflow.SATURATE


def _hard_scaling(
    rng: Generator, size: int, acc_bits: int, code_bits: int
) -> tuple[Array, Requantization]:
    """Accumulators, and shifts that put the code or its rounding on their products' few bits."""
    acc_top, m_top = (
        mix(rng, rng.integers(bits, size=size), rng.integers(max(bits - 7, 0), bits, size))
        for bits in (acc_bits - 1, MULTIPLIER_BITS)
    )
    acc = mix(rng, *[sparse_numbers(rng, acc_top)] * 2, 1 << acc_top) * rng.choice([-1, 1], size)
    multiplier = mix(rng, *[sparse_numbers(rng, m_top)] * 2, 1 << m_top)
    product, top = np.abs(acc) * multiplier, acc_top + m_top
    rest = product & product - 1
    lowest, second = (np.frexp(bits & -bits)[1] for bits in (product, rest))  # each makes a tie
    within = rng.integers(-1, code_bits + 1, size)
    anywhere = rng.integers(MAX_SHIFT + 1, size=size)
    at_float_end = top - DIGITS + 1 - within
    shift = mix(rng, lowest, second, top - within, at_float_end, at_float_end, anywhere)
    r = random_requantization(rng, 1, code_bits)
    modes = r.method, r.rounding, _revealing(rng)
    return acc, Requantization(multiplier, shift.clip(0, MAX_SHIFT), r.zero_point, r.format, *modes)


def hard_requantize_job(rng: Generator, size: int, code_bits: int = 8) -> RequantizeJob:
    return RequantizeJob(*_hard_scaling(rng, size, 32, code_bits))


def hard_matmul_job(rng: Generator, size: int, acc_bits: int = 32, code_bits: int = 8) -> MatmulJob:
    """One row of `size` sums, each brought to its hard case by the bias."""
    acc, output = _hard_scaling(rng, size, acc_bits, code_bits)
    x, w = (rng.integers(-1, 2, shape).astype(INT8.dtype) for shape in ((1, 1), (1, size)))
    bias = (acc - (x * w)[0]).clip(Format(acc_bits).qmin, Format(acc_bits).qmax)
    return MatmulJob(x, w, bias=bias, output=output, acc_bits=acc_bits)


def hard_quantize_job(rng: Generator, size: int, code_bits: int = 8) -> QuantizeJob:
    """Each element has a scale of its own."""
    job = random_quantize_job(rng, 1, code_bits)
    divide = job.profile.quantize_method is QuantizeMethod.DIVIDE
    full = np.full(size, DIGITS - 1)
    near = _near_midpoints(rng, size, divide)
    sparse = sparse_numbers(rng, full), mix(rng, sparse_numbers(rng, full), 1 << full)
    r, factor = np.where(rng.random(size) < 0.5, near, sparse) / 2.0 ** (DIGITS - 1)

    # From 2^22 up, a float's last bits are in the code.
    result = mix(rng, rng.integers(22, 31, size), rng.integers(-30, 35, size))
    result = np.where(rng.random(size) < 0.1, rng.integers(-153, -146, size), result)
    if not divide:  # no quotient of two floats is a midpoint
        tied = rng.random(size) < 0.3
        r, factor, result = np.where(tied, _double_ties(rng, size), (r, factor, result))
        result = result.astype(int)
    exponent = mix(rng, rng.integers(-20, 10, size), rng.integers(-126, 128, size))
    with np.errstate(over="ignore", under="ignore"):
        scale = np.ldexp(factor if divide else 1 / factor, exponent)
        reals = np.ldexp(r, result + exponent)
        faint = np.where(rng.random(size) < 0.5, _near_underflow(rng, size), _lone_bits(rng, size))
        reals, scale = np.where(rng.random(size) < 0.2, faint, (reals, scale))
        q = Quantization(
            scale.clip(_FLOAT32.tiny, _FLOAT32.max),
            job.quantization.zero_point,
            job.quantization.format,
        )
        reals = (reals * rng.choice([-1, 1], size)).astype(np.float32)
    reals = np.where(rng.random(size) < 0.7, reals, steered_reals(rng, size, q))
    return replace(job, x=reals, quantization=q, overflow=_revealing(rng))


def _near_underflow(rng: Generator, size: int) -> tuple[Array, Array]:
    """Subnormals and scales whose quotient is a hair from the largest that rounds to zero."""
    steps = rng.integers(1, 2 << rng.integers(DIGITS - 1, size=size))
    hair = rng.choice([-1, 1], size) * 0.5 ** rng.integers(1, DIGITS + 2, size)
    return steps * float(_FLOAT32.smallest_subnormal), 2 * steps / (1 + hair)


def _lone_bits(rng: Generator, size: int) -> tuple[Array, Array]:
    """Reals and scales whose quotient is one bit, far below the point. `floor` must see it."""
    scale = 2.0 ** rng.integers(-20, 20, size)
    return scale * 0.5 ** rng.integers(1, 80, size), scale


def _double_ties(rng: Generator, size: int) -> tuple[Array, Array, Array]:
    """Two factors and an exponent: a product midway between two floats, one a multiple of 1/2."""
    places = rng.integers(1, DIGITS - 1, size)
    halves = rng.integers(1 << DIGITS - places, (2 << DIGITS - places) - 2)
    nudge = rng.choice([-1, 1], size)
    midpoints = (halves + np.arange(3)[:, None] << places) + nudge
    thrice = np.where(midpoints % 3, 0, midpoints).sum(axis=0)
    return thrice // 3, np.full(size, 3), -places - 1


def _near_midpoints(rng: Generator, size: int, divide: bool) -> tuple[Array, Array]:
    """Significands whose quotient or product is a hair from half way between two floats."""
    # What a division leaves over is a multiple of the divisor's lowest bit.
    zeros = divide * mix(rng, np.zeros(size, int), rng.integers(DIGITS - 1, size=size))
    factor = rng.integers(1 << DIGITS - 1, 1 << DIGITS, size) >> zeros | 1
    inverse = np.array([pow(int(odd), -1, 2 << DIGITS) for odd in factor])
    hair = rng.choice([-1, 1], size) * (1 << rng.integers(DIGITS - 2, size=size) >> 1)
    if divide:
        # r 2^25 = (midpoint factor + hair) 2^zeros, where the midpoint is odd and has 25 bits.
        hair = mix(rng, hair >> zeros, np.sign(hair)) | 1
        midpoint = -hair * inverse % (2 << DIGITS)
        return (midpoint * factor + hair) >> DIGITS + 1 - zeros, factor << zeros
    dropped = rng.integers(DIGITS - 1, DIGITS + 1, size)  # of the product's 47 or 48 bits
    r = ((1 << dropped - 1) + hair) * inverse % (1 << dropped)
    return r | (1 << DIGITS - 1) * (dropped < DIGITS), factor
