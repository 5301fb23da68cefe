import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qmac.model import (
    Format,
    InputError,
    Overflow,
    Requantization,
    RequantizeMethod,
    Rounding,
    multiplier_and_shift,
)
from qmac.model.requantization import requantize
from qmac.tb import random_requantization, steered_accumulators
from tests import naive


def assert_as_naive(acc, r):
    codes, flags = requantize(acc, r)
    operands = np.broadcast_arrays(acc, r.multiplier, r.shift, r.scale, codes, flags)
    for a, m, n, scale, code, flag in zip(*(o.ravel().tolist() for o in operands), strict=True):
        whole = naive.rescale(a, m, n, r.method, r.rounding, scale) + r.zero_point
        fitted, overflowed = naive.fit(whole, r.format.bits, r.format.signed, r.overflow)
        assert (code, flag) == (min(max(fitted, r.activation_min), r.activation_max), overflowed)


@pytest.mark.parametrize("method", RequantizeMethod)
@pytest.mark.parametrize("rounding", Rounding)
@pytest.mark.parametrize("overflow", Overflow)
def test_every_small_accumulator(method, rounding, overflow):
    m, n = [0, 1, 3, 5, 2**30, 3 * 2**29, 2**31 - 1], [0, 1, 2, 3, 32, 33, 34]
    acc = np.repeat(np.arange(-64, 64)[:, None], len(m), axis=1)
    assert_as_naive(acc, Requantization(m, n, 3, Format(4), method, rounding, overflow))


@given(st.integers(0, 2**32), st.sampled_from([(40,), (8, 5), (2, 3, 7), (30, 1)]))
def test_steered_accumulators(seed, shape):
    rng = np.random.default_rng(seed)
    r = random_requantization(rng, shape[-1], code_bits=16)
    assert_as_naive(steered_accumulators(rng, shape, r), r)


@given(st.integers(0, 2**32), st.floats(1e-12, 1e9), st.sampled_from(Overflow))
def test_float64(seed, scale, overflow):
    r = Requantization.from_scale(scale, "litert", overflow=overflow)
    assert_as_naive(steered_accumulators(np.random.default_rng(seed), (30,), r), r)


@given(st.floats(0, 2.0**31 - 1) | st.sampled_from([1 - 2.0**-40, 2.0**-32, 2.0**-33, 2.0**30]))
def test_multiplier_and_shift(scale):
    assert multiplier_and_shift(scale) == naive.multiplier_and_shift(scale)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: multiplier_and_shift(2.0**31), "too large"),
        (lambda: Requantization(2**31, 0), "multiplier"),
        (lambda: Requantization(1, 63), "shift = 63 is outside 0..62"),
        (lambda: Requantization([1, 2], [1, 2, 3]), "each of 2 channels"),
        (lambda: Requantization(1, 1, activation_min=5, activation_max=4), "above"),
        (lambda: Requantization.from_scales(1, 0, 1), "w_scale"),
        (lambda: requantize([2**31], Requantization(1, 1)), "accumulator"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
