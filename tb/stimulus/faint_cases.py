"""Reals far too small for any code but -1 or 0, which `floor` tells apart.

A negative result gives -1 unless it underflows. So one of these shows whether the hardware kept the
only bit that was set, and on which side of the underflow limit it put the result.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ...model import PROFILES, Format, Quantization, QuantizeJob, QuantizeMethod, Rounding
from ...model.arrays import Array
from .hard_cases import DIGITS, sparse_numbers
from .random_jobs import mix, pick

_FLOAT32 = np.finfo(np.float32)
_UNDERFLOW = -150  # up to 2**_UNDERFLOW, the nearest float32 is zero
_CANDIDATES = 64  # for each product that is wanted beside a power of two


def faint_quantize_job(
    rng: Generator, size: int, method: QuantizeMethod, code_bits: int = 8
) -> QuantizeJob:
    """Normals, and subnormals of every length, scaled to each size from 1 to far past underflow."""
    divide = method is QuantizeMethod.DIVIDE
    full = np.full(size, DIGITS - 1)
    top = mix(rng, full, *rng.integers(DIGITS, size=(2, size)))
    r, factor = (
        mix(rng, 1 << bit, 1 << bit, sparse_numbers(rng, bit), rng.integers(1 << bit, 2 << bit))
        for bit in (top, full)
    )
    result = mix(
        rng,
        rng.integers(-40, 0, size),
        rng.integers(_UNDERFLOW - DIGITS, -40, size),
        rng.integers(_UNDERFLOW - 2, _UNDERFLOW + 2 * DIGITS, size),
        rng.integers(2 * _UNDERFLOW, _UNDERFLOW + 1, size),
    )
    beside = _quotients_near_a_power(rng, top) if divide else _products_near_a_power(rng, size)
    at_the_limit = rng.random(size) < 0.35
    r, factor = np.where(at_the_limit, beside, (r, factor))
    result = np.where(at_the_limit, _UNDERFLOW, result)

    # A short r is a subnormal. The scale then brings the result to about 2**result.
    lowest = np.frexp(_FLOAT32.smallest_subnormal)[1] - 1
    normal = rng.integers(np.maximum(result - 125, -126), np.maximum(result + 127, -125))
    reals = np.ldexp(r, np.where(r >> DIGITS - 1, normal.clip(max=126) - (DIGITS - 1), lowest))
    divisor = factor if divide else 1 / factor
    scale = np.ldexp(divisor, np.rint(np.log2(reals / divisor)).astype(int) - result)
    signs = rng.choice([-1, 1], size, p=[0.9, 0.1])
    profile = replace(
        pick(rng, list(PROFILES.values())), quantize_method=method, quantize_rounding=Rounding.FLOOR
    )
    q = Quantization(scale.clip(_FLOAT32.tiny, _FLOAT32.max), 0, Format(code_bits))
    return QuantizeJob((reals * signs).astype(np.float32), q, profile)


def _quotients_near_a_power(rng: Generator, top_bits: Array) -> tuple[Array, Array]:
    """Significands whose quotient is a power of two, or off it by a hair of any size."""
    r = mix(rng, 1 << top_bits, rng.integers(1 << top_bits, 2 << top_bits))
    hair = 1 << rng.integers(DIGITS - 1, size=r.shape) >> 1
    hair = mix(rng, hair, rng.integers(hair, 2 * hair + 1)) * rng.choice([-1, -1, 1], r.shape)
    return r, (r << DIGITS - 1 - top_bits) + hair


def _products_near_a_power(rng: Generator, size: int) -> tuple[Array, Array]:
    """Likewise for a product. The finest hairs come only by luck, so these are the best of many."""
    top = rng.integers(DIGITS, size=(size, 1))
    many = rng.integers(1 << top, 2 << top, (size, _CANDIDATES))
    power = 1 << top + DIGITS
    best = np.take_along_axis(many, (-power % many).argmin(axis=1, keepdims=True), 1)[:, 0]
    top, power = top[:, 0], power[:, 0]
    r = mix(rng, best, best, many[:, 0], 1 << top)
    hair = 1 << rng.integers(DIGITS - 1, size=size)
    steps = mix(rng, 0 * hair, 0 * hair, hair, rng.choice([-1, 1], size) * hair)
    return r, -(-power // r) + steps
