"""The fast paths of dynamic quantization against the plain formulas."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from qmac.model import InputError, Quantization, headroom
from qmac.model.calibration import calibrate
from qmac.model.fast import few_rows
from qmac.model.fast.calibration import calibrate_rows
from qmac.model.formats import INT8, UINT8
from qmac.model.quantization import quantize

SHAPES = st.tuples(st.integers(1, 3), st.integers(1, 40))
TIES = st.integers(-600, 600).map(lambda halves: halves / 2)


@settings(max_examples=60)
@given(arrays(np.float32, SHAPES, elements=st.floats(width=32) | TIES), st.booleans(), st.data())
def test_quantize_rows(r, signed, data):
    format, codes = INT8 if signed else UINT8, np.empty(r.shape, np.uint8)
    scale = data.draw(arrays(np.float32, len(r), elements=st.sampled_from([1, 0.5, 3, 2**-100])))
    zero_point = data.draw(arrays(format.dtype, len(r)))
    count = few_rows.quantize_rows(r, scale, np.float32(zero_point), format.qmin, codes)
    expected, flags = quantize(r, Quantization(scale, zero_point, format, 0), "onnxruntime")
    np.testing.assert_array_equal(codes.view(format.dtype), expected)
    assert count == flags.sum()


@given(arrays(np.float32, SHAPES, elements=st.floats(-1e4, 1e4, width=32) | st.floats(width=32)))
def test_calibrate_rows(r):
    def outcome(find):
        try:
            q = find()
        except InputError as error:
            return str(error)
        return [(a.dtype, a.tolist()) for a in (q.scale, q.zero_point)], q.format, q.axis

    plain = outcome(lambda: calibrate(r, "zero-point", UINT8, axis=0))
    assert outcome(lambda: calibrate_rows(r)) == plain


@pytest.mark.parametrize("depth", [1, 2, 3, 4, 7, 64, 129, 700])
@pytest.mark.parametrize("lowest", [-255, 200])
def test_needed_bits(depth, lowest):
    rng = np.random.default_rng(depth)
    x, w = (rng.integers(lowest, 256, shape) for shape in ((3, depth), (depth, 20)))
    bias = rng.integers(-70000, 70000, 20)
    expected = headroom.needed_bits(x, w, bias)
    assert few_rows.needed_bits(np.float32(x), np.float32(w), bias) == expected


@pytest.mark.parametrize(("peak", "bits"), [(127, 8), (128, 9), (-128, 8), (-129, 9)])
def test_needed_bits_at_the_ends_of_a_width(peak, bits):
    x, w = np.float32([[1, 1]]), np.float32([[peak], [-peak]])
    assert few_rows.needed_bits(x, w, np.zeros(1, int)) == bits
