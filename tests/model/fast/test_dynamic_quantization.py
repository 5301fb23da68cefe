"""The fast paths of dynamic quantization against the plain formulas."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from qmac.model import InputError, Quantization
from qmac.model.calibration import calibrate
from qmac.model.fast.calibration import calibrate_rows
from qmac.model.formats import INT8, UINT8
from qmac.model.network import tape_loops
from qmac.model.network.tape import OffTapeError
from qmac.model.quantization import quantize

SHAPES = st.tuples(st.integers(1, 3), st.integers(1, 40))
TIES = st.integers(-600, 600).map(lambda halves: halves / 2)


@settings(max_examples=60)
@given(arrays(np.float32, SHAPES, elements=st.floats(width=32) | TIES), st.booleans(), st.data())
def test_quantize_rows(r, signed, data):
    format, codes = INT8 if signed else UINT8, np.empty(r.shape, np.uint8)
    scale = data.draw(arrays(np.float32, len(r), elements=st.sampled_from([1, 0.5, 3, 2**-100])))
    zero_point = data.draw(arrays(format.dtype, len(r)))
    count = tape_loops.quantize_rows(r, scale, np.float32(zero_point), format.qmin, codes)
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


@given(arrays(np.float32, SHAPES, elements=st.floats(-1e4, 1e4, width=32) | st.floats(width=32)))
def test_quantize_dynamically(r):
    found, codes = (
        (np.empty(len(r), np.float32), np.empty(len(r), np.uint8)),
        np.empty(r.shape, "u1"),
    )
    try:
        count = tape_loops.quantize_dynamically(r, *found, codes)
    except OffTapeError:
        with np.errstate(all="ignore"):
            spans = r.max(axis=1, initial=0) - r.min(axis=1, initial=0)
        assert not all(span == 0 or 1e-35 < span < np.inf for span in spans)
        return
    q = calibrate(r, "zero-point", UINT8, axis=0)
    expected, flags = quantize(r, q, "onnxruntime")
    assert [a.tolist() for a in found] == [a.ravel().tolist() for a in (q.scale, q.zero_point)]
    assert (codes.tolist(), count) == (expected.tolist(), flags.sum())
