"""The `onnxruntime` profile against ONNX Runtime itself."""

import numpy as np
import pytest

from qmac.model import (
    INT8,
    UINT8,
    Format,
    MatmulJob,
    Quantization,
    Requantization,
    calibrate,
    quantize,
)
from qmac.tb import random_codes, steered_reals
from tests import ort


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("x_format", "w_format"), [(INT8, INT8), (UINT8, INT8), (UINT8, UINT8)])
def test_qlinear_matmul(x_format, w_format, seed):
    rng = np.random.default_rng(seed)
    x, w = random_codes(rng, (67, 41), x_format), random_codes(rng, (41, 33), w_format)
    zx, zy = random_codes(rng, 2, x_format)
    zw = random_codes(rng, 33, w_format)
    w_scale = rng.uniform(0.002, 0.01, 33) if seed % 2 else 0.5 ** rng.integers(4, 9, 33)
    scales = (0.125, w_scale, rng.uniform(0.5, 2) if seed % 2 else 1.0)
    output = Requantization.from_scales(*scales, "onnxruntime", zero_point=zy, format=x_format)
    [expected] = ort.qlinear_matmul(x, w, scales, (zx, zw, zy))()
    assert np.array_equal(MatmulJob(x, w, zx, zw, output=output).compute().y, expected)


@pytest.mark.parametrize("format", [INT8, UINT8, Format(16), Format(16, False)])
@pytest.mark.parametrize("scale", [0.0123, 0.5, 3.7])
def test_quantize_linear(format, scale):
    rng = np.random.default_rng(0)
    q = Quantization(scale, random_codes(rng, (), format), format)
    r = steered_reals(rng, 4096, q)
    r = r[~np.isnan(r)]  # its NaN code depends on the CPU
    [expected] = ort.operator("QuantizeLinear", r, [q.scale, q.zero_point], [format.dtype])()
    assert np.array_equal(quantize(r, q, "onnxruntime").values, expected)


@pytest.mark.parametrize("centre", [-9, -0.5, 0, 2, 30])
def test_dynamic_quantize_linear(centre):
    r = np.random.default_rng(1).normal(centre, 2, 500).astype(np.float32)
    codes, scale, zero_point = ort.operator("DynamicQuantizeLinear", r, [], ["u1", "f4", "u1"])()
    q = calibrate(r, "zero-point", UINT8)
    assert (q.scale, q.zero_point) == (scale, zero_point)
    assert np.array_equal(quantize(r, q, "onnxruntime").values, codes)
