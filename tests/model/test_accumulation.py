from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qmac.model import Format, InputError, MatmulJob, Overflow, running_sum
from qmac.tb import random_matmul_job
from tests import naive


def assert_as_naive(job):
    result = job.compute()
    x = (job.x.astype(int) - job.x_zero_point).tolist()
    w = (job.w.astype(int) - job.w_zero_point).T.tolist()
    bias = np.broadcast_to(job.bias, len(w)).tolist()
    for i, j in np.ndindex(job.shape):
        terms = [a * b for a, b in zip(x[i], w[j], strict=True)] + [bias[j]]
        expected = naive.accumulate(terms, job.acc_bits, job.acc_overflow)
        assert (result.accumulators[i, j], result.acc_overflowed[i, j]) == expected


@pytest.mark.parametrize(
    ("terms", "wrapped", "saturated"), [([100, 100, -100], 100, 27), ([100, -100, 100], 100, 100)]
)
def test_order_matters_only_to_saturation(terms, wrapped, saturated):
    for overflow, expected in (("wrap", wrapped), ("saturate", saturated)):
        job = MatmulJob([terms], [[1]] * 3, acc_bits=8, acc_overflow=overflow)
        assert job.compute().y == expected
        assert running_sum(terms, Format(8), overflow).values[-1] == expected


@pytest.mark.parametrize("overflow", Overflow)
def test_every_short_sum_around_the_ends(overflow):
    x = list(product([-128, -127, -1, 0, 1, 126, 127], repeat=4))
    assert_as_naive(MatmulJob(x, [[1]] * 4, acc_bits=8, acc_overflow=overflow))


@given(st.integers(0, 2**32), st.integers(8, 32), st.sampled_from([None, (25, 9, 25), (2, 300, 2)]))
def test_steered_jobs(seed, acc_bits, shape):
    assert_as_naive(random_matmul_job(np.random.default_rng(seed), shape, acc_bits))


@pytest.mark.parametrize("overflow", Overflow)
@pytest.mark.parametrize("acc_bits", [24, 31, 32])
def test_long_sums_that_leave_the_range_and_come_back(overflow, acc_bits):
    x = np.full((1, 90_001), 255, np.uint8)
    w = np.where(np.arange(90_001) < 70_000, 127, -128)[:, None] * np.array([1, 0]) + [0, -127]
    assert_as_naive(MatmulJob(x, w, bias=[7, 1], acc_bits=acc_bits, acc_overflow=overflow))


def test_sums_too_large_for_float32_are_exact():
    rng = np.random.default_rng(0)
    x, w = rng.integers(200, 256, (5, 3000), np.uint8), rng.integers(200, 256, (3000, 7), np.uint8)
    assert np.array_equal(MatmulJob(x, w).compute().y, x.astype(int) @ w.astype(int))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"w": [[1], [2]]}, r"x is \(1, 1\) and w is \(2, 1\)"),
        ({"x": [1]}, "must be"),
        ({"x": np.zeros((0, 1), int)}, "empty"),
        ({"x": [[300]]}, r"x\[0, 0\] = 300 is outside"),
        ({"x": [[-1], [200]]}, "outside -128..127"),
        ({"x": [[1.5]]}, "not a whole number"),
        ({"x": np.ones((1, 1), np.int8), "x_zero_point": 200}, "x_zero_point = 200 is outside"),
        ({"bias": [2**31]}, "outside"),
        ({"bias": [1, 2]}, "each of 1 channels"),
        ({"acc_bits": 33}, "acc_bits must be from 8 to 32"),
    ],
)
def test_bad_input(arguments, cause):
    with pytest.raises(InputError, match=cause):
        MatmulJob(**{"x": [[1]], "w": [[1]]} | arguments)
