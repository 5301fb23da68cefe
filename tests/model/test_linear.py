"""`real_matmul`'s schemes, against the same steps taken a row and a column at a time."""

import numpy as np
import pytest

from qmac.model import (
    INT8,
    UINT8,
    InputError,
    Quantization,
    Requantization,
    calibrate,
    compare_schemes,
    dequantize,
    quantize,
    quantize_bias,
    real_matmul,
)

RNG = np.random.default_rng(0)
# Square, so that a scale applied along the wrong axis would raise no error.
X = (RNG.normal(0.3, 1, (6, 6)) * 2.0 ** np.arange(-5, 1)[:, None]).astype(np.float32)
W = (RNG.normal(size=(6, 6)) * 3.0 ** np.arange(6)).astype(np.float32)
BIAS = RNG.normal(size=6)


def through_codes(vectors, *how):
    qs = [calibrate(vector, *how) for vector in vectors]
    return np.float64(
        [dequantize(quantize(v, q).values, q) for v, q in zip(vectors, qs, strict=True)]
    )


@pytest.mark.parametrize(
    ("scheme", "format"), [("absmax", INT8), ("zero-point", INT8), ("zero-point", UINT8)]
)
def test_each_token_is_a_tensor_of_its_own(scheme, format):
    stages = real_matmul(
        X, W, BIAS, per_token=True, per_channel=True, scheme=scheme, x_format=format
    )
    expected = through_codes(X, scheme, format) @ through_codes(W.T, scheme).T + BIAS
    assert stages.dequantized == pytest.approx(expected, rel=1e-4)


def test_outlier_columns_are_exact_and_do_not_stretch_the_scale():
    x = X.copy()
    x[0, 1], x[3, 4] = 6, -500
    stages, rest = real_matmul(x, W, outliers=6), [0, 2, 3, 5]
    assert stages.outlier_columns.tolist() == [1, 4]
    expected = real_matmul(x[:, rest], W[rest]).dequantized + x[:, [1, 4]] @ W[[1, 4]]
    assert stages.dequantized == pytest.approx(expected, rel=1e-5)
    assert real_matmul(x, W, outliers=1e-9).dequantized == pytest.approx(x @ W, rel=1e-4)
    assert np.array_equal(
        real_matmul(x, W, outliers=501).dequantized, real_matmul(x, W).dequantized
    )


def test_the_hosts_reals_are_quantized_to_codes():
    q = Quantization(0.5, 3)
    stages, reals = (
        real_matmul(X, W, per_token=True, y_quantization=q),
        real_matmul(X, W, per_token=True),
    )
    codes, overflowed = quantize(reals.dequantized, q)
    assert np.array_equal(stages.output.y, codes) and overflowed.any()
    assert np.array_equal(stages.output.overflowed, overflowed)


def test_the_schemes_are_compared_in_order():
    errors = compare_schemes(X, W, outliers=1)
    assert list(errors) == ["per-tensor", "per-channel", "per-token", "outliers"]
    assert errors["outliers"].sqnr_db > errors["per-tensor"].sqnr_db + 6


def test_a_runtimes_accumulator_wraps_unless_it_is_narrowed():
    def mode(**settings):
        return real_matmul(X, W, **settings).job.acc_overflow

    assert mode(profile="xnnpack") == "wrap"
    assert mode() == mode(profile="xnnpack", acc_bits=31) == "saturate"


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: real_matmul(X, W, x_quantization=calibrate(X, axis=1)), "for each row"),
        (lambda: real_matmul(X, W, w_quantization=calibrate(W, axis=0)), "for each column"),
        (lambda: real_matmul(X, W, w_quantization=Quantization(1, range(6), axis=0)), "column"),
        (lambda: Requantization.from_scales(np.ones(6), np.ones(6), 1), "x_scale must be a single"),
        (lambda: quantize_bias(BIAS, np.ones(6), np.ones(6)), "x_scale must be a single"),
        (lambda: real_matmul(X, W, x_quantization=calibrate(X), per_token=True), "scale given"),
        (lambda: real_matmul(X, W, x_format="int16"), "up to 8 bits"),
        (lambda: real_matmul(X, W, outliers=0), "above 0"),
        (lambda: real_matmul(X * np.inf, W, outliers=6), "not a finite"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
