"""The model against NumPy, ONNX Runtime and APyTypes."""

import numpy as np
from apytypes import APyFixed, APyFixedArray, OverflowMode, QuantizationMode

from qmac.model import MatmulJob, Requantization, calibrate, quantize, requantize
from tests import ort
from tests.bench.measure import speedup

SIDE = 512


def comparisons():
    rng = np.random.default_rng(0)
    yield from matmuls(rng)
    yield from elementwise(rng)


def matmuls(rng):
    x, w = rng.integers(-128, 128, (2, SIDE, SIDE), np.int8)
    wide_x, wide_w = x.astype(np.int32), w.astype(np.int32)
    scales = (0.02, rng.uniform(0.001, 0.002, SIDE), 0.1)

    def ours(profile="lecture"):
        return MatmulJob(x, w, output=Requantization.from_scales(*scales, profile)).compute().y

    name = f"matmul {SIDE}^3, requantized"
    yield speedup(name, ours, lambda: wide_x @ wide_w, "NumPy int32 @", 30)
    peer = ort.qlinear_matmul(x, w, scales, (0, np.zeros(SIDE), 0))
    assert np.array_equal(ours("onnxruntime"), peer()[0])
    yield speedup(name, lambda: ours("onnxruntime"), peer, "ONNX Runtime")

    def add_and_clip():
        acc = np.zeros((SIDE, SIDE), np.int32)
        for k in range(SIDE):
            acc += wide_x[:, k, None] * wide_w[k]
            np.clip(acc, -32768, 32767, out=acc)
        return acc

    def narrow(bits):
        return MatmulJob(x, w, acc_bits=bits).compute().y

    assert np.array_equal(narrow(16), add_and_clip())
    yield speedup("into 16 bits, saturating", lambda: narrow(16), add_and_clip, "add and clip", 4)
    yield speedup(
        "into 24 bits, which cannot overflow", lambda: narrow(24), lambda: narrow(32), "into 32"
    )


def elementwise(rng):
    acc, m, n = rng.integers(-(2**20), 2**20, 10**6, np.int32), 1583594044, 43
    fixed = APyFixedArray.from_float(acc, int_bits=32, frac_bits=0)
    scale = APyFixed(m, bits=32, frac_bits=n)
    modes = {"quantization": QuantizationMode.TIES_EVEN, "overflow": OverflowMode.SAT}

    def ours():
        return requantize(acc, Requantization(m, n)).values

    def peer():
        return (fixed * scale).cast(int_bits=8, frac_bits=0, **modes)

    assert np.array_equal(ours(), peer().to_numpy())
    yield speedup("requantize 1 M", ours, peer, "APyTypes", 6)

    r = rng.normal(size=10**7).astype(np.float32)
    q = calibrate(r)

    def plain():
        return np.clip(np.rint(r / q.scale), -128, 127).astype(np.int8)

    assert np.array_equal(quantize(r, q).values, plain())
    yield speedup("quantize 10 M, with flags", lambda: quantize(r, q), plain, "NumPy, no flags")
