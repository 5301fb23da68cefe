"""Each fast path against the plain formula that it stands for."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qmac.model import (
    Format,
    MatmulJob,
    Overflow,
    Quantization,
    Requantization,
    RequantizeMethod,
    Rounding,
    fast,
    headroom,
    quantization,
    requantization,
)
from qmac.model.accumulation import accumulate, matmul_terms
from qmac.tb import (
    random_matmul_job,
    random_quantize_job,
    random_requantization,
    steered_accumulators,
)

rngs = st.integers(0, 2**32).map(np.random.default_rng)
both_ways = pytest.mark.parametrize("compiled", [False, True])


def assert_same(ours, plain):
    np.testing.assert_array_equal(ours.values, plain.values)
    np.testing.assert_array_equal(ours.overflowed, plain.overflowed)


@given(rngs)
def test_quantize(rng):
    job = random_quantize_job(rng, 200, code_bits=16)
    arguments = job.x, job.quantization, job.profile, job.overflow
    assert_same(fast.quantize(*arguments), quantization.quantize(*arguments))


@pytest.mark.parametrize("axis", [0, 1])
def test_quantize_in_many_blocks(axis):
    rng = np.random.default_rng(0)
    r = rng.normal(size=(301, 301)).astype(np.float32).T
    q = Quantization(rng.uniform(0.01, 0.03, 301), rng.integers(-9, 9, 301), axis=axis)
    assert_same(fast.quantize(r, q), quantization.quantize(r, q))


@both_ways
@pytest.mark.parametrize("method", RequantizeMethod)
@pytest.mark.parametrize("rounding", Rounding)
def test_requantize(compiled, method, rounding):
    rng = np.random.default_rng(0)
    for shape in [(90,), (30, 5), (2, 9, 7), (3, 600), (700, 24)] * 6:
        r = random_requantization(rng, shape[-1], code_bits=16)
        # Two types of code are enough, and each one more is compiled anew.
        format = r.format if r.format.dtype in ("i1", "u2") else Format(8)
        if format != r.format:
            r = Requantization(r.multiplier, r.shift, -3, overflow=r.overflow)
        r = replace(r, method=method, rounding=rounding)
        acc = steered_accumulators(rng, shape, r).astype(np.int32)
        ours = fast.BlockRequantizer(r).flagged(acc, compiled)
        assert_same(ours, requantization.requantize(acc, r))


@pytest.mark.parametrize("profile", ["tflite-micro", "onnxruntime"])
@given(rngs, st.sampled_from(Overflow))
def test_the_short_loops_of_two_runtimes(profile, rng, overflow):
    scale = np.float32([0, 0.25, 0.49999997, 2**-32, *2 ** rng.uniform(-33, -1, 12)])
    r = Requantization.from_scale(scale, profile, zero_point=-128, overflow=overflow)
    acc = steered_accumulators(rng, (40, 16), r).astype(np.int32)
    acc[:2] = [[-(2**31)], [2**31 - 1]]
    requantizer = fast.BlockRequantizer(r)
    assert requantizer.constants[-1][0] >= len(RequantizeMethod)
    assert_same(requantizer.flagged(acc, True), requantization.requantize(acc, r))


@both_ways
@given(rngs, st.sampled_from(["tflite-micro", "litert", "onnxruntime"]), st.sampled_from([(), 6]))
def test_requantize_sums_from_blas_with_a_bias(compiled, rng, profile, channels):
    scale = 2 ** rng.uniform(-14, -4, channels)
    r = Requantization.from_scale(scale, profile, zero_point=-7, activation_min=-9)
    sums, bias = rng.integers(-(2**16), 2**16, (2, 99, 6)), rng.integers(-9000, 9000, 6)
    codes, count = fast.BlockRequantizer(r, bias=bias).counted(sums.astype(np.float32), compiled)
    plain = requantization.requantize(sums + bias, r)
    np.testing.assert_array_equal(codes, plain.values, strict=True)
    assert count == plain.overflowed.sum()


def assert_sums_as_plain(job, compiled):
    arguments = Format(job.acc_bits), job.acc_overflow
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fast.accumulation, "worth_compiling", lambda *_, **__: compiled)
        ours = fast.sum_products(*job.centred(), job.bias, *arguments)
    assert_same(ours, accumulate(matmul_terms(*job.centred(), job.bias), *arguments))


@both_ways
@given(rngs, st.integers(8, 32), st.sampled_from([None, (40, 9, 3), (2, 131, 2), (2, 5, 600)]))
def test_sums(compiled, rng, acc_bits, shape):
    job = random_matmul_job(rng, shape, acc_bits)
    if len(job.w) < 1000:
        assert_sums_as_plain(job, compiled)


@both_ways
@pytest.mark.parametrize("overflow", Overflow)
def test_sums_of_which_only_some_rows_can_overflow(compiled, overflow):
    rng = np.random.default_rng(0)
    x = rng.integers(-128, 128, (8, 50)) >> np.arange(8)[:, None]
    w, bias = rng.integers(-128, 128, (50, 40)), rng.integers(-(2**15), 2**15, 40)
    job = MatmulJob(x, w, bias=bias, acc_bits=16, acc_overflow=overflow)
    assert_sums_as_plain(job, compiled)


@given(rngs, st.sampled_from([(3, 5, 4), (9, 100, 7), (1, 700, 1), (70, 40, 600)]))
def test_needed_bits(rng, shape):
    job = random_matmul_job(rng, shape)
    if job.macs < 10**5 or rng.random() < 0.1:
        assert job.needed_bits() == headroom.needed_bits(*job.centred(), job.bias)


def test_small_work_does_not_load_the_compiler():
    code = """if True:
        import sys, tracemalloc, numpy
        tracemalloc.start()
        from qmac.model import MatmulJob, Requantization
        assert tracemalloc.get_traced_memory()[1] < 12 << 20
        x = numpy.full((64, 64), 100, "i1")
        assert MatmulJob(x, x, output=Requantization(1, 9), acc_bits=16).compute().y[0, 0] == 64
        assert "numba" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", code], check=True)
