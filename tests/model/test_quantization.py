from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qmac.model import (
    PROFILES,
    UINT8,
    Format,
    InputError,
    Overflow,
    Quantization,
    QuantizeJob,
    QuantizeMethod,
    Rounding,
    Scheme,
    calibrate,
    dequantize,
    measure_errors,
    quantization,
    quantize,
    quantize_bias,
)
from qmac.tb import random_quantize_job
from tests import naive

formats = st.builds(Format, st.integers(2, 16), st.booleans())


def assert_as_naive(job):
    q, p = job.quantization, job.profile
    plain, result = quantization.quantize(job.x, q, p, job.overflow), job.compute()
    settings = (float(q.scale), int(q.zero_point), q.format.bits, q.format.signed)
    modes = (p.quantize_method, p.quantize_rounding, job.overflow, p.nan_to_qmax)
    expected = [naive.quantize(r, *settings, *modes) for r in job.x.tolist()]
    assert list(zip(result.y.tolist(), result.overflowed.tolist(), strict=True)) == expected
    assert list(zip(plain.values.tolist(), plain.overflowed.tolist(), strict=True)) == expected


@pytest.mark.parametrize("method", QuantizeMethod)
@pytest.mark.parametrize("rounding", Rounding)
@pytest.mark.parametrize("overflow", Overflow)
def test_every_quarter_step_of_the_small_formats(method, rounding, overflow):
    profile = PROFILES["lecture"].override(method, rounding)
    for format in (Format(2), Format(2, False), Format(3), Format(3, False)):
        for zero_point in range(format.qmin, format.qmax + 1):
            q = Quantization(0.4, zero_point, format)
            assert_as_naive(QuantizeJob(np.arange(-36, 37) / 10, q, profile, overflow))


@given(st.integers(0, 2**32))
def test_steered_floats(seed):
    assert_as_naive(random_quantize_job(np.random.default_rng(seed), 64, code_bits=16))


@given(
    st.lists(st.floats(width=32), min_size=1),
    st.floats(2.0**-126, width=32, allow_infinity=False),
    formats,
    st.sampled_from(list(PROFILES.values())),
    st.sampled_from(Rounding),
    st.sampled_from(Overflow),
)
def test_any_floats(values, scale, format, profile, rounding, overflow):
    profile = replace(profile, quantize_rounding=rounding)
    assert_as_naive(
        QuantizeJob(values, Quantization(scale, format.qmax, format), profile, overflow)
    )


moderate = st.floats(-(2.0**40), 2.0**40, width=32).filter(lambda r: r == 0 or abs(r) > 1e-20)


@given(st.lists(moderate, min_size=1), st.sampled_from(Scheme), formats)
def test_calibration_covers_the_tensor_to_half_a_step(values, scheme, format):
    if scheme == "absmax" and not format.signed:
        values = [abs(value) for value in values]
    q = calibrate(values, scheme, format)
    expected = naive.calibrate(values, scheme, format.bits, format.signed)
    assert (Fraction(float(q.scale)), q.zero_point) == expected
    restored = dequantize(quantize(values, q).values, q)
    assert measure_errors(values, restored).max_abs <= 0.52 * q.scale


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("scheme", Scheme)
def test_each_channel_is_a_tensor_of_its_own(axis, scheme):
    r = np.random.default_rng(0).normal(size=(30, 40, 50)) * np.arange(1, 51)
    q = calibrate(r, scheme, axis=axis)
    codes = quantize(r, q).values
    for channel in range(r.shape[axis]):
        own = r.take(channel, axis)
        alone = calibrate(own, scheme)
        assert np.array_equal(codes.take(channel, axis), quantize(own, alone).values)
        restored = dequantize(codes.take(channel, axis), alone)
        assert np.array_equal(dequantize(codes, q).take(channel, axis), restored)


def test_zero_point_calibration_includes_zero():
    q = calibrate([10, 11, 12], "zero-point")
    assert dequantize(quantize([10, 11, 12], q).values, q) == pytest.approx([10, 11, 12], abs=0.03)


def test_a_single_number():
    assert quantize(2.5, Quantization(1)).values == 2


def test_error_measures():
    assert measure_errors([3, 4], [3, 3.5]) == pytest.approx((0.125, 0.5, 20))


def test_a_bias_rounds_to_even():
    assert quantize_bias([0.25, 0.75, -1.25], 0.5, 1).tolist() == [0, 2, -2]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: calibrate([1, np.nan]), r"x\[1\] = nan is not a finite"),
        (lambda: calibrate([1, 1e39]), "not a finite float32"),
        (lambda: calibrate([]), "empty"),
        (lambda: calibrate([-1, 1], "absmax", UINT8), "negative"),
        (lambda: calibrate([1e-40]), "positive normal"),
        (lambda: calibrate([1], axis=1), "no axis 1"),
        (lambda: calibrate([1], "minmax"), "choose from absmax, zero-point"),
        (lambda: Quantization(0), "scale = 0 is not a positive normal"),
        (lambda: Quantization(np.nan), "scale = nan"),
        (lambda: Quantization(1, 128), "zero_point = 128 is outside -128..127"),
        (lambda: Quantization(1, 0.5), "not a whole number"),
        (lambda: Quantization(1, format=Format(17)), "bits must be from 2 to 16"),
        (lambda: quantize([1, 2, 3], Quantization([1, 2])), "each of 3 channels"),
        (lambda: quantize([1j], Quantization(1)), "real numbers"),
        (lambda: quantize([1], Quantization(1), "pytorch"), "unknown profile"),
        (lambda: dequantize([300], Quantization(1)), "outside"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
