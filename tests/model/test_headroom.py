"""The bits that a matmul needs, against trying each width on each input."""

from itertools import product

import numpy as np
import pytest

from qmac.model import Format, MatmulJob
from tests import naive


def narrowest(rows, w, bias):
    sums = [
        [*(a * b for a, b in zip(row, column, strict=True)), last]
        for row in rows
        for column, last in zip(w.T.tolist(), bias.tolist(), strict=True)
    ]
    return next(b for b in range(1, 40) if not any(naive.accumulate(s, b, "wrap")[1] for s in sums))


@pytest.mark.parametrize("seed", range(20))
def test_needed_and_safe_bits(seed):
    rng = np.random.default_rng(seed)
    x, zero_point = rng.integers(-2, 2, (2, 3)), int(rng.integers(-2, 2))
    w, bias = rng.integers(-128, 128, (3, 2)) >> seed % 7, rng.integers(-99, 99, 2)
    job = MatmulJob(x, w, zero_point, 1, bias)
    assert job.needed_bits() == narrowest((x - zero_point).tolist(), w - 1, bias)
    every_x = list(product(range(-2 - zero_point, 2 - zero_point), repeat=3))
    assert job.safe_bits(Format(2)) == narrowest(every_x, w - 1, bias)


def test_a_long_sum_that_rises_past_float32_and_comes_back():
    x = np.full((1, 2064), 255, np.uint8)
    w = np.where(np.arange(2064) < 1032, 127, -127)[:, None]
    assert 255 * 127 * 1032 < 2**25 < 255 * 128 * 1032
    assert MatmulJob(x, w).needed_bits() == 26
    assert MatmulJob(x, w, w_zero_point=-1).needed_bits() == 27
